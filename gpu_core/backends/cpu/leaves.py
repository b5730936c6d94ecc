"""Each row's leaf, the leaves' weights, and adding their values to the scores.

In the kernels that take `spans`, every thread takes an equal run of each span.
"""

import numpy as np
from numba import prange

from gpu_core.arrays import Bytes, Floats, Leaves, Longs, Words
from gpu_core.backends.cpu.arrays import share, u64
from gpu_core.exact import to_fixed
from gpu_core.jit import kernel, parallel_kernel, row_function


@kernel
def mark_split(bins: Bytes, lane: int, low: int, high: int, level: int, leaves: Leaves) -> None:
    """On one thread: at 16 rows an instruction, it is over before a second would have started."""
    flat, width = bins.reshape(-1), bins.shape[1]
    if width == 1:
        for i in range(len(leaves)):
            leaves[i] = _marked(leaves[i], flat[i], low, high, level)
    else:
        words, shift, quads = flat.view(np.uint32)[lane // 4 :], np.uint32(8 * (lane % 4)), u64(width // 4)
        for i in range(u64(len(leaves))):
            leaves[i] = _marked(leaves[i], np.uint8(words[i * quads] >> shift), low, high, level)


@row_function
def _marked(leaf: np.uint16, value: np.uint8, low: int, high: int, level: int) -> np.uint16:
    # The casts keep the vector's lanes narrow; Numba would widen each to 64 bits.
    keep, bit = np.uint16(0 if level == 0 else 0xFFFF), np.uint16(1 << level)
    passes = np.uint16(np.uint8(value - np.uint8(low)) <= np.uint8(high - low))
    return np.uint16(leaf & keep) | np.uint16(bit * passes)


@kernel
def gather_leaves(leaves: Leaves, rows: Words, gathered: Leaves) -> None:
    for i in range(len(rows)):
        gathered[i] = leaves[rows[i]]


@parallel_kernel
def weigh_leaves(weight: Floats, leaves: Leaves, spans: Longs, scale: float, sums: Longs) -> None:
    """Add into zeroed `sums` [threads, spans, leaves]."""
    for part in prange(len(sums)):
        for span in range(len(spans)):
            low, high = share(spans[span, 3], np.int64(part), len(sums))
            _weigh_run(
                weight[spans[span, 1] + low :], leaves[spans[span, 2] + low :], high - low, scale, sums[part, span]
            )


@kernel
def _weigh_run(weight: Floats, leaves: Leaves, count: int, scale: float, sums: Longs) -> None:
    for i in range(count):
        sums[leaves[i]] += to_fixed(weight[i] * scale)


@parallel_kernel
def add_leaves(scores: Floats, leaves: Leaves, spans: Longs, values: Floats, parts: int) -> None:
    for part in prange(parts):
        for span in range(len(spans)):
            low, high = share(spans[span, 4], np.int64(part), parts)
            _add_run(scores, spans[span, 0] + low, leaves[spans[span, 2] + low : spans[span, 2] + high], values[span])


@kernel
def _add_run(scores: Floats, score_start: int, leaves: Leaves, values: Floats) -> None:
    for k in range(len(scores)):
        run = scores[k, score_start:]
        for i in range(len(leaves)):
            run[i] += values[leaves[i], k]
