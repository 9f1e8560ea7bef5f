"""`numba.cuda.random`: the xoroshiro128+ generator, giving the same numbers as on a GPU."""

import math
from typing import Any

import numpy as np
from numba import float32, float64, njit, uint64

from course.simulator.arrays import DeviceNDArray
from course.simulator.cuda.host import device_array
from course.simulator.kernel import jit

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)

# The polynomial that moves a state 2**64 draws on, which keeps the threads' sequences apart.
JUMP = (np.uint64(0xBEAC0467EBA5FACB), np.uint64(0xD86B048B86AA9922))


@njit(cache=True)
def _advance(low: Any, high: Any) -> Any:
    mixed = low ^ high
    return (low << 55 | low >> 9) ^ mixed ^ mixed << 14, mixed << 36 | mixed >> 28


@jit(device=True)
def xoroshiro128p_next(states: Any, index: Any) -> Any:
    state = states[int(index)]
    low, high = state.s0, state.s1
    state.s0, state.s1 = _advance(low, high)
    return low + high


@jit(device=True)
def xoroshiro128p_uniform_float64(states: Any, index: Any) -> Any:
    return float64(xoroshiro128p_next(states, index) >> 11) * 2.0**-53


@jit(device=True)
def xoroshiro128p_uniform_float32(states: Any, index: Any) -> Any:
    return float32(xoroshiro128p_uniform_float64(states, index))


@jit(device=True)
def xoroshiro128p_normal_float32(states: Any, index: Any) -> Any:
    radius = math.sqrt(float32(-2) * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(float32(math.tau) * xoroshiro128p_uniform_float32(states, index))


@jit(device=True)
def xoroshiro128p_normal_float64(states: Any, index: Any) -> Any:
    # numba-cuda draws float32 here too.
    radius = math.sqrt(-2.0 * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(math.tau * xoroshiro128p_uniform_float32(states, index))


@njit(cache=True)
def _sequence_starts(seed: Any, skipped: int, count: int) -> Any:
    mixed = seed + uint64(0x9E3779B97F4A7C15)  # SplitMix64 spreads the seed over the state
    mixed = (mixed ^ mixed >> 30) * uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> 27) * uint64(0x94D049BB133111EB)
    low = high = mixed ^ mixed >> 31
    starts = np.empty((count, 2), np.uint64)
    for number in range(-skipped, count):
        if number >= 0:
            starts[number, 0], starts[number, 1] = low, high
        next_low = next_high = uint64(0)
        for bit in range(128):
            if JUMP[bit // 64] >> bit % 64 & 1:
                next_low, next_high = next_low ^ low, next_high ^ high
            low, high = _advance(low, high)
        low, high = next_low, next_high
    return starts


def init_xoroshiro128p_states(
    states: DeviceNDArray, seed: int, subsequence_start: int = 0, stream: Any = 0
) -> None:
    starts = _sequence_starts(np.uint64(seed % 2**64), subsequence_start, states.size)
    states.copy_to_device(starts.view(xoroshiro128p_dtype).reshape(states.shape))


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: Any = 0
) -> DeviceNDArray:
    states = device_array(n, xoroshiro128p_dtype)
    init_xoroshiro128p_states(states, seed, subsequence_start)
    return states
