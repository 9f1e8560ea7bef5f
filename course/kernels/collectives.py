"""Device functions in which the threads of a warp, a block or a grid work together."""

from typing import Any

import numpy as np

from course import cuda
from course.kernels.arguments import DeviceArray

WARP = 32
ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def warp_sum(value: Any) -> Any:
    """The sum over the warp, in every lane."""
    for step in range(5):
        value += cuda.shfl_xor_sync(ALL_LANES, value, 1 << step)
    return value


@cuda.jit(device=True)
def warp_scan(value: Any) -> Any:
    """The sum over this lane and those before it (Hillis and Steele's scan)."""
    for step in range(5):
        earlier = cuda.shfl_up_sync(ALL_LANES, value, 1 << step)
        if cuda.laneid >= 1 << step:
            value += earlier
    return value


@cuda.jit(device=True)
def block_scan(value: Any, warp_totals: DeviceArray) -> Any:
    """The sum over the threads before this one, and the sum over the whole block.

    `warp_totals` is shared memory with an element for each warp, not to be written again before
    another barrier.
    """
    thread = np.uint32(cuda.threadIdx.x)
    lane, warp = thread % WARP, thread // WARP
    zero = warp_totals.dtype.type(0)
    so_far = warp_scan(value)
    if lane == WARP - 1:
        warp_totals[warp] = so_far
    cuda.syncthreads()

    warps_so_far = warp_scan(warp_totals[lane] if lane < cuda.blockDim.x // WARP else zero)
    # Taken from the neighbour, since subtracting `value` would go wrong on an infinity.
    lanes_before = cuda.shfl_up_sync(ALL_LANES, so_far, 1)
    warps_before = cuda.shfl_sync(ALL_LANES, warps_so_far, max(warp - 1, 0))
    before = (warps_before if warp > 0 else zero) + (lanes_before if lane > 0 else zero)
    return before, cuda.shfl_sync(ALL_LANES, warps_so_far, WARP - 1)


@cuda.jit(device=True)
def is_last_block(scratch: DeviceArray) -> Any:
    """True in the block that gets here last, which may then read what the others wrote.

    The last element of `scratch` counts the blocks. It is zero before the launch and after.
    """
    cuda.threadfence()
    cuda.syncthreads()
    last = 0
    if cuda.threadIdx.x == 0:
        if cuda.atomic.add(scratch, scratch.size - 1, 1) == cuda.gridDim.x - 1:
            cuda.atomic.add(scratch, scratch.size - 1, -cuda.gridDim.x)
            cuda.threadfence()
            last = 1
    return cuda.syncthreads_or(last) != 0
