"""Exact leaves: each leaf's weighted quantile of the residuals, to float32's precision.

The quantile's key is found a digit at a time, from counts that shards add up, so no row is sorted or moved.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.fixed_point import scale_for
from gpu_core.backends.interface import Digit
from gpu_core.backends.loss_kinds import LossKind
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shard import Shard
from gpu_core.boosting.shards import Shards
from gpu_core.objectives.quantiles import REACHED
from gpu_core.trees.digits import _next_digit

_KEY_BITS = 32
_SIGN = np.uint32(1 << 31)
# Digits get shorter, and passes more, to keep the counts of one pass below this many.
_MOST_COUNTS = 1 << 19


def exact_leaves(data: Dataset, shards: Shards, leaf_count: int, pool: Callable[[Any], Any]) -> NDArray[np.float64]:
    """Values [score sets, leaves, K] for the leaves that the shards have marked."""
    alphas, deltas = data.row_loss.parameters.T
    shape = (len(data.l2), leaf_count, data.dimensions)
    prefixes, below, wanted = np.zeros(shape, np.uint32), np.zeros(shape, np.int64), np.zeros(shape)
    bits = next((bits for bits in (8, 4) if prefixes.size << bits <= _MOST_COUNTS), 2)
    relative, reweighted = (
        data.loss.kind == LossKind.RELATIVE_ERROR,
        data.options.leaf_estimation_method == "Reweighted",
    )
    # Dividing by a huge target must leave the weights some bits.
    least_divisor = max(1.0, float(np.abs(data.start.targets).min())) if reweighted else 1.0
    scale = scale_for(data.largest_weight / least_divisor, data.term_limit)
    for shift in reversed(range(0, _KEY_BITS, bits)):
        digit = Digit(shift, bits, scale, by_residual=relative and not reweighted, by_target=reweighted)
        counts = pool(shards.reduce(Shard.count_residuals, prefixes, digit))
        first = shift + bits == _KEY_BITS
        equal = _next_digit(
            counts.reshape(-1, 1 << bits), alphas * REACHED, first, wanted.ravel(), below.ravel(), prefixes.ravel()
        )
    keys = np.where(wanted > 0, prefixes, _SIGN)
    quantiles = np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float32).astype(np.float64)
    offsets = np.where(below + alphas * equal.reshape(shape) >= wanted, -deltas, deltas)
    return np.where(wanted > 0, quantiles + offsets, 0.0)
