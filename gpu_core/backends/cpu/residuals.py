"""Counts of residuals, from which Exact leaves find a quantile."""

import numpy as np
from numba import prange

from gpu_core.arrays import Floats, Leaves, Longs, Words
from gpu_core.backends.cpu.arrays import TILE, share, u64
from gpu_core.exact import to_fixed
from gpu_core.jit import kernel, parallel_kernel


@parallel_kernel
def count_residuals(
    scores: Floats,
    target: Floats,
    weight: Floats,
    leaves: Leaves,
    spans: Longs,
    prefixes: Words,
    digit: tuple[int, int, float, bool, bool],
    counts: Longs,
) -> None:
    """Add into zeroed `counts` [threads, spans, leaves, K, 2^bits]. Every thread takes an equal run of each span."""
    for part in prange(len(counts)):
        for span in range(len(spans)):
            low, high = share(spans[span, 3], np.int64(part), len(counts))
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


@kernel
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
