"""The histogram kernels of `contracts.search`: sums of the sample's statistics for each node, column and bin."""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from gpu_core.arrays import Bytes, Ints, Longs, Words
from gpu_core.backends.cpu.primitives import add_pair, prefetch, share, u64
from gpu_core.backends.cpu.sampling import ROW_MASK
from gpu_core.jit import kernel, parallel_kernel, row_function

# Rows are gathered a tile at a time, then swept once for every four columns, whose cells fit the first-level cache.
_GATHERED_ROWS = 2048
_CACHED_CELLS = 1024
_LOOKAHEAD = 24  # rows, for prefetching

# Columns with few bins are summed two at a time, in joint cells: see `_new_joints`.
_FEWEST_JOINT_ROWS = 700
_JOINT_BINS = 16
# A pack's joint cells are [its two pairs of columns][the second's bin][the first's bin][gradient, weight].
_JOINT_PAIR = _JOINT_BINS * _JOINT_BINS * 2
_JOINT_PACK = 2 * _JOINT_PAIR


@parallel_kernel
def build_histograms(
    words: Words,
    slots: Ints,
    offsets: Ints,
    statistics: Longs,
    members: NDArray[np.uint64],
    runs: Longs,
    from_parents: bool,
    histograms: Longs,
) -> None:
    """Fill `histograms` [nodes, cells * statistics] from `words`, the bins as uint32 [slots, rows, width / 4].

    The rows of the nodes to build are laid end to end and cut evenly among the threads. A thread that starts in the
    middle of a node sums its part apart, and that is added afterwards.
    """
    parts = runs.shape[1]
    built, starts = _nodes_to_build(runs, from_parents)
    # A smaller sibling is built in the right child's place, since the left one's holds the parent.
    outputs = histograms[len(runs) - len(built) :]
    spills = np.empty((parts, histograms.shape[1]), np.int64)
    spilled = np.empty(parts, np.int64)
    for part in prange(parts):
        low, high = share(starts[-1], np.int64(part), parts)
        high += part == parts - 1  # takes in empty nodes at the very end
        spilled[part] = _build_share(
            words, slots, offsets, statistics, members, runs, built, starts, low, high, outputs, spills[part]
        )
    for part in prange(parts):
        low, high = share(histograms.shape[1], np.int64(part), parts)
        _finish_cells(histograms, built, spills, spilled, from_parents, low, high)


@kernel
def _nodes_to_build(runs: Longs, from_parents: bool) -> tuple[Longs, Longs]:
    """The nodes whose rows must be read, and the running total of their sizes."""
    count = len(runs) // 2 if from_parents else len(runs)
    built, starts = np.empty(count, np.int64), np.zeros(count + 1, np.int64)
    for node in range(count):
        right_is_smaller = from_parents and _size(runs, node + count) <= _size(runs, node)
        built[node] = node + count if right_is_smaller else node
        starts[node + 1] = starts[node] + _size(runs, built[node])
    return built, starts


@row_function
def _size(runs: Longs, node: int) -> int:
    size = 0
    for part in range(runs.shape[1]):
        size += runs[node, part, 1] - runs[node, part, 0]
    return size


@kernel
def _build_share(
    words: Words,
    slots: Ints,
    offsets: Ints,
    statistics: Longs,
    members: NDArray[np.uint64],
    runs: Longs,
    built: Longs,
    starts: Longs,
    low: int,
    high: int,
    outputs: Longs,
    spill: Longs,
) -> int:
    """Sum positions [low, high) of the rows to read. Returns which output `spill` belongs to, or -1."""
    tile_statistics = np.empty((_GATHERED_ROWS, statistics.shape[1]), np.int64)
    tile_words = np.empty((8, _GATHERED_ROWS + 16), np.uint32)  # padded, lest its rows share cache sets
    joints = _new_joints(words, offsets, statistics.shape[1])
    spilled = -1
    for index in range(len(built)):
        position = starts[index]
        if position >= high or (position < low and starts[index + 1] <= low):
            continue
        spilled = index if position < low else spilled
        histogram = spill if position < low else outputs[index]
        histogram[:] = 0
        jointly = len(joints) > 0 and min(high, starts[index + 1]) - max(low, position) >= _FEWEST_JOINT_ROWS
        for part in range(runs.shape[1]):
            start, end = runs[built[index], part, 0], runs[built[index], part, 1]
            stop = min(end, start + high - position)
            for first in range(max(start, start + low - position), stop, _GATHERED_ROWS):
                tile = members[first : min(first + _GATHERED_ROWS, stop)]
                _gather_statistics(statistics, tile, tile_statistics)
                if jointly:
                    _add_joints(words, slots, tile, tile_statistics, joints)
                else:
                    _add_tile(words, slots, offsets, tile, tile_statistics, tile_words, histogram)
            position += end - start
        if jointly:
            _flush_joints(offsets, joints, histogram)
    return spilled


@kernel
def _add_tile(
    words: Words,
    slots: Ints,
    offsets: Ints,
    tile: NDArray[np.uint64],
    tile_statistics: Longs,
    tile_words: Words,
    histogram: Longs,
) -> None:
    count, quads = len(tile), words.shape[2]
    at_once = len(tile_words) // quads
    for first_group in range(0, len(slots), at_once):
        groups = min(at_once, len(slots) - first_group)
        for group in range(groups):
            _gather_words(words[slots[first_group + group]], tile, tile_words[group * quads :])
        quad = 0
        while quad < groups * quads:
            cells = offsets[(first_group * quads + quad) * 4 :]
            if tile_statistics.shape[1] > 2:
                _add_vectors(tile_words[quad], tile_statistics, count, cells, histogram)
            elif quad + 1 < groups * quads and cells[8] - cells[0] <= _CACHED_CELLS:
                _add_pairs_twice(tile_words[quad], tile_words[quad + 1], tile_statistics, count, cells, histogram)
                quad += 1
            else:
                _add_pairs(tile_words[quad], tile_statistics, count, cells, histogram)
            quad += 1


@kernel
def _gather_statistics(statistics: Longs, tile: NDArray[np.uint64], out: Longs) -> None:
    width, last = statistics.shape[1], len(tile) - 1
    if width == 2:
        for i in range(len(tile)):
            prefetch(statistics, (tile[u64(min(i + _LOOKAHEAD, last))] >> u64(32)) * u64(2))
            entry = tile[i] >> u64(32)
            out[i, 0], out[i, 1] = statistics[entry, 0], statistics[entry, 1]
    else:
        for i in range(len(tile)):
            for s in range(width):
                out[i, s] = statistics[tile[i] >> u64(32), s]


@row_function
def _gather_words(group: Words, tile: NDArray[np.uint64], out: Words) -> None:
    quads, last = group.shape[1], len(tile) - 1
    if quads == 1:
        for i in range(len(tile)):
            out[0, i] = group[tile[i] & u64(ROW_MASK), 0]
    else:
        for i in range(len(tile)):
            ahead = (tile[u64(min(i + _LOOKAHEAD, last))] & u64(ROW_MASK)) * u64(quads)
            prefetch(group, ahead)
            prefetch(group, ahead + u64(quads - 1))
            row = tile[i] & u64(ROW_MASK)
            for quad in range(8):  # a fixed count is unrolled, not vectorised into a slow scatter
                if quad < quads:
                    out[quad, i] = group[row, quad]


@row_function
def _add_pairs(quad: Words, statistics: Longs, count: int, cells: Ints, histogram: Longs) -> None:
    """One output: a gradient and its weight go into a cell with a single add."""
    bins, flat, starts = quad.view(np.uint8), statistics.reshape(-1), _starts(cells, 0)
    for i in range(u64(count)):
        _add_four(bins, i, starts, flat[u64(2) * i], flat[u64(2) * i + u64(1)], histogram)


@row_function
def _add_pairs_twice(quad: Words, other: Words, statistics: Longs, count: int, cells: Ints, histogram: Longs) -> None:
    """With few bins, a row often adds to the last one's cell, and must wait. Eight columns fill the wait."""
    bins, other_bins, flat = quad.view(np.uint8), other.view(np.uint8), statistics.reshape(-1)
    starts, other_starts = _starts(cells, 0), _starts(cells, 4)
    for i in range(u64(count)):
        gradient, weight = flat[u64(2) * i], flat[u64(2) * i + u64(1)]
        _add_four(bins, i, starts, gradient, weight, histogram)
        _add_four(other_bins, i, other_starts, gradient, weight, histogram)


@row_function
def _starts(cells: Ints, first: int) -> tuple[int, int, int, int]:
    return u64(2 * cells[first]), u64(2 * cells[first + 1]), u64(2 * cells[first + 2]), u64(2 * cells[first + 3])


@row_function
def _add_four(
    bins: Bytes, row: int, starts: tuple[int, int, int, int], gradient: int, weight: int, histogram: Longs
) -> None:
    at = u64(4) * row
    a, b, c, d = bins[at], bins[at + u64(1)], bins[at + u64(2)], bins[at + u64(3)]
    add_pair(histogram, starts[0], u64(2) * a, gradient, weight)
    add_pair(histogram, starts[1], u64(2) * b, gradient, weight)
    add_pair(histogram, starts[2], u64(2) * c, gradient, weight)
    add_pair(histogram, starts[3], u64(2) * d, gradient, weight)


@row_function
def _add_vectors(quad: Words, statistics: Longs, count: int, cells: Ints, histogram: Longs) -> None:
    bins, width = quad.view(np.uint8), statistics.shape[1]
    for lane in range(4):
        for i in range(count):
            cell = u64((cells[lane] + bins[4 * i + lane]) * width)
            for s in range(u64(width >> 1)):
                even = u64(2) * s
                add_pair(histogram, cell, even, statistics[i, even], statistics[i, even + u64(1)])
            if width & 1:
                histogram[cell + u64(width - 1)] += statistics[i, u64(width - 1)]


@kernel
def _finish_cells(
    histograms: Longs, built: Longs, spills: Longs, spilled: Longs, from_parents: bool, low: int, high: int
) -> None:
    """Within cells [low, high), add the spilled sums, then turn each parent and smaller child into both children."""
    first_output = len(histograms) - len(built)
    for part in range(len(spilled)):
        if spilled[part] >= 0:
            output, spill = histograms[first_output + spilled[part], low:high], spills[part, low:high]
            for i in range(len(output)):
                output[i] += spill[i]
    for node in range(len(built) if from_parents else 0):
        left, right = histograms[node, low:high], histograms[first_output + node, low:high]
        if built[node] == node:
            for i in range(len(left)):
                left[i], right[i] = right[i], left[i] - right[i]
        else:
            for i in range(len(left)):
                left[i] -= right[i]


@kernel
def _new_joints(words: Words, offsets: Ints, statistics: int) -> Longs:
    """Zeroed joint cells for these packs and a spare one, or none if the columns do not suit them.

    They suit packs whose four columns have 16 bins at most, as CTRs do by default. Two such bins make one byte, so a
    row takes two adds to joint cells where it would take four. Each column's own cells are then the sums of 16 joint
    ones, which pays only over many rows.
    """
    fits = words.shape[2] == 1 and statistics == 2
    for column in range(len(offsets) - 1):
        fits &= offsets[column + 1] - offsets[column] <= _JOINT_BINS
    return np.zeros((len(offsets) // 4 + 1) * _JOINT_PACK if fits else 0, np.int64)


@kernel
def _add_joints(words: Words, slots: Ints, tile: NDArray[np.uint64], statistics: Longs, joints: Longs) -> None:
    """Add a tile and its `statistics`. A row often waits for the last one's cell, so two packs go at once."""
    flat, last = statistics.reshape(-1), u64(len(tile) - 1)
    for pack in range(0, len(slots), 2):
        first, second = words[slots[pack]].reshape(-1), words[slots[min(pack + 1, len(slots) - 1)]].reshape(-1)
        start = u64(pack * _JOINT_PACK)
        for i in range(u64(len(tile))):
            ahead = tile[min(i + u64(_LOOKAHEAD), last)] & u64(ROW_MASK)
            prefetch(first, ahead)
            prefetch(second, ahead)
            row, gradient, weight = tile[i] & u64(ROW_MASK), flat[u64(2) * i], flat[u64(2) * i + u64(1)]
            _add_word(u64(first[row]), gradient, weight, start, joints)
            _add_word(u64(second[row]), gradient, weight, start + u64(_JOINT_PACK), joints)


@row_function
def _add_word(word: int, gradient: int, weight: int, start: int, joints: Longs) -> None:
    both = word | word >> u64(4)
    add_pair(joints, start, u64(2) * (both & u64(0xFF)), gradient, weight)
    add_pair(joints, start + u64(_JOINT_PAIR), u64(2) * (both >> u64(16) & u64(0xFF)), gradient, weight)


@kernel
def _flush_joints(offsets: Ints, joints: Longs, histogram: Longs) -> None:
    """Add the joint cells to `histogram`, and zero them."""
    for pair in range(len(offsets) // 2):
        first, second, end = offsets[2 * pair], offsets[2 * pair + 1], offsets[2 * pair + 2]
        for high in range(end - second):
            cells, gradient, weight = joints[pair * _JOINT_PAIR + high * 2 * _JOINT_BINS :], 0, 0
            for low in range(u64(second - first)):
                at = u64(2) * low
                add_pair(histogram, u64(2 * first), at, cells[at], cells[at + u64(1)])
                gradient, weight = gradient + cells[at], weight + cells[at + u64(1)]
            add_pair(histogram, u64(2 * second), u64(2 * high), gradient, weight)
    joints[:] = 0


@parallel_kernel
def keep_histograms(built: Longs, parents: Longs, kept: Longs, first: int, parts: int) -> None:
    """`built` and `kept` are [nodes, sums], and each thread takes a share of the sums."""
    for part in prange(parts):
        low, high = share(kept.shape[1], np.int64(part), parts)
        _keep_share(built, parents, kept, first, low, high)


@kernel
def _keep_share(built: Longs, parents: Longs, kept: Longs, first: int, low: int, high: int) -> None:
    for node in range(len(built)):
        source, own = built[node, low:high], kept[first + node, low:high]
        for i in range(0 if source.ctypes.data == own.ctypes.data else len(own)):
            own[i] = source[i]
        if parents[node] >= 0:
            parent = kept[parents[node], low:high]
            for i in range(len(own)):
                parent[i] -= own[i]
