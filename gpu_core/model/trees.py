"""Trees and their splits, as data. Features are numbered within their kind, as in the stage's `FeatureSpace`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.features.space import FeatureSpace, NumericFeature
from gpu_core.options.ctr_descriptions import CtrType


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
    """A combination of features that a CTR groups rows by: CatBoost's feature tensor, or projection.

    The tuple of these categories and split bits is a row's key. Categories are sorted. Splits stay in the order in
    which their tree chose them, as CatBoost's do.
    """

    categories: tuple[int, ...]
    float_splits: tuple[FloatSplit, ...] = ()
    one_hot_splits: tuple[OneHotSplit, ...] = ()
    variant: int = 0  # Tells apart an imported model's tables of one combination, as it has one for each CTR type.


class Ctr(NamedTuple):
    """A CTR, which is CatBoost's name for a statistic of the learn rows that share a key.

    It is `((good + prior) / (total + prior_weight) + shift) * scale`, with every step in float32.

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
    """True where the CTR of a row's key is above `border`, a float32 value."""

    tensor: Tensor
    ctr: Ctr
    border: float


Split = FloatSplit | OneHotSplit | CtrSplit


@dataclass(frozen=True)
class Tree:
    """A decision tree: its splits, which may be none, and the leaves that they lead to.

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

    def as_non_symmetric(self) -> tuple[tuple[Split, ...], tuple[int, ...]]:
        """`splits` and `divided` of the non-symmetric tree that sends every row to the same leaf."""
        if self.divided is not None:
            return self.splits, self.divided
        nodes = [(split, leaf) for depth, split in enumerate(self.splits) for leaf in range(2**depth)]
        return tuple(split for split, _ in nodes), tuple(leaf for _, leaf in nodes)


def used_splits(trees: Iterable[Tree]) -> list[Split]:
    """Each distinct split once, in order of first use, followed by those that occur only inside tensors."""
    splits = dict.fromkeys(split for tree in trees for split in tree.splits)
    for tensor in [split.tensor for split in splits if isinstance(split, CtrSplit)]:
        splits.update(dict.fromkeys([*tensor.float_splits, *tensor.one_hot_splits]))
    return list(splits)


def used_categories(splits: Iterable[Split]) -> list[int]:
    """The categorical features that `used_splits` read, ascending."""
    features: set[int] = set()
    for split in splits:
        if isinstance(split, OneHotSplit):
            features.add(split.feature)
        elif isinstance(split, CtrSplit):
            features.update(split.tensor.categories)
    return sorted(features)


def kept_numeric(space: FeatureSpace, splits: Iterable[Split]) -> dict[int, NumericFeature]:
    """The numeric features that files and exports hold, by number: all but the crosses that no `used_splits` read."""
    used = {split.feature for split in splits if isinstance(split, FloatSplit)}
    return {number: feature for number, feature in enumerate(space.numeric) if feature.cross is None or number in used}


def tree_depth(divided: Sequence[int]) -> int:
    """The most splits above any leaf of `Tree.divided`."""
    depths = [0]
    for leaf in divided:
        depths[leaf] += 1
        depths.append(depths[leaf])
    return max(depths)


def source_columns(split: Split, space: FeatureSpace) -> frozenset[str]:
    """The input columns that a split reads: one, two for a cross, or for a CTR all that its key is made from."""
    if isinstance(split, FloatSplit):
        return frozenset(space.numeric[split.feature].columns)
    if isinstance(split, OneHotSplit):
        return frozenset({space.categorical[split.feature].column})
    tensor = split.tensor
    categories = [*tensor.categories, *(part.feature for part in tensor.one_hot_splits)]
    return frozenset(
        [space.categorical[feature].column for feature in categories]
        + [name for part in tensor.float_splits for name in space.numeric[part.feature].columns]
    )
