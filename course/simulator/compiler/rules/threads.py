"""Where a thread is, and what it does with others: barriers, shuffles, votes and fences."""

from __future__ import annotations

from typing import Any

import numpy as np

from course.simulator.capture import Symbol
from course.simulator.compiler import types
from course.simulator.compiler.context import Call, Context
from course.simulator.compiler.rules.registry import literal_int, number, rule, scalar, spelling
from course.simulator.compiler.types import BOOL, I32, I64, U32, Scalar, Static, Tuple, Type
from course.simulator.errors import Refusal
from course.simulator.events import WARP
from course.simulator.runtime import collectives

INDICES = {
    "cuda.laneid",
    "cuda.warpsize",
    *(
        f"cuda.{n}.{axis}"
        for n in ("threadIdx", "blockIdx", "blockDim", "gridDim")
        for axis in "xyz"
    ),
}
GRID_GROUP = Static(Symbol("the grid group"))


def built_in_index(name: str) -> Call:
    if name == "cuda.warpsize":
        return scalar(I32, lambda _: np.int32(WARP), machine=True)
    register, _, letter = name.removeprefix("cuda.").partition(".")
    axis = "xyz".index(letter)
    return scalar(I32, lambda machine: machine.index(register, axis), machine=True)


@rule("cuda.grid", "cuda.gridsize")
def position_in_grid(context: Context, ndim: Type) -> Call:
    register, count = context.instruction.operation.removeprefix("cuda."), literal_int(ndim)
    if count not in (1, 2, 3):
        raise Refusal(f"`cuda.{register}` takes the number of dimensions: a plain 1, 2 or 3.")
    if count == 1:
        return scalar(I64, lambda machine, _: machine.index(register, 0), machine=True)
    axes = range(count or 0)
    return Call(
        Tuple((Scalar(I64),) * len(axes)),
        lambda machine, _: tuple(machine.index(register, axis) for axis in axes),
        machine=True,
    )


# The scheduler has already gathered the lanes by the time these run.


@rule("cuda.syncthreads")
def barrier(context: Context) -> Call:
    return Call(types.NONE)


@rule("cuda.syncwarp", "cuda.nanosleep")
def pause(context: Context, mask: Type | None = None) -> Call:
    return Call(types.NONE)


@rule("cuda.cg.this_grid")
def this_grid(context: Context) -> Call:
    return Call(GRID_GROUP)


@rule("method.sync")
def grid_barrier(context: Context, group: Type) -> Call:
    if group != GRID_GROUP:
        raise Refusal(f"`.sync()` belongs to cuda.cg.this_grid(), and this is {group}.")
    return Call(types.NONE)


@rule("lane mask")
def lane_mask(context: Context, mask: Type) -> Call:
    if not types.is_number(mask, "iu"):
        raise Refusal(
            f"The first argument must be a mask of lanes, not {mask}.",
            "0xFFFFFFFF names the whole warp.",
        )
    return scalar(U32, lambda mask: mask, U32)


@rule("cuda.syncthreads_count", "cuda.syncthreads_and", "cuda.syncthreads_or")
def voting_barrier(context: Context, predicate: Type) -> Call:
    if not types.is_number(predicate, "iu"):
        raise Refusal(
            f"`{spelling(context)}` needs a whole number, not {predicate}.",
            "Convert the condition: int32(x > 0).",
        )
    form = context.instruction.operation.rpartition("_")[2]
    return scalar(I32, lambda m, votes: collectives.block_vote(m, form, votes), I32, machine=True)


@rule(*(f"cuda.shfl{form}_sync" for form in ("", "_up", "_down", "_xor")))
def shuffle(context: Context, mask: Type, value: Type, lane: Type, /) -> Call:
    dtype = number(context, value)
    if dtype.name not in ("int32", "int64", "float32", "float64"):
        raise Refusal(
            f"A shuffle moves int32, int64, float32 or float64, not {dtype}.",
            "Convert the value first.",
        )
    number(context, lane, "iu")
    source = collectives.SOURCES[context.instruction.operation.split("_")[1]]

    def run(machine: Any, mask: Any, values: Any, lane: Any) -> Any:
        return collectives.shuffle(machine, source, mask, values, lane)

    return scalar(dtype, run, U32, None, I64, machine=True)


@rule(*(f"cuda.{form}_sync" for form in collectives.VOTES))
def vote(context: Context, mask: Type, predicate: Type, /) -> Call:
    number(context, predicate, "biu")
    form = context.instruction.operation.removeprefix("cuda.").removesuffix("_sync")
    verdict = collectives.VOTES[form]

    def run(machine: Any, mask: Any, votes: Any) -> Any:
        lanes = machine.lanes
        return verdict(collectives.ballot(lanes, votes) & mask, collectives.ballot(lanes) & mask)

    return scalar(I32 if form == "ballot" else BOOL, run, U32, BOOL, machine=True)


@rule("cuda.match_any_sync")
def match_any(context: Context, mask: Type, value: Type, /) -> Call:
    number(context, value, "biuf")
    return scalar(
        I32,
        lambda m, mask, values: (collectives.matching(m.lanes, values) & mask).view(I32),
        U32,
        machine=True,
    )


@rule("cuda.match_all_sync")
def match_all(context: Context, mask: Type, value: Type, /) -> Call:
    number(context, value, "biuf")

    def run(machine: Any, mask: Any, values: Any) -> Any:
        present = collectives.ballot(machine.lanes) & mask
        agreed = collectives.matching(machine.lanes, values) & mask == present
        return (present * agreed).view(I32), agreed

    return Call(Tuple((Scalar(I32), Scalar(BOOL))), run, (U32,), machine=True)


@rule("cuda.activemask")
def active_lanes(context: Context) -> Call:
    return scalar(U32, lambda machine: collectives.ballot(machine.lanes), machine=True)


@rule("cuda.lanemask_lt")
def lower_lanes(context: Context) -> Call:
    return scalar(U32, lambda machine: collectives.lane_bits(machine.lanes) - 1, machine=True)


@rule("cuda.threadfence", "cuda.threadfence_system", "cuda.threadfence_block")
def fence(context: Context) -> Call:
    context.has_fence, line = True, context.instruction.line
    kind = "block fence" if context.instruction.operation.endswith("block") else "fence"
    return Call(types.NONE, lambda m: m.announce_sync(kind, line, m.lanes), machine=True)
