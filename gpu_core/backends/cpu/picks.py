"""Which column a level of an oblivious tree is best split on."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Flags, Floats, Ints, Longs
from gpu_core.backends.cpu.scores import choose_splits
from gpu_core.exact import exact_exp, exact_log
from gpu_core.jit import kernel
from gpu_core.randomness import random_bits, random_uniform


@kernel
def best_column(
    scores: Floats,
    table_sizes: Longs,
    most_keys: int,
    size_reg: float,
    weights: Floats,
    unsplit: float,
    features: NDArray[np.uint64],
    share: float,
    key: np.uint64,
) -> tuple[float, int]:
    """The first best of the columns that `rsm` keeps, a CTR's score being cut by (1 + keys / most keys)^-reg.

    With `weights`, columns are compared by their weighted gains over `unsplit`.
    """
    best, winner = -np.inf, 0
    for column in range(len(scores)):
        score = scores[column]
        if table_sizes[column]:
            score *= exact_exp(-size_reg * exact_log(1.0 + table_sizes[column] / most_keys))
        if len(weights):
            if weights[column] == 0.0:
                continue
            # Noise and the size penalty can make a gain negative, and a low weight must not then favour it.
            score = (score - unsplit) * weights[column] if score > unsplit else (score - unsplit) / weights[column]
        if score > best and random_uniform(key, features[column]) < share:
            best, winner = score, column
    return best, winner


@kernel
def select_split(
    terms: Floats,
    offsets: Ints,
    names: NDArray[np.uint64],
    one_hot: Flags,
    cosine: bool,
    noise: float,
    noise_key: np.uint64,
    features: NDArray[np.uint64],
    weights: Floats,
    share: float,
    share_key: np.uint64,
    level: int,
    splits: Ints,
) -> bool:
    scores, bins = choose_splits(terms, offsets, names, cosine, noise, random_bits(noise_key, level))
    numeric = 0
    while one_hot[numeric]:
        numeric += 1
    cell = offsets[numeric + 1] - 1  # a last bin sends all rows one way
    unsplit = terms[0, cell] / np.sqrt(terms[1, cell] + 1e-100) if cosine else terms[0, cell]
    no_tables, key = np.zeros(len(names), np.int64), random_bits(share_key, level)
    score, column = best_column(scores, no_tables, np.int64(0), 0.0, weights, unsplit, features, share, key)
    bin = np.int64(bins[column])
    splits[level, 0], splits[level, 1] = column, bin if score > -np.inf else -1
    splits[level, 2], splits[level, 3] = (bin, bin) if one_hot[column] else (bin + 1, 255)
    return score > -np.inf
