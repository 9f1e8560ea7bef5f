"""A sparse matrix times a vector, a warp to a row, and a breadth-first search on its graph."""

from collections import namedtuple

import numpy as np
from numba import cuda
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

Csr = namedtuple("Csr", "starts columns values")


@cuda.jit
def multiply(matrix, x, y):
    row, lane = divmod(cuda.grid(1), cuda.warpsize)
    if row >= y.size:
        return
    total = 0.0
    for k in range(matrix.starts[row] + lane, matrix.starts[row + 1], 32):
        total += matrix.values[k] * x[matrix.columns[k]]
    for distance in (16, 8, 4, 2, 1):
        total += cuda.shfl_xor_sync(-1, total, distance)
    if not lane:
        y[row] = total


@cuda.jit
def expand(matrix, frontier, depth, level, following, count):
    i = cuda.grid(1)
    if i < len(frontier):
        node = frontier[i]
        for neighbour in matrix.columns[matrix.starts[node] : matrix.starts[node + 1]]:
            if cuda.atomic.cas(depth, neighbour, -1, level) == -1:
                following[cuda.atomic.add(count, 0, 1)] = neighbour


n = 500
host = sparse.random(n, n, 0.01, "csr", random_state=np.random.default_rng(0))
matrix = Csr(*map(cuda.to_device, (host.indptr, host.indices, host.data)))
x, y = np.linspace(0, 1, n), cuda.mapped_array(n)
multiply.forall(32 * n)(matrix, x, y)
cuda.synchronize()
np.testing.assert_allclose(y, host @ x)

depth = cuda.to_device(np.full(n, -1, np.int32))
depth[0] = level = 0
frontier = cuda.to_device(np.zeros(1, np.int32))
while frontier is not None:
    level += 1
    following, count = cuda.device_array(n, np.int32), cuda.to_device(np.zeros(1, np.int32))
    expand.forall(frontier.size, 64)(matrix, frontier, depth, level, following, count)
    frontier = following[: int(count[0])] if count[0] else None
hops = shortest_path(host, unweighted=True, indices=0)
np.testing.assert_array_equal(depth.copy_to_host(), np.where(np.isinf(hops), -1, hops))
print(f"the search took {level} levels")
