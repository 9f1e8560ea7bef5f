"""One launch, from its settings and arguments to its last batch of blocks."""

from __future__ import annotations

import math
import numbers
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from course import gpus
from course.simulator import limits
from course.simulator.capture import Function
from course.simulator.errors import KernelError
from course.simulator.events import Dim3, Launch, announce
from course.simulator.loading import load

if TYPE_CHECKING:
    from course.simulator.compiler.program import Program

_ONE_AT_A_TIME = threading.RLock()  # observers follow one launch, whichever Python thread made it


def launch(
    function: Function, grid: Any, block: Any, args: Sequence[Any], shared_bytes: int = 0
) -> None:
    with _ONE_AT_A_TIME:
        _launch(function, grid, block, args, shared_bytes)


def _launch(
    function: Function, grid: Any, block: Any, args: Sequence[Any], shared_bytes: int
) -> None:
    load()
    from course.simulator.arguments import Arguments
    from course.simulator.runtime.batches import run_grid

    gpu = gpus.H100
    grid = _dimensions("grid", "blocks", grid, gpu.max_grid_dims)
    block = _dimensions("block", "threads", block, gpu.max_block_dims)
    arguments = Arguments(function, args)
    program = _program(function, arguments.types, len(arguments.memories))
    details = Launch(
        function,
        grid,
        block,
        arguments.by_name,
        program.shared_bytes,
        shared_bytes,
        program.sites,
        program.has_fence,
    )
    _require_possible(details, gpu)
    arguments.announce_uploads()
    announce("launch_started", details)
    try:
        with np.errstate(all="ignore"):
            run_grid(program, details, arguments)
    except KernelError as error:
        announce("launch_ended", details, error)
        raise
    announce("launch_ended", details, None)
    arguments.download()


def prepare(function: Function, args: Sequence[Any]) -> Program:
    """Compile without running: raises what a launch with these arguments would be refused for."""
    load()
    from course.simulator.arguments import Arguments

    arguments = Arguments(function, args)
    return _program(function, arguments.types, len(arguments.memories))


def compile_declared(function: Function) -> None:
    """Compile for each declared signature, as Numba does at once."""
    for signature in function.signatures:
        if all(kind is not None for kind in signature.parameters):
            examples = [
                np.zeros((1,) * kind[1], kind[0])
                if isinstance(kind, tuple)
                else np.zeros((), kind)[()]
                for kind in signature.parameters
            ]
            prepare(function, examples)


def _program(function: Function, types: tuple[Any, ...], roots: int) -> Program:
    if (program := function.programs.get(types)) is None:
        from course.simulator.compiler.program import Program

        program = function.programs[types] = Program(function, types, roots)
    return program


def block_threads(block: Any) -> int:
    return math.prod(_dimensions("block", "threads", block, gpus.H100.max_block_dims))


def _dimensions(what: str, unit: str, given: Any, most: Sequence[int]) -> Dim3:
    sizes = list(given) if isinstance(given, tuple | list) else [given]
    if not 1 <= len(sizes) <= 3 or not all(isinstance(n, int | numbers.Integral) for n in sizes):
        raise KernelError(
            f"The {what} must be one to three whole numbers of {unit}, not {given!r}.",
            advice="`/` gives a float. To divide and round up, write (n + size - 1) // size.",
        )
    for axis, size, limit in zip("xyz", sizes, most, strict=False):
        if not 1 <= size <= limit:
            raise KernelError(
                f"The {what} has {size:,} {unit} along {axis}; a GPU allows 1 to {limit:,}.",
                advice="Round up when you divide, and launch nothing for empty data."
                if size < 1
                else "A launch reads kernel[blocks, threads_per_block]: check both numbers.",
            )
    x, y, z = *map(int, sizes), *[1] * (3 - len(sizes))
    return x, y, z


def _require_possible(launch: Launch, gpu: gpus.Gpu) -> None:
    if launch.threads_per_block > gpu.max_threads_per_block:
        raise KernelError(
            f"A block of {' x '.join(str(n) for n in launch.block if n > 1)} has "
            f"{launch.threads_per_block:,} threads; a GPU allows {gpu.max_threads_per_block:,}.",
            advice="Use smaller blocks, and more of them.",
        )
    dynamic = launch.dynamic_shared_bytes
    room = gpu.shared_bytes_per_block - launch.static_shared_bytes
    if not isinstance(dynamic, int | numbers.Integral) or not 0 <= dynamic <= room:
        raise KernelError(
            f"The launch asks for {dynamic!r} bytes of dynamic shared memory; a block of this "
            f"kernel can have a whole number from 0 to {room:,}.",
            advice="Use smaller tiles or smaller blocks.",
        )
    threads = math.prod(launch.grid) * launch.lanes_per_block
    if threads > limits.MAX_THREADS:
        raise KernelError(
            f"This launch has {launch.blocks * launch.threads_per_block:,} threads. The simulator "
            f"takes at most {limits.MAX_THREADS:,}, counted in whole warps.",
            advice="Check the grid: it counts blocks, not threads.",
        )
