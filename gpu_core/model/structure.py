"""What a tree is made of. Features are numbered within their kind, as in the stage's `FeatureSpace`."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

CtrType = Literal["Borders", "Buckets", "FloatTargetMeanValue", "FeatureFreq", "Counter"]


@dataclass(frozen=True, order=True)
class FloatSplit:
    """True where a numeric feature is above `border`, a float32 value."""

    feature: int
    border: float


@dataclass(frozen=True, order=True)
class OneHotSplit:
    """True where a categorical feature has this code."""

    feature: int
    code: int


class Tensor(NamedTuple):
    """What a CTR groups rows by: the tuple of these categories and split bits is a row's key.

    Categories are sorted. Splits stay in the order in which their tree chose them, as CatBoost's do.
    """

    categories: tuple[int, ...]
    float_splits: tuple[FloatSplit, ...] = ()
    one_hot_splits: tuple[OneHotSplit, ...] = ()


class Ctr(NamedTuple):
    """One statistic of a key: `((good + prior) / (total + prior_weight) + shift) * scale`, every step in float32.

    | type                 | good                                  | total                    |
    |----------------------|---------------------------------------|--------------------------|
    | Borders              | rows of a class above `target_class`  | rows with the key        |
    | Buckets              | rows of class `target_class`          | rows with the key        |
    | FloatTargetMeanValue | the sum of their targets              | rows with the key        |
    | FeatureFreq          | rows with the key                     | all learn rows           |
    | Counter              | rows with the key                     | rows of the commonest key |
    """

    type: CtrType
    target_class: int
    prior: float
    prior_weight: float
    shift: float
    scale: float


@dataclass(frozen=True)
class CtrSplit:
    """True where the statistic is above `border`, a float32 value."""

    tensor: Tensor
    ctr: Ctr
    border: float


Split = FloatSplit | OneHotSplit | CtrSplit


@dataclass(frozen=True)
class Tree:
    """Splits, which may be none, and the leaves that they lead to.

    In an oblivious tree, `splits[d]` being true sets bit d of a row's leaf number. In a non-symmetric one, all rows
    start in leaf 0, and `splits[i]` moves those of leaf `divided[i]` for which it is true to the new leaf i + 1:

        divided = (0, 1, 0)            splits[0]
                                 splits[2]   splits[1]
                                  0     3     1     2
    """

    splits: tuple[Split, ...]
    leaf_values: NDArray[np.float64]  # [leaves, dimensions], with the learning rate applied
    leaf_weights: NDArray[np.float64]  # [leaves], the weight of the learn rows in each leaf
    divided: tuple[int, ...] | None = None  # None in an oblivious tree

    def by_nodes(self) -> tuple[tuple[Split, ...], tuple[int, ...]]:
        """`splits` and `divided` of the non-symmetric tree that sends every row to the same leaf."""
        if self.divided is not None:
            return self.splits, self.divided
        nodes = [(split, leaf) for depth, split in enumerate(self.splits) for leaf in range(2**depth)]
        return tuple(split for split, _ in nodes), tuple(leaf for _, leaf in nodes)
