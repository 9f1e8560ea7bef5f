"""Pi by darts, and an option price by random walks."""

import math

import numpy as np
from numba import cuda
from numba.cuda.random import (
    create_xoroshiro128p_states,
    xoroshiro128p_normal_float32,
    xoroshiro128p_uniform_float32,
)


@cuda.jit
def darts(rng_states, iterations, out):
    thread_id = cuda.grid(1)
    inside = 0
    for _ in range(iterations):
        x = xoroshiro128p_uniform_float32(rng_states, thread_id)
        y = xoroshiro128p_uniform_float32(rng_states, thread_id)
        if x**2 + y**2 <= 1.0:
            inside += 1
    out[thread_id] = 4.0 * inside / iterations


@cuda.jit(fastmath=True)
def payoffs(rng_states, spot, strike, sigma, steps, total):
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    dt = 1.0 / steps
    for _ in range(steps):
        noise = xoroshiro128p_normal_float32(rng_states, i)
        spot *= math.exp(-0.5 * sigma**2 * dt + sigma * math.sqrt(dt) * noise)
    cuda.atomic.add(total, 0, max(spot - strike, 0))


states = create_xoroshiro128p_states(64 * 128, seed=1)
estimates = np.zeros(64 * 128, np.float32)
darts[64, 128](states, 200, estimates)
assert abs(estimates.mean() - math.pi) < 0.01
total = np.zeros(1)
payoffs[64, 128](states, 100.0, 100, 0.2, 12, total)
assert abs(total[0] / estimates.size - 100 * math.erf(0.1 / math.sqrt(2))) < 0.5
print(f"pi is about {estimates.mean():.4f}")
