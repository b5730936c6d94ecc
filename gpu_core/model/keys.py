"""Exact integer keys for a tensor's tuples of categories and split bits, and an index that finds them.

A key is a number in mixed radix: `key * radix + part` for each part in turn, where a category's radix is its
cardinality + 1 and a bit's is 2. Before it could pass 2^63, the key so far is replaced by its position among the
learn rows' keys, and the next step goes on from there. Nearly every tensor needs only one step.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.features import FeatureSpace
from gpu_core.jit import kernel
from gpu_core.model.structure import FloatSplit, OneHotSplit, Tensor

KeyPart = int | FloatSplit | OneHotSplit  # An int is a categorical feature.

_MOST_POSITIONS = 2**31
_MULTIPLIER = 0x9E3779B97F4A7C15


class KeyStep(NamedTuple):
    parts: list[tuple[KeyPart, int]]  # each with its radix
    span: int  # Every key is below this.


class KeyIndex(NamedTuple):
    """`slots` holds positions in the sorted keys, and their number where there is none.

    With `shift` 0 a key is its own slot. Otherwise slots are a hash table with linear probing.
    """

    slots: NDArray[np.uint32]
    shift: int


def key_steps(tensor: Tensor, space: FeatureSpace) -> list[KeyStep]:
    parts: list[tuple[KeyPart, int]] = [
        (feature, space.categorical[feature].cardinality + 1) for feature in tensor.categories
    ]
    parts += [(split, 2) for split in tensor.float_splits]
    parts += [(split, 2) for split in tensor.one_hot_splits]
    steps = [KeyStep([], 1)]
    for part, radix in parts:
        if steps[-1].span * radix >= 2**63:
            steps.append(KeyStep([], _MOST_POSITIONS))
        steps[-1] = KeyStep([*steps[-1].parts, (part, radix)], steps[-1].span * radix)
    return steps


def index_keys(known: NDArray[np.uint64], span: int) -> KeyIndex:
    """Index distinct keys below `span`: directly, unless a hash table would be much smaller."""
    if span <= max(2**14, 8 * len(known)):
        slots = np.full(span, len(known), np.uint32)
        slots[known] = np.arange(len(known))
        return KeyIndex(slots, 0)
    bits = (3 * len(known) + 1).bit_length()
    index = KeyIndex(np.full(2**bits, len(known), np.uint32), 64 - bits)
    _insert_keys(known, *index)
    return index


@kernel
def _insert_keys(known: NDArray[np.uint64], slots: NDArray[np.uint32], shift: int) -> None:
    """Put each key's position in the first empty slot from its hash on."""
    mask = np.uint64(len(slots) - 1)
    for position in range(len(known)):
        slot = (known[position] * np.uint64(_MULTIPLIER)) >> np.uint64(shift)
        while slots[slot] != len(known):
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = position


@kernel
def locate_keys(keys: NDArray[np.uint64], known: NDArray[np.uint64], slots: NDArray[np.uint32], shift: int) -> None:
    """Replace each key by its position in `known`, or by `len(known)` if it is not there."""
    if shift == 0:
        for row in range(len(keys)):
            keys[row] = slots[keys[row]]
        return
    mask = np.uint64(len(slots) - 1)
    for row in range(len(keys)):
        slot = (keys[row] * np.uint64(_MULTIPLIER)) >> np.uint64(shift)
        while slots[slot] != len(known) and known[slots[slot]] != keys[row]:
            slot = (slot + np.uint64(1)) & mask
        keys[row] = slots[slot]
