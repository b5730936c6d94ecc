"""Which combinations a tree may try next."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_core.model.structure import CtrSplit, FloatSplit, OneHotSplit, Split, Tensor
from gpu_core.randomness import stream_key


def complexity(tensor: Tensor) -> int:
    """Its categories, and one more if it has any splits."""
    return len(tensor.categories) + bool(tensor.float_splits or tensor.one_hot_splits)


def with_category(base: Tensor, feature: int) -> Tensor:
    return Tensor(tuple(sorted((*base.categories, feature))), base.float_splits, base.one_hot_splits)


def bases(splits: Sequence[Split], limit: int) -> list[Tensor]:
    """The tensor of each CTR split so far, oldest first, and then one of all the other splits together."""
    tensors = [split.tensor for split in splits if isinstance(split, CtrSplit)]
    floats = dict.fromkeys(split for split in splits if isinstance(split, FloatSplit))
    one_hots = dict.fromkeys(split for split in splits if isinstance(split, OneHotSplit))
    tensors.append(Tensor((), tuple(floats), tuple(one_hots)))
    return [tensor for tensor in dict.fromkeys(tensors) if 0 < complexity(tensor) < limit]


def extensions(base: Tensor, features: Sequence[int], earlier: Sequence[Tensor]) -> list[int]:
    """The features that the base is tried with. A combination that an earlier base also reaches is left to that one."""
    own, taken = set(base.categories), set()
    for other in earlier:
        missing = set(other.categories) - own
        if other[1:] == base[1:] and len(other.categories) == len(own) and len(missing) == 1:
            taken |= missing
    return [feature for feature in features if feature not in own and feature not in taken]


def names_of(base: Tensor, features: Sequence[int]) -> NDArray[np.uint64]:
    """Identifies the base's extensions to the random numbers. A name need be unique only within one level of a tree."""
    key = stream_key(len(base.float_splits), len(base.one_hot_splits), *base.categories)
    # The gaps are for the numbers of a tensor's columns.
    return key ^ (np.array(features, np.uint64) << np.uint64(32))
