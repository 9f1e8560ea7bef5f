"""What the simulator's `cuda.jit` returns."""

from __future__ import annotations

import functools
from typing import Any

from course.simulator import signatures
from course.simulator.capture import Function, describe
from course.simulator.errors import KernelError
from course.simulator.launch import block_threads, compile_declared, launch


class Kernel:
    def __init__(
        self, source: Any, declared: tuple[signatures.Signature, ...] = (), **options: Any
    ) -> None:
        self.declared = declared
        self.targetoptions = options
        self._function: Function | None = None
        if isinstance(source, Function):
            self._function, self.__name__ = source, source.name
        else:
            self.py_func = source
            functools.update_wrapper(self, source)

    @property
    def function(self) -> Function:
        """The kernel as data. Its globals freeze once it has compiled, as they do in Numba."""
        if self._function is None or (not self._function.programs and hasattr(self, "py_func")):
            self._function = describe(self, {})
        return self._function

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}>"

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"A simulated kernel has no `{name}`. docs/simulator.md lists what is left out."
        )

    def __getitem__(self, configuration: Any) -> ConfiguredKernel:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise self._needs_configuration()
        return ConfiguredKernel(self, *configuration)

    def configure(
        self, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0
    ) -> ConfiguredKernel:
        return self[griddim, blockdim, stream, sharedmem]

    def forall(self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Any:
        """Launch at least `ntasks` threads."""
        if ntasks == 0:
            return lambda *arguments: None
        threads = tpb or 1024
        return self[-(-ntasks // threads), threads, stream, sharedmem]

    def specialize(self, *arguments: Any) -> Kernel:
        return self

    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        raise self._needs_configuration()

    def _needs_configuration(self) -> KernelError:
        name = self.__name__
        if self.targetoptions.get("device"):
            return KernelError(
                f"`{name}` is a device function, so only a kernel can call it.",
                advice=f"To try it on the host, call {name}.py_func(...).",
            )
        return KernelError(
            f"A launch of `{name}` must say how many threads to start.",
            advice=f"Write {name}[blocks, threads_per_block](...).",
        )


class ConfiguredKernel:
    def __init__(
        self, kernel: Kernel, grid: Any, block: Any, stream: Any = 0, shared_bytes: int = 0
    ) -> None:
        self.kernel, self.grid, self.block = kernel, grid, block
        self.stream, self.shared_bytes = stream, shared_bytes

    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        try:
            if self.kernel.targetoptions.get("device"):
                raise self.kernel._needs_configuration()
            if keywords:
                raise KernelError("A kernel takes its arguments by position, not by name.")
            if isinstance(self.stream, int) and self.stream:
                raise KernelError(
                    f"The third launch setting is a stream, not the number {self.stream}.",
                    advice="For dynamic shared memory write kernel[blocks, threads, 0, nbytes].",
                )
            self._require_within_bounds()
            launch(self.kernel.function, self.grid, self.block, arguments, self.shared_bytes)
        except (KernelError, KeyboardInterrupt) as error:
            # A bare `raise` adds no frame, so the traceback ends in the caller's code.
            error.__traceback__, error.__suppress_context__ = None, True
            raise

    def _require_within_bounds(self) -> None:
        bounds = self.kernel.targetoptions.get("launch_bounds")
        if bounds is None:
            return
        most = bounds[0] if isinstance(bounds, tuple) else bounds
        if (threads := block_threads(self.block)) > most:
            raise KernelError(
                f"`{self.kernel.__name__}` has launch_bounds of {most} threads a block, and this "
                f"launch has {threads}.",
                advice="Use smaller blocks, or raise the bound.",
            )


def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Make a kernel or device function. Options that only tune the real compiler are ignored."""
    if hasattr(func_or_sig, "__code__"):
        return Kernel(getattr(func_or_sig, "py_func", func_or_sig), device=device, **options)
    given = func_or_sig if isinstance(func_or_sig, list) else [func_or_sig]
    declared = tuple(signatures.read(each) for each in given if each is not None)

    def decorate(python: Any) -> Kernel:
        kernel = Kernel(python, declared, device=device, **options)
        if declared and not device:
            compile_declared(kernel.function)
        return kernel

    return decorate
