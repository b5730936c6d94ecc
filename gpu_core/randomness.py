"""Counter-based random numbers: a draw depends on its key and counter, never on a thread, shard or earlier draw.

`backends/cuda/randomness.cuh` repeats the row functions. The mixer is SplitMix64's.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from gpu_core.jit import kernel, row_function

_GOLDEN = 0x9E3779B97F4A7C15
_FIRST = 0xBF58476D1CE4E5B9
_SECOND = 0x94D049BB133111EB
_MASK = 2**64 - 1
# `random_normal` stays below this.
LARGEST_NORMAL = 3.5


class Purpose(IntEnum):
    """What a random stream is for, which keeps the streams of one seed apart. Changing a value changes every model."""

    BORDER_SAMPLE = 1
    SHUFFLE = 2
    PERMUTATION = 3
    SEARCH_PERMUTATION = 4
    BOOTSTRAP = 5
    NOISE = 6
    FEATURE_SAMPLE = 7


def stream_key(*parts: int) -> np.uint64:
    """The key of the stream named by a seed, a purpose and whatever else tells it apart (tree, level, ...)."""
    key = 0
    for part in parts:
        key = (key + (part + 1) * _GOLDEN) & _MASK
        key = (key ^ key >> 30) * _FIRST & _MASK
        key = (key ^ key >> 27) * _SECOND & _MASK
        key ^= key >> 31
    return np.uint64(key)


@row_function
def random_bits(key: np.uint64, counter: int | np.uint64) -> np.uint64:
    z = key + (np.uint64(counter) + np.uint64(1)) * np.uint64(_GOLDEN)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(_FIRST)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(_SECOND)
    return z ^ (z >> np.uint64(31))


@row_function
def random_uniform(key: np.uint64, counter: int | np.uint64) -> float:
    """Uniform on the open interval (0, 1), in 2^31 steps."""
    return (np.float64(np.int32(random_bits(key, counter) >> np.uint64(33))) + 0.5) * 2.0**-31


@row_function
def random_normal(key: np.uint64, counter: int) -> float:
    """Nearly a standard normal: the centred sum of four 16-bit uniforms."""
    bits = random_bits(key, counter)
    pairs = (bits & np.uint64(0x0000FFFF0000FFFF)) + ((bits >> np.uint64(16)) & np.uint64(0x0000FFFF0000FFFF))
    total = np.int32((pairs + (pairs >> np.uint64(32))) & np.uint64(0xFFFFF))
    return (np.float64(total) - 131070.0) * (1.7320508075688772 / 65536.0)


@kernel
def random_words(key: np.uint64, count: int) -> NDArray[np.uint64]:
    """The first `count` draws of a stream. They are all different, so sorting by them shuffles."""
    words = np.empty(count, np.uint64)
    for counter in range(count):
        words[counter] = random_bits(key, counter)
    return words


def shuffled(count: int, seed: int) -> NDArray[np.int64]:
    """The shuffle that the learn rows get once, before anything else is done with them."""
    return np.argsort(random_words(stream_key(seed, Purpose.SHUFFLE), count))


def block_permutations(count: int, permutations: int, block: int, seed: int) -> NDArray[np.uint32]:
    """Orders of the rows, [permutations, count].

    The first is the identity. The others move whole blocks, which keeps reads local.
    """
    orders = np.empty((permutations, count), np.uint32)
    orders[0] = np.arange(count)
    block = min(block, count)
    for index in range(1, permutations):
        blocks = np.argsort(random_words(stream_key(seed, Purpose.PERMUTATION, index), -(-count // block)))
        rows = (blocks[:, None] * block + np.arange(block)).ravel()
        orders[index] = rows[rows < count]
    return orders
