"""`cuda.reduce`: a function of two values, applied across a whole array."""

from typing import Any

from course.simulator import cuda
from course.simulator.errors import KernelError

THREADS = 256
MOST_PARTS = 16384


class Reduce:
    def __init__(self, functor: Any) -> None:
        combine = cuda.jit(functor, device=True)

        def fold(values: Any, parts: Any) -> None:
            i = cuda.grid(1)
            if i < parts.size:
                total = values[i]
                for j in range(i + parts.size, values.size, parts.size):
                    total = combine(total, values[j])
                parts[i] = total

        def finish(parts: Any, init: Any, result: Any) -> None:
            result[0] = combine(init, parts[0])

        self._fold, self._finish = cuda.jit(fold), cuda.jit(finish)

    def __call__(
        self, arr: Any, size: int | None = None, res: Any = None, init: Any = 0, stream: Any = 0
    ) -> Any:
        if arr.ndim != 1:
            raise KernelError(
                "`cuda.reduce` takes a 1-D array.", advice="Flatten it with .ravel()."
            )
        values, init = cuda.to_device(arr)[:size], arr.dtype.type(init)
        if not values.size:
            return init
        while values.size > 1:
            parts = cuda.device_array(min(-(-values.size // 16), MOST_PARTS), arr.dtype)
            self._fold.forall(parts.size, THREADS)(values, parts)
            values = parts
        result = cuda.device_array(1, arr.dtype) if res is None else res
        self._finish[1, 1](values, init, result)
        return result[0] if res is None else None
