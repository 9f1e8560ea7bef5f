"""The Mandelbrot set, with one function shared by host and device, timed with events."""

import numpy as np
from numba import cuda, float64, uint8, uint32


def escape(x, y, most):
    c = complex(x, y)
    z = 0.0j
    for i in range(most):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag >= 4:
            return i
    return most


escape_on_device = cuda.jit(uint32(float64, float64, uint32), device=True)(escape)


@cuda.jit((float64, float64, uint8[:, :], uint32))
def draw(left, top, image, most):
    height, width = image.shape
    start_x, start_y = cuda.grid(2)
    step_x, step_y = cuda.gridsize(2)
    for x in range(start_x, width, step_x):
        for y in range(start_y, height, step_y):
            image[y, x] = escape_on_device(left + x / 32, top + y / 32, most)


image = cuda.pinned_array((64, 96), np.uint8)
stream, start, end = cuda.stream(), cuda.event(), cuda.event()
on_device = cuda.device_array_like(image, stream=stream)
start.record(stream)
draw[(2, 3), (16, 8), stream](-2, -1, on_device, 20)
end.record(stream)
on_device.copy_to_host(image, stream=stream)
stream.synchronize()
milliseconds = cuda.event_elapsed_time(start, end)
expected = [[escape(-2 + x / 32, -1 + y / 32, 20) for x in range(96)] for y in range(64)]
np.testing.assert_array_equal(image, expected)
print(f"{np.count_nonzero(image == 20)} points stay")
