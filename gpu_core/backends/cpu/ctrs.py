"""The Numba kernels of `contracts.ctrs`: numbering the rows' keys, and their ordered target statistics."""

from typing import NamedTuple

import numpy as np

from gpu_core.arrays import Bytes, Flags, Ints, Longs, Singles, Words
from gpu_core.backends.constants import PACK_WIDTH, CtrKind
from gpu_core.backends.contracts.ctrs import KeyStep
from gpu_core.backends.cpu.primitives import TILE, clear, i64, in_range, load_at, u64
from gpu_core.jit import kernel, parallel_kernel, row_function, subroutine

# A key's history is one int64: its rows in the high half, and the good ones among them in the low half.
_ONE_ROW = 1 << 32
# Numba would shift in 64 bits, at half the speed. A product by a number that it cannot see stays in 32.
_LANE_PLACES = np.array([1 << 8 * lane for lane in range(PACK_WIDTH)], np.uint32)


class CpuCodes(NamedTuple):
    """The `CategoryCodes` of this back end."""

    data: Bytes  # every feature's codes, end to end
    layout: Longs  # [features, 3]: first byte, bytes per code, number of codes


class CpuKeys(NamedTuple):
    """The `Keys` of this back end. The last set is all zeros, and so serves as set -1."""

    ids: Words  # [sets, rows], below their set's count; not every number need be used
    counts: Longs
    grouped: Words  # [sets, rows]: the rows sorted by number, once that is needed
    is_grouped: Flags
    extended: Words  # [threads, rows]: scratch for a task's keys ...
    seen: Longs  # ... and for their histories


@row_function
def _multiplies(base_count: int, code_count: int, row_count: int) -> bool:
    """Whether base * codes + code is a small enough number to index a table by. If not, keys are renumbered."""
    return base_count == 1 or base_count * code_count <= row_count


@kernel
def derive_keys(keys: CpuKeys, number: int, codes: CpuCodes, step: KeyStep) -> None:
    if not step.wanted:
        return
    base, ids = keys.ids[step.parent], keys.ids[number]
    if step.feature >= 0:
        _group_rows(keys, step.parent, codes.layout[step.feature, 2])
        keys.counts[number] = _extend_keys(keys, step.parent, codes, step.feature, ids)
    else:
        # Only a numeric or one-hot column is ever tested, and those have a byte a row.
        address, low, high = step.address, step.low, step.high
        for row in range(len(ids)):
            ids[row] = 2 * base[row] + in_range(load_at(np.uint8, address, u64(row)), low, high)
        keys.counts[number] = 2 * keys.counts[step.parent]
    keys.is_grouped[number] = False


@kernel
def group_bases(keys: CpuKeys, codes: CpuCodes, tasks: Ints) -> None:
    """Sort the rows of the sets that `build_ctrs` will renumber, before its threads share them."""
    for task in range(len(tasks)):
        if tasks[task, 3] < 0:
            break
        if tasks[task, 1] >= 0:
            _group_rows(keys, i64(tasks[task, 0]), codes.layout[tasks[task, 1], 2])


@subroutine
def _group_rows(keys: CpuKeys, number: int, code_count: int) -> None:
    """Sort a set's rows by counting, if it needs that to be extended by so many codes."""
    ids, rows, count = keys.ids[number], keys.grouped[number], keys.counts[number]
    if keys.is_grouped[number] or _multiplies(count, code_count, len(ids)):
        return
    starts = np.empty(count + 1, np.int64)
    clear(starts)
    for row in range(len(ids)):
        starts[u64(ids[row]) + u64(1)] += 1
    for key in range(count):
        starts[key + 1] += starts[key]
    for row in range(len(ids)):
        rows[u64(starts[ids[row]])] = row
        starts[ids[row]] += 1
    keys.is_grouped[number] = True


@subroutine
def _extend_keys(keys: CpuKeys, number: int, codes: CpuCodes, feature: int, ids: Words) -> int:
    """Number the pairs of a set's key and a feature's code. Returns a bound on the numbers."""
    first, width, code_count = codes.layout[feature, 0], codes.layout[feature, 1], codes.layout[feature, 2]
    address, base, base_count = u64(codes.data.ctypes.data + first), keys.ids[number], keys.counts[number]
    if width == 1:
        for row in range(len(ids)):
            ids[row] = load_at(np.uint8, address, u64(row))
    elif width == 2:
        for row in range(len(ids)):
            ids[row] = load_at(np.uint16, address, u64(row))
    else:
        for row in range(len(ids)):
            ids[row] = load_at(np.uint32, address, u64(row))
    if _multiplies(base_count, code_count, len(ids)):
        for row in range(len(ids)):
            ids[row] += base[row] * np.uint32(code_count)
        return int(base_count * code_count)
    # Numbers only grow, so a code's latest number is from this base key exactly when it is not below the key's first.
    latest, grouped = np.empty(code_count, np.int64), keys.grouped[number]
    clear(latest)
    unused, start, current = 1, 1, base[grouped[0]]
    for position in range(len(grouped)):
        row = grouped[position]
        start = unused if base[row] != current else start
        current, code = base[row], ids[row]
        is_new = i64(latest[code] < start)
        latest[code] = ids[row] = latest[code] + is_new * (unused - latest[code])
        unused += is_new
    return unused


@parallel_kernel
def build_ctrs(
    part: int,
    parts: int,
    keys: CpuKeys,
    codes: CpuCodes,
    orders: Words,
    classes: Ints,
    kinds: Ints,
    numbers: Singles,
    tasks: Ints,
    packs: Words,
    counts: Longs,
) -> None:
    """The tasks are dealt out to the threads in turn. `packs` is uint32 [slots, rows]."""
    for task in range(len(tasks)):
        base, feature, permutation, slot = i64(tasks[task, 0]), tasks[task, 1], tasks[task, 2], tasks[task, 3]
        if slot < 0:
            break
        if task % parts != part:
            continue
        ids, count = keys.ids[base], keys.counts[base]
        if feature >= 0:
            ids = keys.extended[part]
            count = _extend_keys(keys, base, codes, i64(feature), ids)
        counts[slot] = _build_task(
            ids, count, orders[permutation], classes, kinds, numbers, packs[slot:], keys.seen[part]
        )


@subroutine
def _build_task(
    ids: Words,
    key_count: int,
    order: Words,
    classes: Ints,
    kinds: Ints,
    numbers: Singles,
    packs: Words,
    seen: Longs,
) -> int:
    histories = np.empty(key_count, np.int64)
    first = 0
    while first < len(kinds):
        # Columns that differ only in their prior share one pass over the rows.
        kind, target_class, end = kinds[first, 0], kinds[first, 1], first + 1
        while end < len(kinds) and kinds[end, 0] == kind and kinds[end, 1] == target_class:
            end += 1
        if first == 0 or kind != CtrKind.COUNTER:
            highest = target_class if kind == CtrKind.BUCKETS else 2**31 - 1
            _count_in_order(ids, order, classes, target_class + (kind == CtrKind.BORDERS), highest, histories, seen)
        if kind == CtrKind.COUNTER:
            _count_against_commonest(ids, histories, seen)
        _bin_columns(seen, kinds, numbers, first, end, packs)
        first = end
    distinct = 0
    for key in range(key_count):
        distinct += histories[key] != 0
    return distinct


@subroutine
def _count_in_order(
    ids: Words, order: Words, classes: Ints, lowest: int, highest: int, histories: Longs, seen: Longs
) -> None:
    """Give each row in `seen` its key's history so far, good rows being those of the classes [lowest, highest]."""
    clear(histories)
    for position in range(len(order)):
        row = order[position]
        history = histories[ids[row]]
        seen[row] = history
        histories[ids[row]] = history + _ONE_ROW + (u64(classes[row] - lowest) <= u64(highest - lowest))
    for eval_row in range(u64(len(order)), u64(len(ids))):
        seen[eval_row] = histories[ids[eval_row]]


@subroutine
def _count_against_commonest(ids: Words, histories: Longs, seen: Longs) -> None:
    largest = 0
    for key in range(len(histories)):
        largest = max(largest, histories[key])
    total = largest >> 32 << 32
    for row in range(len(ids)):
        seen[row] = total + (histories[ids[row]] >> 32)


@subroutine
def _bin_columns(seen: Longs, kinds: Ints, numbers: Singles, first: int, end: int, packs: Words) -> None:
    """A tile at a time, so that the histories are read and converted once for all these columns."""
    good, total = np.empty(TILE, np.float32), np.empty(TILE, np.float32)
    for start in range(0, len(seen), TILE):
        tile = seen[start : start + TILE]
        for row in range(len(tile)):
            good[row], total[row] = np.int32(tile[row]), np.int32(tile[row] >> 32)
        for column in range(first, end):
            pack = packs[column // PACK_WIDTH, start : start + TILE]
            _bin_column(good, total, numbers[column], kinds[column, 2], column % PACK_WIDTH, pack)


@row_function
def _bin_column(good: Singles, total: Singles, numbers: Singles, top: int, lane: int, pack: Words) -> None:
    prior, prior_weight, shift, scale = numbers[0], numbers[1], numbers[2], numbers[3]
    keep, place = np.uint32(0 if lane == 0 else 0xFFFFFFFF), _LANE_PLACES[lane]
    zero, ceiling = np.float32(0), np.float32(top)
    for row in range(len(pack)):
        value = ((good[row] + prior) / (total[row] + prior_weight) + shift) * scale
        value = value if value > zero else zero
        value = value if value < ceiling else ceiling
        pack[row] = pack[row] & keep | np.uint32(np.uint32(np.int32(value)) * place)


@kernel
def compute_ctr_values(
    ids: Words,
    key_count: int,
    order: Words,
    targets: Longs,
    unit: float,
    mean: bool,
    prior: tuple[float, float],
    values: Singles,
) -> int:
    """The statistics that are not on the grid. They are no default, so one thread does."""
    counts, sums = np.zeros(key_count, np.uint32), np.zeros(key_count, np.int64)
    numerator, denominator = np.float32(prior[0]), np.float32(prior[1])
    for position in range(len(ids)):
        row = i64(order[position]) if position < len(order) else position
        key = ids[row]
        values[row] = (np.float32(sums[key] * unit) + numerator) / (np.float32(counts[key]) + denominator)
        if position < len(order):
            counts[key] += 1
            sums[key] += targets[row]
    for row in range(0 if mean else len(ids)):
        values[row] = (np.float32(counts[ids[row]]) + numerator) / (np.float32(len(order)) + denominator)
    return np.count_nonzero(counts)  # type: ignore[return-value]


@kernel
def bin_ctr_values(values: Singles, borders: Singles, pack: Bytes, lane: int) -> None:
    if lane == 0:
        pack[:] = 0
    for row in range(len(values)):
        below = 0
        for border in range(len(borders)):
            below += borders[border] < values[row]
        pack[row, lane] = below
