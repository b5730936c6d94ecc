"""The Numba kernels of `contracts.leaves`: each row's leaf, and the weights and residuals in each leaf.

In the kernels that take `spans`, every thread takes an equal run of each span.
"""

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats, Ints, Leaves, Longs, Words
from gpu_core.backends.cpu.primitives import TILE, clear, in_range, load_at, passes_test, share, u64
from gpu_core.exact import to_fixed
from gpu_core.jit import kernel, parallel_kernel, row_function, subroutine

# A tree whose nodes a byte can number is swept, which vectorises. In a larger one, each row descends.
_MOST_SWEPT_SPLITS = 127
_SWEPT_ROWS = 4096


@parallel_kernel
def mark_leaves(
    part: int, parts: int, splits: Ints, levels: Ints, first_bit: int, locations: NDArray[np.uint64], leaves: Leaves
) -> None:
    """Each split in turn looks at all rows of a tile."""
    first_row, end = share(len(leaves), part, parts)
    for start in range(first_row, end, _SWEPT_ROWS):
        tile, keep = leaves[start : min(start + _SWEPT_ROWS, end)], np.uint16((1 << first_bit) - 1)
        for i in range(len(tile)):
            tile[i] &= keep
        for position in range(len(levels)):
            column, low, high = splits[levels[position], 0], splits[levels[position], 2], splits[levels[position], 3]
            if column < 0:
                continue
            stride, bit, zero = locations[column, 1], np.uint16(1 << first_bit + position), np.uint16(0)
            first = locations[column, 0] + u64(start) * stride
            if stride == 1:
                for i in range(len(tile)):
                    tile[i] |= bit if in_range(load_at(np.uint8, first, u64(i)), low, high) else zero
            else:
                for i in range(len(tile)):
                    tile[i] |= bit if _passes_packed(first, u64(i), low, high) else zero


@row_function
def _passes_packed(first: np.uint64, row: np.uint64, low: int, high: int) -> bool:
    """Test a row's bin in a pack of CTRs. That is an aligned word a row, and vectorises only if read as such."""
    lane = first & u64(3)
    place = 1 << 8 * np.int64(lane)
    word = np.uint32(load_at(np.uint32, first - lane, row) & np.uint32(0xFF * place))
    return bool(np.uint32(word - np.uint32(low * place)) <= np.uint32((high - low) * place))


@kernel
def first_redundancy(weights: Longs, depth: int) -> tuple[int, int]:
    """The fewest levels among which a split divides no node, and that split's level; or `depth` and -1."""
    for levels in range(1, depth + 1):
        nodes = np.zeros(1 << levels, np.bool_)
        for leaf in range(len(weights)):
            nodes[leaf & (len(nodes) - 1)] |= weights[leaf] > 0
        for level in range(levels):
            divides = False
            for node in range(len(nodes)):
                divides |= nodes[node] & nodes[node ^ (1 << level)]
            if not divides:
                return levels, level
    return depth, -1


@kernel
def drop_redundant_split(weights: Longs, depth: int, leaves: Leaves, redundancy: Ints) -> None:
    levels, redundant = first_redundancy(weights, depth)
    redundancy[0], redundancy[1] = levels, redundant
    if redundant >= 0:
        kept = np.uint16(((1 << levels) - 1) & ~(1 << redundant))
        for i in range(len(leaves)):
            leaves[i] &= kept


@parallel_kernel
def mark_nodes(part: int, parts: int, tests: NDArray[np.uint64], children: NDArray[np.uint32], leaves: Leaves) -> None:
    low, high = share(len(leaves), part, parts)
    if len(tests) <= _MOST_SWEPT_SPLITS:
        _sweep_run(tests, children, low, leaves[low:high])
    else:
        _descend_run(tests, children, low, leaves[low:high])


@subroutine
def _sweep_run(tests: NDArray[np.uint64], children: NDArray[np.uint32], first_row: int, leaves: Leaves) -> None:
    """Each split in turn looks at all rows of a tile, and moves on those that have reached it."""
    room = np.empty(_SWEPT_ROWS, np.uint8)
    for start in range(0, len(leaves), _SWEPT_ROWS):
        tile = leaves[start : start + _SWEPT_ROWS]
        nodes = room[: len(tile)]
        nodes[:] = 0
        for split in range(len(tests)):
            stride, low, high = tests[split, 1], tests[split, 2], tests[split, 3]
            first = tests[split, 0] + u64(first_row + start) * stride
            own, false, true = np.uint8(split), np.uint8(children[split, 0]), np.uint8(children[split, 1])
            if stride == 1:
                for i in range(len(nodes)):
                    node, child = nodes[i], true if in_range(load_at(np.uint8, first, u64(i)), low, high) else false
                    nodes[i] = child if node == own else node
            else:
                for i in range(len(nodes)):
                    node, child = (
                        nodes[i],
                        true if _passes_packed(first, u64(i), np.int64(low), np.int64(high)) else false,
                    )
                    nodes[i] = child if node == own else node
        for i in range(len(tile)):
            tile[i] = nodes[i] - len(tests)


@subroutine
def _descend_run(tests: NDArray[np.uint64], children: NDArray[np.uint32], first_row: int, leaves: Leaves) -> None:
    """A tile of rows goes down a level at a time, so that no row waits for its own loads. Those in a leaf drop out."""
    flat, following, inner = tests.reshape(-1), children.reshape(-1), u64(len(tests))
    nodes, places = np.empty(TILE, np.uint32), np.empty(TILE, np.uint32)
    for start in range(0, len(leaves), TILE):
        tile, row = leaves[start : start + TILE], u64(first_row + start)
        count = u64(len(tile))
        for i in range(len(tile)):
            nodes[i], places[i] = 0, i
        while count:
            kept = u64(0)
            for i in range(count):
                node, place = u64(nodes[i]), u64(places[i])
                at = u64(4) * node
                passes = passes_test(flat[at], flat[at + u64(1)], flat[at + u64(2)], flat[at + u64(3)], row + place)
                node = u64(following[u64(2) * node + u64(passes)])
                nodes[kept], places[kept], tile[place] = node, place, node - inner
                kept += u64(node < inner)
            count = kept


@kernel
def gather_leaves(leaves: Leaves, rows: Words, gathered: Leaves) -> None:
    for i in range(len(rows)):
        gathered[i] = leaves[rows[i]]


@parallel_kernel
def weigh_leaves(
    part: int, parts: int, weight: Floats, leaves: Leaves, spans: Longs, scale: float, sums: Longs
) -> None:
    """Fill `sums` [threads, spans, leaves]."""
    for span in range(len(spans)):
        low, high = share(spans[span, 3], part, parts)
        weights, own, total = weight[spans[span, 1] + low :], leaves[spans[span, 2] + low :], sums[part, span]
        total[:] = 0
        for i in range(high - low):
            total[own[i]] += to_fixed(weights[i] * scale)


@parallel_kernel
def count_residuals(
    part: int,
    parts: int,
    scores: Floats,
    target: Floats,
    weight: Floats,
    leaves: Leaves,
    spans: Longs,
    prefixes: Words,
    digit: tuple[int, int, float, bool, bool],
    counts: Longs,
) -> None:
    """Fill `counts` [threads, spans, leaves, K, 2^bits]."""
    clear(counts[part].reshape(-1))
    for span in range(len(spans)):
        low, high = share(spans[span, 3], part, parts)
        _count_run(
            scores,
            spans[span, 0] + low,
            target[spans[span, 1] + low :],
            weight[spans[span, 1] + low :],
            leaves[spans[span, 2] + low : spans[span, 2] + high],
            prefixes[span],
            digit,
            counts[part, span],
        )


@subroutine
def _count_run(
    scores: Floats,
    score_start: int,
    target: Floats,
    weight: Floats,
    leaves: Leaves,
    prefixes: Words,
    digit: tuple[int, int, float, bool, bool],
    counts: Longs,
) -> None:
    shift, bits, scale, by_residual, by_target = digit
    residuals, weights = np.empty(TILE, np.float32), np.empty(TILE, np.int64)
    words = residuals.view(np.uint32)
    for k in range(len(scores)):
        for first in range(0, len(leaves), TILE):
            count = min(TILE, len(leaves) - first)
            raw, y, w, own = scores[k, score_start + first :], target[first:], weight[first:], leaves[first:]
            for i in range(count):
                residual = y[i] - raw[i]
                residuals[i] = residual if abs(residual) > 1e-37 else 0.0  # a GPU has no subnormal singles
                size = abs(residual) if by_residual else abs(y[i]) if by_target else 1.0
                weights[i] = to_fixed(w[i] * scale / (size if size > 1.0 else 1.0))
            for i in range(count):
                key = (u64(words[i]) ^ u64(0xFFFFFFFF if words[i] >> 31 else 0x80000000)) >> u64(shift)
                # Adding 0 is cheaper than a branch that goes either way.
                matches = np.int64(key >> u64(bits) == prefixes[own[i], u64(k)])
                counts[own[i], u64(k), key & u64((1 << bits) - 1)] += weights[i] * matches
