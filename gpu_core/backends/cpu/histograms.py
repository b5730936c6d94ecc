"""Sums of the sample's statistics for each node, column and bin."""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from gpu_core.arrays import Bytes, Ints, Longs, Words
from gpu_core.backends.cpu.arrays import share, u64
from gpu_core.backends.cpu.intrinsics import add_pair, prefetch
from gpu_core.backends.cpu.joint_cells import FEWEST_ROWS, add_joints, flush_joints, new_joints
from gpu_core.backends.cpu.sample import ROW_MASK
from gpu_core.jit import kernel, parallel_kernel, row_function

# Rows are gathered a tile at a time, then swept once for every four columns, whose cells fit the first-level cache.
_TILE = 2048
_CACHED_CELLS = 1024
_LOOKAHEAD = 24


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
    tile_statistics = np.empty((_TILE, statistics.shape[1]), np.int64)
    tile_words = np.empty((8, _TILE + 16), np.uint32)  # padded, lest its rows share cache sets
    joints = new_joints(words, offsets, statistics.shape[1])
    spilled = -1
    for index in range(len(built)):
        position = starts[index]
        if position >= high or (position < low and starts[index + 1] <= low):
            continue
        spilled = index if position < low else spilled
        histogram = spill if position < low else outputs[index]
        histogram[:] = 0
        jointly = len(joints) > 0 and min(high, starts[index + 1]) - max(low, position) >= FEWEST_ROWS
        for part in range(runs.shape[1]):
            start, end = runs[built[index], part, 0], runs[built[index], part, 1]
            stop = min(end, start + high - position)
            for first in range(max(start, start + low - position), stop, _TILE):
                tile = members[first : min(first + _TILE, stop)]
                _gather_statistics(statistics, tile, tile_statistics)
                if jointly:
                    add_joints(words, slots, tile, tile_statistics, joints)
                else:
                    _add_tile(words, slots, offsets, tile, tile_statistics, tile_words, histogram)
            position += end - start
        if jointly:
            flush_joints(offsets, joints, histogram)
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
