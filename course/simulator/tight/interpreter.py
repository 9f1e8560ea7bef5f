"""A small register machine that takes a tile of lanes through a loop, inside the CPU's cache.

Numba compiles it once for all kernels, so a new kernel never waits for a compiler. A register has
eight bytes for each lane: an int64, a bool as 0 or 1, or a float64. An instruction is five numbers:
its operation, the register that it sets, and three operands. In place of its last two, a load has
its memory and its row of the logs, and a branch its two targets.

Numba's cache follows one file, so every compiled function that `interpret` calls is in this one.
"""

import operator
from typing import Any, NamedTuple

import numpy as np
from numba import int64, njit, types, uint64

TILE = 384  # lanes, in whole warps
MEMORIES = 8

(
    ADD, SUB, MUL, DIV, DIV_UNSIGNED, AND, OR, XOR, SHL, SHR, SHR_UNSIGNED, LESS, EQUAL, SELECT,
    F_ADD, F_SUB, F_MUL, F_DIV, F_LESS, F_AT_MOST, F_EQUAL, F_MIN, F_MAX, SQRT, FLOOR, RINT,
    F_MUL_ADD, F_MUL_SUB, ROUND_TO_F32, INT_TO_F64, INT_TO_F32, F64_TO_INT, COPY,
    # These heed which lanes are active.
    LOAD_1, LOAD_2, LOAD_4, LOAD_8, LOAD_F32, REQUIRE_BELOW, BRANCH,
    ASSIGN, MOVE,  # MOVE may spoil its operand
) = range(42)  # fmt: skip
LOADS = range(LOAD_1, LOAD_F32 + 1)

# Registers that the machine keeps: an operand for unused places, and for each lane its next block
# and whether it is active (all bits set) or not.
UNUSED, NEXT, ACTIVE, ALL, RESERVED = range(5)
# A register whose lanes agree is worked out once, and spread over its row only when needed.
VARIED, AGREED, SPREAD = range(3)
# Columns of the totals for each block.
THREADS, WARPS, DIVERGENT = range(3)

# Positions are unsigned throughout, which spares the test for a negative index.
ZERO, ONE, VECTOR, EXACT = map(np.uint64, (0, 1, 32, 2**52))
NEXT_ROW, ACTIVE_ROW, ALL_ROW = (np.uint64(register * TILE) for register in (NEXT, ACTIVE, ALL))


class Assembly(NamedTuple):
    code: Any
    starts: Any  # of each block, and the end
    first_logs: Any  # for each block its first load's row of the logs, or -1


class Registers(NamedTuple):
    """Three views of the same memory, and for each register its form and where its row starts."""

    ints: Any
    words: Any
    floats: Any
    forms: Any
    rows: Any


class Visit(NamedTuple):
    ids: Any  # of the lanes
    most_runs: int  # of blocks by a tile, after which its lanes stay where they have got to
    memories: Any
    input_registers: Any
    agreed: Any  # the bits of each input, if all lanes agree
    input_rows: Any  # if they don't, its row of `inputs`; else -1
    inputs: Any
    output_registers: Any
    results: int  # how many of them matter to lanes that have left the loop
    outputs: Any
    reached: Any  # the block at which each lane stopped
    waiting: Any  # room to count the lanes at each block, and those that have left


class Counts(NamedTuple):
    """What happened, for observers. Nothing is counted if `runs` is empty."""

    totals: Any
    runs: Any  # by block and lane
    lane_log: Any
    offset_log: Any
    warp_starts: Any  # room for a tile's


class Active(NamedTuple):
    """The `count` lanes that run, all from `low` to `low + span`, of a tile's `size`."""

    mask: Any  # where its row starts
    count: Any
    low: Any
    span: Any
    size: Any


# Counting references to the arrays would cost more than the arithmetic.
helper = njit(
    forceinline=True,
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    _nrt=False,
)
# LLVM optimises a helper again in each of its callers, so large ones are pasted in before that.
pasted = njit(inline="always")


@helper
def _unary(function: Any, out: Any, values: Any, to: Any, a: Any, count: Any) -> None:
    for i in range(count):
        out[to + i] = function(values[a + i])


@helper
def _binary(function: Any, out: Any, values: Any, to: Any, a: Any, b: Any, count: Any) -> None:
    for i in range(count):
        out[to + i] = function(values[a + i], values[b + i])


@helper
def _divide(ints: Any, to: Any, a: Any, b: Any, count: Any) -> None:
    """Floats give the exact quotient of small enough numbers, and many at a time."""
    is_large = False
    for i in range(count):
        is_large |= (uint64(abs(ints[a + i]) | abs(ints[b + i])) >= EXACT) | (ints[b + i] == 0)
    if is_large:
        for i in range(count):
            left, right = ints[a + i], ints[b + i]
            ints[to + i] = left * right if -1 <= right <= 1 else left // right
    else:
        for i in range(count):
            ints[to + i] = np.int64(np.floor(ints[a + i] / ints[b + i]))


@helper
def _calculate(
    operation: int, registers: Registers, to: Any, a: Any, b: Any, c: Any, n: Any
) -> None:
    """As NumPy does, where its results differ from Python's or the processor's."""
    ints, words, floats, _, _ = registers
    if operation == ADD:
        _binary(operator.add, ints, ints, to, a, b, n)
    elif operation == SUB:
        _binary(operator.sub, ints, ints, to, a, b, n)
    elif operation == MUL:
        _binary(operator.mul, ints, ints, to, a, b, n)
    elif operation == DIV:
        _divide(ints, to, a, b, n)
    elif operation == DIV_UNSIGNED:
        _binary(operator.floordiv, words, words, to, a, b, n)
    elif operation == AND:
        _binary(operator.and_, ints, ints, to, a, b, n)
    elif operation == OR:
        _binary(operator.or_, ints, ints, to, a, b, n)
    elif operation == XOR:
        _binary(operator.xor, ints, ints, to, a, b, n)
    elif operation == SHL:
        for i in range(n):
            words[to + i] = words[a + i] << words[b + i] if words[b + i] < uint64(64) else ZERO
    elif operation == SHR:
        for i in range(n):
            ints[to + i] = ints[a + i] >> np.int64(min(words[b + i], uint64(63)))
    elif operation == SHR_UNSIGNED:
        for i in range(n):
            words[to + i] = words[a + i] >> words[b + i] if words[b + i] < uint64(64) else ZERO
    elif operation == LESS:
        _binary(operator.lt, ints, ints, to, a, b, n)
    elif operation == EQUAL:
        _binary(operator.eq, ints, ints, to, a, b, n)
    elif operation == SELECT:
        for i in range(n):
            ints[to + i] = ints[c + i] ^ (ints[b + i] ^ ints[c + i]) & -ints[a + i]
    elif operation == F_ADD:
        _binary(operator.add, floats, floats, to, a, b, n)
    elif operation == F_SUB:
        _binary(operator.sub, floats, floats, to, a, b, n)
    elif operation == F_MUL:
        _binary(operator.mul, floats, floats, to, a, b, n)
    elif operation == F_MUL_ADD:  # in one pass, but still rounded twice
        for i in range(n):
            floats[to + i] = floats[a + i] * floats[b + i] + floats[c + i]
    elif operation == F_MUL_SUB:
        for i in range(n):
            floats[to + i] = floats[a + i] * floats[b + i] - floats[c + i]
    elif operation == F_DIV:
        _binary(operator.truediv, floats, floats, to, a, b, n)
    elif operation == F_LESS:
        _binary(operator.lt, ints, floats, to, a, b, n)
    elif operation == F_AT_MOST:
        _binary(operator.le, ints, floats, to, a, b, n)
    elif operation == F_EQUAL:
        _binary(operator.eq, ints, floats, to, a, b, n)
    elif operation == F_MIN:
        _binary(np.fmin, floats, floats, to, a, b, n)
    elif operation == F_MAX:
        _binary(np.fmax, floats, floats, to, a, b, n)
    elif operation == SQRT:
        _unary(np.sqrt, floats, floats, to, a, n)
    elif operation == FLOOR:
        _unary(np.floor, floats, floats, to, a, n)
    elif operation == RINT:
        _unary(np.rint, floats, floats, to, a, n)
    elif operation == ROUND_TO_F32:
        _unary(np.float32, floats, floats, to, a, n)
    elif operation == INT_TO_F64:
        _unary(np.float64, floats, ints, to, a, n)
    elif operation == INT_TO_F32:
        _unary(np.float32, floats, ints, to, a, n)
    elif operation == F64_TO_INT:
        _unary(np.int64, ints, floats, to, a, n)
    else:
        _unary(np.int64, ints, ints, to, a, n)


@helper
def _gather(out: Any, ints: Any, data: Any, shift: int, to: Any, a: Any, mask: Any, n: Any) -> None:
    for i in range(n):
        out[to + i] = data[uint64((ints[a + i] & ints[mask + i]) >> shift)]


@helper
def _load(
    operation: int, registers: Registers, memory: Any, to: Any, a: Any, mask: Any, n: Any
) -> None:
    """Lanes that are not active read the first element, wherever they point."""
    ints, floats = registers.ints, registers.floats
    if operation == LOAD_1:
        _gather(ints, ints, memory, 0, to, a, mask, n)
    elif operation == LOAD_2:
        _gather(ints, ints, memory[: memory.size & -2].view(np.uint16), 1, to, a, mask, n)
    elif operation == LOAD_4:
        _gather(ints, ints, memory[: memory.size & -4].view(np.uint32), 2, to, a, mask, n)
    elif operation == LOAD_8:
        _gather(ints, ints, memory[: memory.size & -8].view(np.int64), 3, to, a, mask, n)
    else:
        _gather(floats, ints, memory[: memory.size & -4].view(np.float32), 2, to, a, mask, n)


@helper
def _spread(registers: Registers, register: Any, size: Any) -> None:
    if registers.forms[register] == AGREED:
        registers.forms[register], row = SPREAD, registers.rows[register]
        value = registers.ints[row]
        for i in range(size):
            registers.ints[row + i] = value


@helper
def _count(ints: Any, a: Any, mask: Any, n: Any) -> int:
    """The lanes in the mask for which `a` is true."""
    count = 0
    for i in range(n):
        count += ints[a + i] & ints[mask + i] & 1
    return count


@helper
def _log(log: Any, length: int, ints: Any, row: Any, active: Active, add: int) -> None:
    at = uint64(length)
    if active.mask == ALL_ROW:
        for i in range(active.size):
            log[at + i] = ints[row + i] + add
    else:
        for i in range(active.low, active.low + active.span):
            log[at] = ints[row + i] + add
            at += uint64(ints[ACTIVE_ROW + i] & 1)


@pasted
def _execute(instruction: Any, registers: Registers, memories: Any, active: Active) -> int:
    """The number of lanes worked on, or -1 if a requirement fails."""
    ints, words, _, forms, rows = registers
    operation, to, a, b, c = int64(instruction[0]), instruction[1], instruction[2], ZERO, ZERO
    is_load = LOAD_1 <= operation <= LOAD_F32
    if not is_load:
        b, c = instruction[3], instruction[4]
    if operation == MOVE and active.mask == ALL_ROW:
        rows[to], rows[a], forms[to] = rows[a], rows[to], forms[a]
        return 1
    is_agreed = forms[a] != VARIED and forms[b] != VARIED and forms[c] != VARIED
    if operation == ASSIGN and active.mask == ALL_ROW:
        operation = COPY
    elif operation >= ASSIGN:
        if is_agreed and forms[to] != VARIED and ints[rows[to]] == ints[rows[a]]:
            return 1
        b, is_agreed = to, False
    low, n, mask = ZERO, ONE, ALL_ROW
    if not is_agreed:
        low, n, mask = active.low, active.span, active.mask + active.low
        for operand in (a, b, c):
            _spread(registers, operand, active.size)
    forms[to] = AGREED if is_agreed else VARIED
    to, a, b, c = rows[to] + low, rows[a] + low, rows[b] + low, rows[c] + low
    if operation <= COPY:
        _calculate(operation, registers, to, a, b, c, n)
    elif is_load:
        _load(operation, registers, memories[instruction[3]], to, a, mask, n)
    elif operation >= ASSIGN:
        for i in range(n):
            ints[to + i] ^= (ints[to + i] ^ ints[a + i]) & ints[mask + i]
    else:
        outside = 0
        for i in range(n):
            outside |= (words[a + i] >= words[b + i]) & ints[mask + i]
        if outside:
            return -1
    return int64(n)


@helper
def _find_warps(counts: Counts, ints: Any, ids: Any) -> int:
    """Copy a tile's ids to the unused register, and mark where each of its warps starts."""
    _unary(np.int64, ints, ids, ZERO, ZERO, uint64(ids.size))
    warps = start = 0
    while start < ids.size:
        counts.warp_starts[warps], warp = start, ids[start] >> 5
        warps += 1
        if start + 32 <= ids.size and ids[start + 31] >> 5 == warp:
            start += 32
        while start < ids.size and ids[start] >> 5 == warp:
            start += 1
    counts.warp_starts[warps] = ids.size
    return warps


@helper
def _count_threads(totals: Any, runs: Any, ints: Any, active: Active) -> None:
    totals[THREADS] += active.count
    for i in range(active.low, active.low + active.span):
        runs[i] += np.uint16(ints[active.mask + i] & 1)


@helper
def _count_warps(
    totals: Any, warp_starts: Any, ints: Any, active: Active, test: Any, parts: bool
) -> None:
    if active.mask == ALL_ROW and not parts:
        totals[WARPS] += warp_starts.size - 1
        return
    for warp in range(warp_starts.size - 1):
        start = warp_starts[warp]
        mask, n = active.mask + start, warp_starts[warp + 1] - start
        present = _count(ints, mask, mask, n)
        totals[WARPS] += present > 0
        if parts and present:
            takers = _count(ints, test + start, mask, n)
            totals[DIVERGENT] += (takers > 0) & (takers < present)


@helper
def _activate(ints: Any, block: int, count: int, size: Any) -> Active:
    if count == int64(size):
        return Active(ALL_ROW, count, ZERO, size, size)
    for i in range(size):
        ints[ACTIVE_ROW + i] = -np.int64(ints[NEXT_ROW + i] == block)
    low, high = ZERO, size
    while high - low > VECTOR and not _count(ints, ACTIVE_ROW + low, ALL_ROW, VECTOR):
        low += VECTOR
    while high - low > VECTOR and not _count(ints, ACTIVE_ROW + high - VECTOR, ALL_ROW, VECTOR):
        high -= VECTOR
    return Active(ACTIVE_ROW, count, low, high - low, size)


@helper
def _send(ints: Any, active: Active, test: Any, chosen: int, other: int) -> None:
    for i in range(active.low, active.low + active.span):
        target = chosen if ints[test + i] else other
        ints[NEXT_ROW + i] ^= (ints[NEXT_ROW + i] ^ target) & ints[active.mask + i]


@pasted
def _run_block(
    block: int,
    assembly: Assembly,
    registers: Registers,
    memories: Any,
    counts: Counts,
    active: Active,
) -> int:
    """All but its branch. Gives the lanes worked on, summed, or -1 if a requirement fails."""
    code, starts, _ = assembly
    total = 0
    for at in range(starts[block], starts[block + 1] - ONE):
        if counts.runs.size and LOAD_1 <= code[at, 0] <= LOAD_F32:
            _spread(registers, code[at, 2], active.size)
            log, length = counts.offset_log[code[at, 4]], counts.totals[block, THREADS]
            _log(log, length, registers.ints, registers.rows[code[at, 2]], active, 0)
        lanes = _execute(code[at], registers, memories, active)
        if lanes < 0:
            return -1
        total += lanes
    return total


@pasted
def _run_tile(
    assembly: Assembly, registers: Registers, visit: Visit, counts: Counts, first: int, end: int
) -> tuple[int, int]:
    """As in the scheduler, the lanes at the lowest block run next."""
    code, starts, first_logs = assembly
    ints, waiting, size = registers.ints, visit.waiting, uint64(end - first)
    warps = _find_warps(counts, ints, visit.ids[first:end]) if counts.runs.size else 0
    waiting[:] = 0
    block, active = 0, _activate(ints, 0, end - first, size)
    horizon = outside = starts.size - 1
    instructions = lane_instructions = 0
    for runs_left in range(visit.most_runs - 1, -1, -1):
        lanes = _run_block(block, assembly, registers, visit.memories, counts, active)
        if lanes < 0:
            _send(ints, active, ALL_ROW, block, block)
            break
        instructions += int64(starts[block + 1] - starts[block])
        lane_instructions += lanes
        branch = code[starts[block + 1] - ONE]
        test, chosen, other = registers.rows[branch[2]], int64(branch[3]), int64(branch[4])
        takers = active.count if ints[test] else 0
        if registers.forms[branch[2]] == VARIED:
            takers = _count(ints, test + active.low, active.mask + active.low, active.span)
        parts = 0 < takers < active.count
        if counts.runs.size:
            totals = counts.totals[block]
            if first_logs[block] >= 0:
                log = counts.lane_log[first_logs[block]]
                _log(log, totals[THREADS], ints, ZERO, active, runs_left << 32)
            _count_threads(totals, counts.runs[block, first:end], ints, active)
            _count_warps(totals, counts.warp_starts[: warps + 1], ints, active, test, parts)
        if not parts:
            chosen = other = chosen if takers else other
            if chosen < horizon and runs_left:
                block = chosen
                continue
        _send(ints, active, test, chosen, other)
        waiting[min(chosen, outside)] += takers
        waiting[min(other, outside)] += active.count - takers
        block = min(chosen, other, horizon)
        if block == outside:
            break
        active = _activate(ints, block, waiting[block], size)
        waiting[block], horizon = 0, block + 1
        while horizon < outside and not waiting[horizon]:
            horizon += 1
    return instructions, lane_instructions


def _signature() -> Any:
    whole = types.int64
    ints, table, places = whole[::1], whole[:, ::1], types.uint64[::1]
    memories = types.UniTuple(types.Array(types.uint8, 1, "C", readonly=True), MEMORIES)
    inputs, outputs = (places, ints, ints, table), (places, whole, table)
    fields = {
        Assembly: (types.uint64[:, ::1], places, ints),
        Registers: (ints, places, types.float64[::1], ints, places),
        Visit: (ints, whole, memories, *inputs, *outputs, types.int32[::1], ints),
        Counts: (table, types.uint16[:, ::1], table, table, places),
    }
    return (types.Tuple([types.Tuple(kinds) for kinds in fields.values()]),)


@njit(_signature(), cache=True, error_model="numpy", _nrt=False)
def _interpret(plain: Any) -> tuple[int, int]:
    assembly, registers = Assembly(*plain[0]), Registers(*plain[1])
    visit, counts = Visit(*plain[2]), Counts(*plain[3])
    (ints, _, _, forms, rows), ids = registers, visit.ids
    for register in range(rows.size):
        rows[register] = register * TILE
    forms[:RESERVED], ints[ALL * TILE : (ALL + 1) * TILE] = SPREAD, -1
    instructions = lane_instructions = first = 0
    while first < ids.size:
        end = min(first + TILE, ids.size)
        while end < ids.size and ids[end] >> 5 == ids[end - 1] >> 5:
            end -= 1
        start, size = uint64(first), uint64(end - first)
        for k, given in enumerate(visit.input_registers):
            ints[rows[given]], forms[given] = visit.agreed[k], AGREED
            if visit.input_rows[k] >= 0:
                _unary(np.int64, ints, visit.inputs[visit.input_rows[k]], rows[given], start, size)
                forms[given] = VARIED
        done, done_by_lanes = _run_tile(assembly, registers, visit, counts, first, end)
        _unary(np.int32, visit.reached, ints, start, NEXT_ROW, size)
        is_over = visit.waiting[-1] == end - first
        for k in range(visit.results if is_over else visit.output_registers.size):
            output = visit.output_registers[k]
            _spread(registers, output, size)
            _unary(np.int64, visit.outputs[k], ints, start, rows[output], size)
        instructions, lane_instructions = instructions + done, lane_instructions + done_by_lanes
        first = end
    return instructions, lane_instructions


def interpret(
    assembly: Assembly, registers: Registers, visit: Visit, counts: Counts
) -> tuple[int, int]:
    """Fill the outputs and counts. Gives the instructions run, and the same counted by lanes."""
    # Plain tuples: a cache that names a class can't be read once an upgrade has renamed it.
    return _interpret((tuple(assembly), tuple(registers), tuple(visit), tuple(counts)))
