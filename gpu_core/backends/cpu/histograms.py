"""The histogram kernels of `contracts.search`: sums of the sample's statistics for each node, column and bin."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Flags, Ints, Longs, Words
from gpu_core.backends.cpu.primitives import (
    add_pair,
    add_run,
    atomic_add,
    clear,
    copy_pair,
    deal_quads,
    i64,
    load_at,
    prefetch,
    share,
    u64,
)
from gpu_core.backends.cpu.sampling import ROW_MASK
from gpu_core.jit import parallel_kernel, row_function, subroutine

# Rows are gathered a tile at a time, then swept once for every quad of columns, whose cells fit the first-level cache.
_GATHERED_ROWS = 2048
_GATHERED_QUADS = 8
_CACHED_CELLS = 1024
_LOOKAHEAD = 24  # rows, for prefetching

# Two bins below 16 make one byte, so a quad of such columns takes two adds to *joint* cells where it would take four.
# Each column's own cells are then the sums of 16 joint ones, which pays only over many rows.
_FEWEST_JOINT_ROWS = 700
_JOINT_BINS = 16
# A quad's joint cells are [its two pairs of columns][the second's bin][the first's bin][gradient, weight].
_JOINT_PAIR = _JOINT_BINS * _JOINT_BINS * 2
_JOINT_QUAD = 2 * _JOINT_PAIR

_Four = tuple[int, int, int, int]

# The steps of `build_histograms`.
CLEAR, ADD, SUBTRACT = 1, 2, 4


@parallel_kernel
def build_histograms(
    part: int,
    parts: int,
    steps: int,
    words: Words,
    slots: Ints,
    fresh: Flags,
    offsets: Ints,
    statistics: Longs,
    members: NDArray[np.uint64],
    runs: Longs,
    from_parents: bool,
    histograms: Longs,
) -> None:
    """Fill `histograms` [nodes, cells * statistics] from `words`, the bins as uint32 [slots, rows, width / 4].

    Threads that take all the `steps` at once divide the columns. With many rows and few columns the steps are launched
    one by one, and for `ADD` the threads divide the rows. One that has only some of a node's rows sums them apart.
    """
    by_rows, width = steps == ADD, statistics.shape[1]
    dealt, kept = deal_quads(slots, fresh, words.shape[2], 0 if by_rows else part, 1 if by_rows else parts)
    tile_statistics = np.empty((_GATHERED_ROWS, width), np.int64)
    tile_words = np.empty((_GATHERED_QUADS, _GATHERED_ROWS + 16), np.uint32)  # padded, lest its rows share cache sets
    apart = np.empty(histograms.shape[1] if by_rows else 0, np.int64)
    for is_fresh in range(2):
        quads, halves = dealt[kept:] if is_fresh else dealt[:kept], from_parents and not is_fresh
        count = (len(runs) // 2 if halves else len(runs)) if len(quads) else 0
        total = 0
        for node in range(count):
            total += _size(runs, _to_build(runs, node, halves))
        low, high = share(total, part, parts) if by_rows else (0, total)
        for node in range(count):
            # A smaller sibling is built in the right child's place, since the left one's holds the parent.
            built, output = _to_build(runs, node, halves), histograms[len(runs) - count + node]
            size = _size(runs, built)
            first, end = max(low, 0), min(high, size)
            low, high = low - size, high - size
            is_shared = 0 < end - first < size
            sums = apart if is_shared else output
            for quad in quads if steps & CLEAR or is_shared else quads[:0]:
                clear(sums[offsets[4 * quad] * width : offsets[4 * quad + 4] * width])
            if steps & ADD and first < end:
                rows = runs[built], first, end
                _add_rows(words, slots, offsets, quads, statistics, members, rows, tile_statistics, tile_words, sums)
            for quad in quads:
                start, stop = offsets[4 * quad] * width, offsets[4 * quad + 4] * width
                for cell in range(start, stop if is_shared else 0):
                    atomic_add(output, cell, apart[cell])
                if steps & SUBTRACT and halves:
                    _subtract(histograms[node, start:stop], output[start:stop], built == node)


@row_function
def _to_build(runs: Longs, node: int, halves: bool) -> int:
    """The node whose rows are read: with `halves`, the smaller of this one and its sibling."""
    sibling = node + len(runs) // 2
    return sibling if halves and _size(runs, sibling) <= _size(runs, node) else node


@row_function
def _size(runs: Longs, node: int) -> int:
    size = 0
    for part in range(runs.shape[1]):
        size += runs[node, part, 1] - runs[node, part, 0]
    return size


@row_function
def _subtract(left: Longs, right: Longs, built_left: bool) -> None:
    """Turn a parent and its smaller child into both children."""
    if built_left:
        for i in range(len(left)):
            left[i], right[i] = right[i], left[i] - right[i]
    else:
        for i in range(len(left)):
            left[i] -= right[i]


@subroutine
def _add_rows(
    words: Words,
    slots: Ints,
    offsets: Ints,
    quads: Longs,
    statistics: Longs,
    members: NDArray[np.uint64],
    rows: tuple[Longs, int, int],
    tile_statistics: Longs,
    tile_words: Words,
    histogram: Longs,
) -> None:
    """Add some of a node's rows, given as its runs and a range of positions in them, to these quads' cells."""
    runs, low, high = rows
    jointly = high - low >= _FEWEST_JOINT_ROWS and statistics.shape[1] == 2
    for quad in quads:
        for column in range(4 * quad, 4 * quad + 4):
            jointly &= offsets[column + 1] - offsets[column] <= _JOINT_BINS
    joints = np.empty((len(quads) + 1) * _JOINT_QUAD if jointly else 0, np.int64)
    clear(joints)
    for run in range(len(runs)):
        start, end = runs[run, 0] + max(low, 0), min(runs[run, 0] + high, runs[run, 1])
        low, high = low - (runs[run, 1] - runs[run, 0]), high - (runs[run, 1] - runs[run, 0])
        for first in range(start, end, _GATHERED_ROWS):
            tile = members[first : min(first + _GATHERED_ROWS, end)]
            _gather_statistics(statistics, tile, tile_statistics)
            # With few bins, a row often adds to the last one's cell, and must wait. A second quad fills the wait.
            for at in range(0, len(quads) if jointly else 0, 2):
                starts = (
                    _first_word(words, slots, quads[at]),
                    _first_word(words, slots, quads[min(at + 1, len(quads) - 1)]),
                )
                _add_joints(words, starts, tile, tile_statistics, joints, u64(at * _JOINT_QUAD))
            for at in range(0, 0 if jointly else len(quads), _GATHERED_QUADS):
                _gather_words(words, slots, quads[at : at + _GATHERED_QUADS], tile, tile_words)
                _add_tile(tile_words, quads[at : at + _GATHERED_QUADS], offsets, tile_statistics, len(tile), histogram)
    for at in range(len(quads) if jointly else 0):
        _flush_joints(offsets[4 * quads[at] :], joints[at * _JOINT_QUAD :], histogram)


@row_function
def _first_word(words: Words, slots: Ints, quad: int) -> int:
    """The flat index of a quad's word in row 0."""
    _, rows, stride = words.shape
    return int(slots[quad // stride] * rows * stride + quad % stride) if stride > 1 else slots[quad] * rows


@row_function
def _gather_statistics(statistics: Longs, tile: NDArray[np.uint64], gathered: Longs) -> None:
    width, last = u64(statistics.shape[1]), u64(len(tile) - 1)
    for i in range(u64(len(tile) if width == 2 else 0)):
        prefetch(statistics, tile[min(i + u64(_LOOKAHEAD), last)] >> u64(32) << u64(1))
        copy_pair(gathered, u64(2) * i, statistics, tile[i] >> u64(32) << u64(1))
    for i in range(u64(0 if width == 2 else len(tile))):
        entry = (tile[i] >> u64(32)) * width
        for pair in range((width + u64(1)) >> u64(1)):
            s = min(u64(2) * pair, width - u64(2))
            copy_pair(gathered, i * width + s, statistics, entry + s)


@row_function
def _gather_words(words: Words, slots: Ints, quads: Longs, tile: NDArray[np.uint64], gathered: Words) -> None:
    """Gather the tile's words of these quads, reading each row of a group once."""
    stride, last, flat, first = u64(words.shape[2]), u64(len(tile) - 1), words.reshape(-1), 0
    while first < len(quads):
        start, count = u64(_first_word(words, slots, quads[first])), 1
        while first + count < len(quads) and _first_word(words, slots, quads[first + count]) == i64(start) + count:
            count += 1
        own, span = gathered[first:], u64(count - 1)
        for i in range(u64(len(tile) if count == 1 else 0)):
            own[0, i] = flat[start + (tile[i] & u64(ROW_MASK)) * stride]
        for i in range(u64(0 if count == 1 else len(tile))):
            ahead = start + (tile[min(i + u64(_LOOKAHEAD), last)] & u64(ROW_MASK)) * stride
            prefetch(flat, ahead)
            prefetch(flat, ahead + span)
            row = start + (tile[i] & u64(ROW_MASK)) * stride
            for quad in range(_GATHERED_QUADS):  # a fixed count is unrolled, not vectorised into a slow scatter
                if quad < count:
                    own[quad, i] = flat[row + u64(quad)]
        first += count


@row_function
def _add_tile(words: Words, quads: Longs, offsets: Ints, statistics: Longs, count: int, histogram: Longs) -> None:
    at = 0
    while at < len(quads):
        cells, other_cells = offsets[4 * quads[at] :], offsets[4 * quads[min(at + 1, len(quads) - 1)] :]
        if statistics.shape[1] > 2:
            _add_vectors(words[at], statistics, count, cells, histogram)
        elif at + 1 < len(quads) and cells[4] - cells[0] + other_cells[4] - other_cells[0] <= _CACHED_CELLS:
            _add_pairs_twice(words[at], words[at + 1], statistics, count, cells, other_cells, histogram)
            at += 1
        else:
            _add_pairs(words[at], statistics, count, cells, histogram)
        at += 1


@row_function
def _add_pairs(quad: Words, statistics: Longs, count: int, cells: Ints, histogram: Longs) -> None:
    """One output: a gradient and its weight go into a cell with a single add."""
    flat, starts = statistics.reshape(-1), _starts(cells, i64(2))
    for i in range(u64(count)):
        _add_four(_bins(quad, i), starts, flat[u64(2) * i], flat[u64(2) * i + u64(1)], histogram)


@row_function
def _add_pairs_twice(
    quad: Words, other: Words, statistics: Longs, count: int, cells: Ints, other_cells: Ints, histogram: Longs
) -> None:
    flat, starts, other_starts = statistics.reshape(-1), _starts(cells, i64(2)), _starts(other_cells, i64(2))
    for i in range(u64(count)):
        gradient, weight = flat[u64(2) * i], flat[u64(2) * i + u64(1)]
        _add_four(_bins(quad, i), starts, gradient, weight, histogram)
        _add_four(_bins(other, i), other_starts, gradient, weight, histogram)


@row_function
def _starts(cells: Ints, width: int) -> _Four:
    return u64(width * cells[0]), u64(width * cells[1]), u64(width * cells[2]), u64(width * cells[3])


@row_function
def _bins(quad: Words, row: int) -> _Four:
    first, at = u64(quad.ctypes.data), u64(4) * row
    a, b = load_at(np.uint8, first, at), load_at(np.uint8, first, at + u64(1))
    return u64(a), u64(b), u64(load_at(np.uint8, first, at + u64(2))), u64(load_at(np.uint8, first, at + u64(3)))


@row_function
def _add_four(bins: _Four, starts: _Four, gradient: int, weight: int, histogram: Longs) -> None:
    add_pair(histogram, starts[0], u64(2) * bins[0], gradient, weight)
    add_pair(histogram, starts[1], u64(2) * bins[1], gradient, weight)
    add_pair(histogram, starts[2], u64(2) * bins[2], gradient, weight)
    add_pair(histogram, starts[3], u64(2) * bins[3], gradient, weight)


@row_function
def _add_vectors(quad: Words, statistics: Longs, count: int, cells: Ints, histogram: Longs) -> None:
    """Several outputs: their statistics go into a cell four at a time, and then two and one."""
    width, starts = u64(statistics.shape[1]), _starts(cells, statistics.shape[1])
    for i in range(u64(count)):
        a, b, c, d = _bins(quad, i)
        at = starts[0] + a * width, starts[1] + b * width, starts[2] + c * width, starts[3] + d * width
        s = u64(0)
        while s + u64(4) <= width:
            add_run(histogram, at, s, statistics, i * width + s, 4)
            s += u64(4)
        if width & u64(2):
            add_run(histogram, at, s, statistics, i * width + s, 2)
            s += u64(2)
        if width & u64(1):
            add_run(histogram, at, s, statistics, i * width + s, 1)


@row_function
def _add_joints(
    words: Words, starts: tuple[int, int], tile: NDArray[np.uint64], statistics: Longs, joints: Longs, at: int
) -> None:
    """Add a tile's rows to the joint cells of two quads."""
    flat, stride, last = statistics.reshape(-1), u64(words.shape[2]), u64(len(tile) - 1)
    first, second = words.reshape(-1)[starts[0] :], words.reshape(-1)[starts[1] :]
    for i in range(u64(len(tile))):
        ahead = (tile[min(i + u64(_LOOKAHEAD), last)] & u64(ROW_MASK)) * stride
        prefetch(first, ahead)
        prefetch(second, ahead)
        row, gradient, weight = (tile[i] & u64(ROW_MASK)) * stride, flat[u64(2) * i], flat[u64(2) * i + u64(1)]
        _add_word(u64(first[row]), gradient, weight, at, joints)
        _add_word(u64(second[row]), gradient, weight, at + u64(_JOINT_QUAD), joints)


@row_function
def _add_word(word: int, gradient: int, weight: int, start: int, joints: Longs) -> None:
    both = word | word >> u64(4)
    add_pair(joints, start, u64(2) * (both & u64(0xFF)), gradient, weight)
    add_pair(joints, start + u64(_JOINT_PAIR), u64(2) * (both >> u64(16) & u64(0xFF)), gradient, weight)


@row_function
def _flush_joints(offsets: Ints, joints: Longs, histogram: Longs) -> None:
    """Add one quad's joint cells to `histogram`."""
    for pair in range(2):
        first, second, end = offsets[2 * pair], offsets[2 * pair + 1], offsets[2 * pair + 2]
        for high in range(end - second):
            cells, gradient, weight = joints[pair * _JOINT_PAIR + high * 2 * _JOINT_BINS :], 0, 0
            for low in range(u64(second - first)):
                at = u64(2) * low
                add_pair(histogram, u64(2 * first), at, cells[at], cells[at + u64(1)])
                gradient, weight = gradient + cells[at], weight + cells[at + u64(1)]
            add_pair(histogram, u64(2 * second), u64(2 * high), gradient, weight)


@parallel_kernel
def keep_histograms(part: int, parts: int, built: Longs, parents: Longs, kept: Longs, first: int) -> None:
    """`built` and `kept` are [nodes, sums], and each thread takes a share of the sums."""
    low, high = share(kept.shape[1], part, parts)
    for node in range(len(built)):
        source, own = built[node, low:high], kept[first + node, low:high]
        for i in range(0 if source.ctypes.data == own.ctypes.data else len(own)):
            own[i] = source[i]
        if parents[node] >= 0:
            parent = kept[parents[node], low:high]
            for i in range(len(own)):
                parent[i] -= own[i]
