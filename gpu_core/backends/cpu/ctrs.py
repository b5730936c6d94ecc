"""The Numba kernels of `contracts.ctrs`: numbering the rows' keys, and their ordered target statistics."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numba import prange

from gpu_core.arrays import Bytes, Ints, Longs, Singles, Words
from gpu_core.backends.constants import PACK_WIDTH, CtrKind
from gpu_core.backends.cpu.primitives import TILE, u64
from gpu_core.jit import kernel, parallel_kernel, row_function

# A key's history is one int64: its rows in the high half, and the good ones among them in the low half.
_ONE_ROW = 1 << 32


@dataclass(frozen=True)
class CpuCodes:
    """The `CategoryCodes` of this back end."""

    data: Bytes  # every feature's codes, end to end
    layout: Longs  # [features, 3]: first byte, bytes per code, number of codes
    row_count: int


@dataclass
class CpuKeys:
    """The `Keys` of this back end: two rows have the same number exactly when their keys are equal."""

    ids: Words  # [rows], below `count`; not every number need be used
    count: int
    grouped: Words = field(default_factory=lambda: np.empty(0, np.uint32))  # `group_rows`, once it is needed


@row_function
def multiplies(base_count: int, code_count: int, row_count: int) -> bool:
    """Whether base * codes + code is a small enough number to index a table by. If not, keys are renumbered."""
    return base_count == 1 or base_count * code_count <= row_count


@kernel
def group_rows(ids: Words, count: int) -> Words:
    """The rows sorted by key number, by counting."""
    starts = np.zeros(count + 1, np.uint32)
    for row in range(len(ids)):
        starts[u64(ids[row]) + u64(1)] += 1
    for key in range(count):
        starts[key + 1] += starts[key]
    rows = np.empty(len(ids), np.uint32)
    for row in range(len(ids)):
        rows[starts[ids[row]]] = row
        starts[ids[row]] += 1
    return rows


@kernel
def extend_keys(base: Words, base_count: int, grouped: Words, data: Bytes, layout: Longs, ids: Words) -> int:
    """Number the keys (base, code) for the feature that `layout` describes. Returns a bound on the numbers."""
    start, width, code_count = layout[0], layout[1], layout[2]
    codes = data[start : start + width * len(ids)]
    if width == 1:
        return _number_pairs(base, base_count, grouped, codes, code_count, ids)
    if width == 2:
        return _number_pairs(base, base_count, grouped, codes.view(np.uint16), code_count, ids)
    return _number_pairs(base, base_count, grouped, codes.view(np.uint32), code_count, ids)


@kernel
def _number_pairs(base: Words, base_count: int, grouped: Words, codes: Any, code_count: int, ids: Words) -> int:
    if multiplies(base_count, code_count, len(ids)):
        for row in range(len(ids)):
            ids[row] = base[row] * np.uint32(code_count) + codes[row]
        return base_count * code_count
    # Numbers only grow, so a code's latest number is from this base key exactly when it is not below the key's first.
    latest = np.zeros(code_count, np.uint32)
    unused, first, current = u64(1), u64(1), base[grouped[0]]
    for position in range(len(grouped)):
        row = grouped[position]
        first = unused if base[row] != current else first
        current = base[row]
        known = u64(latest[codes[row]])
        is_new = u64(known < first)
        number = known + is_new * (unused - known)
        latest[codes[row]] = ids[row] = number
        unused += is_new
    return np.int64(unused)  # type: ignore[return-value]


@kernel
def split_keys(base: Words, bins: Bytes, lane: int, low: int, high: int) -> Words:
    ids = np.empty(len(base), np.uint32)
    for row in range(len(base)):
        value = bins[row, u64(lane)]
        ids[row] = 2 * base[row] + ((value >= low) & (value <= high))
    return ids


@parallel_kernel
def build_ctrs(
    base: Words,
    base_count: int,
    grouped: Words,
    data: Bytes,
    layout: Longs,
    orders: Words,
    classes: Ints,
    kinds: Ints,
    numbers: Singles,
    tasks: Ints,
    packs: Words,
    scratch: Longs,
    distinct: Longs,
) -> None:
    """Each thread takes whole tasks. `packs` is uint32 [slots, rows], `scratch` [threads, 2, rows]."""
    for part in prange(len(scratch)):
        ids = scratch[part, 0].view(np.uint32)[: len(base)]
        for task in range(np.int64(part), len(tasks), len(scratch)):
            count = extend_keys(base, base_count, grouped, data, layout[tasks[task, 0]], ids)
            distinct[task] = _build_task(
                ids, count, orders[tasks[task, 1]], classes, kinds, numbers, tasks[task, 2:], packs, scratch[part, 1]
            )


@kernel
def _build_task(
    ids: Words,
    key_count: int,
    order: Words,
    classes: Ints,
    kinds: Ints,
    numbers: Singles,
    slots: Ints,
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
        _bin_columns(seen, kinds, numbers, first, end, slots, packs)
        first = end
    distinct = 0
    for key in range(key_count):
        distinct += histories[key] != 0
    return distinct


@kernel
def _count_in_order(
    ids: Words, order: Words, classes: Ints, lowest: int, highest: int, histories: Longs, seen: Longs
) -> None:
    """Give each row in `seen` its key's history so far, good rows being those of the classes [lowest, highest]."""
    histories[:] = 0
    for position in range(len(order)):
        row = order[position]
        history = histories[ids[row]]
        seen[row] = history
        histories[ids[row]] = history + _ONE_ROW + (u64(classes[row] - lowest) <= u64(highest - lowest))
    for eval_row in range(u64(len(order)), u64(len(ids))):
        seen[eval_row] = histories[ids[eval_row]]


@kernel
def _count_against_commonest(ids: Words, histories: Longs, seen: Longs) -> None:
    largest = 0
    for key in range(len(histories)):
        largest = max(largest, histories[key])
    total = largest >> 32 << 32
    for row in range(len(ids)):
        seen[row] = total + (histories[ids[row]] >> 32)


@kernel
def _bin_columns(seen: Longs, kinds: Ints, numbers: Singles, first: int, end: int, slots: Ints, packs: Words) -> None:
    """A tile at a time, so that the histories are read and converted once for all these columns."""
    good, total = np.empty(TILE, np.float32), np.empty(TILE, np.float32)
    for start in range(0, len(seen), TILE):
        tile = seen[start : start + TILE]
        for row in range(len(tile)):
            good[row], total[row] = np.int32(tile[row]), np.int32(tile[row] >> 32)
        for column in range(first, end):
            pack = packs[slots[column // PACK_WIDTH], start : start + TILE]
            _bin_column(good, total, numbers[column], kinds[column, 2], column % PACK_WIDTH, pack)


@row_function
def _bin_column(good: Singles, total: Singles, numbers: Singles, top: int, lane: int, pack: Words) -> None:
    prior, prior_weight, shift, scale = numbers[0], numbers[1], numbers[2], numbers[3]
    # Numba would shift in 64 bits, at half the lanes; a product that is cut to 32 bits stays in them.
    keep, place = np.uint32(0 if lane == 0 else 0xFFFFFFFF), np.uint32(1 << 8 * lane)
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
        row = np.int64(order[position]) if position < len(order) else position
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
