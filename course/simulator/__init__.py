"""A warp-accurate simulator of Numba CUDA. `course.simulator.cuda` is its `numba.cuda`."""
