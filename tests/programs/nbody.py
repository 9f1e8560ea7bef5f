"""Gravity among bodies held as records, in tiles of shared memory."""

import math

import numba
import numba.cuda
import numpy as np

TILE = 64
BODY = np.dtype([("position", "f4", (3,)), ("mass", "f4")], align=True)


@numba.cuda.jit(device=True, inline=True)
def pull(here, there, mass):
    dx, dy, dz = there[0] - here[0], there[1] - here[1], there[2] - here[2]
    strength = mass / math.sqrt(dx * dx + dy * dy + dz * dz + 0.01) ** 3
    return dx * strength, dy * strength, dz * strength


@numba.cuda.jit
def accelerate(bodies, out):
    tile = numba.cuda.shared.array(shape=(TILE, 4), dtype=numba.float32)
    total = numba.cuda.local.array(3, numba.float64)
    total[:] = 0
    tid, i = numba.cuda.threadIdx.x, numba.cuda.grid(1)
    n = len(bodies)
    for start in range(0, n, TILE):
        if start + tid < n:
            other = bodies[start + tid]
            for axis in range(3):
                tile[tid][axis] = other.position[axis]
            tile[tid, 3] = other["mass"]
        numba.cuda.syncthreads()
        if i < n:
            for j in range(min(TILE, n - start)):
                for axis, part in enumerate(pull(bodies[i].position, tile[j, :3], tile[j, -1])):
                    total[axis] += part
        numba.cuda.syncthreads()
    if i < n:
        out[i, 0], out[i, 1], out[i, 2] = total


rng = np.random.default_rng(0)
bodies = np.zeros(300, BODY)
bodies["position"], bodies["mass"] = rng.normal(size=(300, 3)), rng.random(300)
out = numba.cuda.device_array((300, 3), order="F")
accelerate[math.ceil(300 / TILE), TILE](numba.cuda.to_device(bodies), out)
apart = bodies["position"][None] - bodies["position"][:, None]
weights = bodies["mass"] / ((apart**2).sum(-1) + 0.01) ** 1.5
np.testing.assert_allclose(out.copy_to_host(), (apart * weights[..., None]).sum(1), atol=1e-3)
print(f"the strongest pull is {np.abs(out.copy_to_host()).max():.1f}")
