"""Histograms of packs whose four columns have 16 bins at most, as CTRs do by default.

Two such bins make one byte, so a row takes two adds to joint cells where it would take four. Each column's own cells
are then the sums of 16 joint ones, which pays only over many rows.
"""

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Ints, Longs, Words
from gpu_core.backends.cpu.arrays import u64
from gpu_core.backends.cpu.intrinsics import add_pair, prefetch
from gpu_core.backends.cpu.sample import ROW_MASK
from gpu_core.jit import kernel, row_function

FEWEST_ROWS = 700
_BINS = 16
_LOOKAHEAD = 24
# A pack's joint cells are [its two pairs of columns][the second's bin][the first's bin][gradient, weight].
_PAIR = _BINS * _BINS * 2
_PACK = 2 * _PAIR


@kernel
def new_joints(words: Words, offsets: Ints, statistics: int) -> Longs:
    """Zeroed cells for these packs and a spare one, or none if the columns are of another kind."""
    fits = words.shape[2] == 1 and statistics == 2
    for column in range(len(offsets) - 1):
        fits &= offsets[column + 1] - offsets[column] <= _BINS
    return np.zeros((len(offsets) // 4 + 1) * _PACK if fits else 0, np.int64)


@kernel
def add_joints(words: Words, slots: Ints, tile: NDArray[np.uint64], statistics: Longs, joints: Longs) -> None:
    """`statistics` are the tile's own. A row often waits for the last one's cell, so two packs go at once."""
    flat, last = statistics.reshape(-1), u64(len(tile) - 1)
    for pack in range(0, len(slots), 2):
        first, second = words[slots[pack]].reshape(-1), words[slots[min(pack + 1, len(slots) - 1)]].reshape(-1)
        start = u64(pack * _PACK)
        for i in range(u64(len(tile))):
            ahead = tile[min(i + u64(_LOOKAHEAD), last)] & u64(ROW_MASK)
            prefetch(first, ahead)
            prefetch(second, ahead)
            row, gradient, weight = tile[i] & u64(ROW_MASK), flat[u64(2) * i], flat[u64(2) * i + u64(1)]
            _add_word(u64(first[row]), gradient, weight, start, joints)
            _add_word(u64(second[row]), gradient, weight, start + u64(_PACK), joints)


@row_function
def _add_word(word: int, gradient: int, weight: int, start: int, joints: Longs) -> None:
    both = word | word >> u64(4)
    add_pair(joints, start, u64(2) * (both & u64(0xFF)), gradient, weight)
    add_pair(joints, start + u64(_PAIR), u64(2) * (both >> u64(16) & u64(0xFF)), gradient, weight)


@kernel
def flush_joints(offsets: Ints, joints: Longs, histogram: Longs) -> None:
    """Add them to `histogram`, and zero them."""
    for pair in range(len(offsets) // 2):
        first, second, end = offsets[2 * pair], offsets[2 * pair + 1], offsets[2 * pair + 2]
        for high in range(end - second):
            cells, gradient, weight = joints[pair * _PAIR + high * 2 * _BINS :], 0, 0
            for low in range(u64(second - first)):
                at = u64(2) * low
                add_pair(histogram, u64(2 * first), at, cells[at], cells[at + u64(1)])
                gradient, weight = gradient + cells[at], weight + cells[at + u64(1)]
            add_pair(histogram, u64(2 * second), u64(2 * high), gradient, weight)
    joints[:] = 0
