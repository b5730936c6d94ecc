"""Which column each node of a non-symmetric tree is best split on."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.exact import exact_exp, exact_log
from gpu_core.jit import kernel
from gpu_core.randomness import random_bits, random_uniform

Floats = NDArray[np.float64]
Longs = NDArray[np.int64]

# A gain below this share of the unsplit node's score is rounding. CatBoost's bar is absolute, and stops small targets.
_LEAST_GAIN = 1e-9


@kernel
def size_penalties(table_sizes: Longs, most_keys: int, size_reg: float) -> Floats:
    """What each column's score is multiplied by: for a CTR, (1 + keys / most keys)^-reg."""
    penalties = np.ones(len(table_sizes))
    for column in range(len(table_sizes)):
        if table_sizes[column]:
            penalties[column] = exact_exp(-size_reg * exact_log(1.0 + table_sizes[column] / most_keys))
    return penalties


@kernel
def best_gains(
    winners: Floats,
    depths: Longs,
    penalties: Floats,
    weights: Floats,
    features: NDArray[np.uint64],
    share: float,
    key: np.uint64,
) -> tuple[Floats, Longs, Longs]:
    """Each node's gain, column and bin, from the back end's `winners` [nodes, columns, 3]. A gain of 0 is no split.

    The first best of the columns that `rsm` keeps at the node's depth wins, its gain counting `weights` times.
    """
    gains, columns, bins = np.zeros(len(depths)), np.zeros(len(depths), np.int64), np.zeros(len(depths), np.int64)
    for node in range(len(depths)):
        level_key = random_bits(key, depths[node])
        for column in range(len(features)):
            unsplit = winners[node, column, 2]
            gain = winners[node, column, 0] * penalties[column] - unsplit
            better = gain > _LEAST_GAIN * unsplit and gain * weights[column] > gains[node]
            if better and random_uniform(level_key, features[column]) < share:
                gains[node], columns[node], bins[node] = gain * weights[column], column, winners[node, column, 1]
    return gains, columns, bins
