"""Which splits and features a stage's trees depend on."""

from collections.abc import Iterable

from gpu_core.model.structure import CtrSplit, OneHotSplit, Split, Tree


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
