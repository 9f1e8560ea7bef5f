"""The tuned kernels that the lessons end on. Each module holds one, with its host function.

Numba lets a negative index count from the end, and pays for the test at every access. So these
kernels start their indices from `np.uint32(cuda.threadIdx.x)` and the like: the compiler then
knows that they cannot be negative, and leaves the test out.
"""
