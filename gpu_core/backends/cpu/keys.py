"""Numbers for the distinct keys of a tensor: two rows get the same number exactly when their keys are equal."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpu_core.arrays import Bytes, Longs, Words
from gpu_core.backends.cpu.arrays import u64
from gpu_core.jit import kernel, row_function


@dataclass(frozen=True)
class CpuCodes:
    data: Bytes  # every feature's codes, end to end
    layout: Longs  # [features, 3]: first byte, bytes per code, number of codes
    row_count: int


@dataclass
class CpuKeys:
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
