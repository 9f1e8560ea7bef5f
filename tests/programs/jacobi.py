"""Heat along a rod in one launch with a grid-wide sync, then two uses of cuda.reduce."""

import numpy as np
from numba import cuda
from numba.cuda import cg


@cuda.jit
def relax(old, new, sweeps):
    i = cuda.grid(1)
    grid = cg.this_grid()
    for _ in range(sweeps):
        if 0 < i < old.size - 1:
            new[i] = 0.5 * (old[i - 1] + old[i + 1])
        grid.sync()
        old, new = new, old


@cuda.reduce
def total(a, b):
    return a + b


assert cuda.is_available()
threads = cuda.get_current_device().MAX_THREADS_PER_BLOCK // 8
rod = np.random.default_rng(0).random(1000)
first, second = cuda.to_device(rod), cuda.to_device(rod)
relax[-(-rod.size // threads), threads](first, second, 50)
for _ in range(50):
    rod[1:-1] = 0.5 * (rod[:-2] + rod[2:])
np.testing.assert_allclose(first.copy_to_host(), rod)
np.testing.assert_allclose(total(first), rod.sum())
assert cuda.reduce(lambda a, b: max(a, b))(first) == first.copy_to_host().max()
print(f"the heat is {total(first):.3f}")
