"""The orders in which target statistics meet the learn rows."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.randomness import Purpose, random_words, stream_key


def shuffled(count: int, seed: int) -> NDArray[np.int64]:
    """The shuffle that the learn rows get once, before anything else is done with them."""
    return np.argsort(random_words(stream_key(seed, Purpose.SHUFFLE), count))


def block_permutations(count: int, permutations: int, block: int, seed: int) -> NDArray[np.uint32]:
    """[permutations, count]. The first is the identity; the others move whole blocks, which keeps reads local."""
    orders = np.empty((permutations, count), np.uint32)
    orders[0] = np.arange(count)
    block = min(block, count)
    for index in range(1, permutations):
        blocks = np.argsort(random_words(stream_key(seed, Purpose.PERMUTATION, index), -(-count // block)))
        rows = (blocks[:, None] * block + np.arange(block)).ravel()
        orders[index] = rows[rows < count]
    return orders
