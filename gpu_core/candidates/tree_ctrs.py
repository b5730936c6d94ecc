"""Tree CTRs: those of categorical features combined with each other and with a tree's own splits.

A combination is a `Tensor`. At each level, the splits above give some *bases*, and each base is tried with one more
categorical feature.

There are too many to compute beforehand. They are built when a tree asks for them and kept for as long as there is
room. Building one again gives the same bins, so the amount of room changes nothing but speed.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.ctrs import CtrInputs, Keys
from gpu_core.backends.contracts.search import BinTest
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import ColumnBatch, Share
from gpu_core.candidates.ctr_packs import CtrPacks, CtrTask, StoredCtrs, UsedCtrs, tensor_names
from gpu_core.model.trees import CtrSplit, FloatSplit, OneHotSplit, Split, Tensor

# The rows' keys are cached for so many bases.
KEPT_KEYS = 6


class TreeCtrs:
    """Builds the tree CTRs that a level needs, through a cache that drops the least recently used."""

    def __init__(
        self,
        backend: Backend,
        inputs: CtrInputs,
        packs: CtrPacks,
        features: Sequence[int],
        max_complexity: int,
        test_of: Callable[[FloatSplit | OneHotSplit], BinTest],
        share: Share,
    ) -> None:
        self._share = share
        self._backend = backend
        self._inputs = inputs
        self._packs = packs
        self._features = features
        self._max_complexity = max_complexity
        self._test_of = test_of
        self._capacity: int = packs.bins.shape[0] // packs.columns.pack_count
        # A place that was freed is used before a fresh one, whose pages the system has not had to supply yet.
        self._free = list(reversed(range(self._capacity)))
        self._cached: OrderedDict[tuple[Tensor, int], StoredCtrs] = OrderedDict()  # the least recently used first
        self._for_this_tree: list[tuple[Tensor, int]] = []
        self._keys: OrderedDict[Tensor, Keys] = OrderedDict()
        self._extended = lru_cache(1024)(self._extend)

    def start_tree(self) -> None:
        """Drop the combinations with the last tree's splits, which few other trees would ask for."""
        self._free += [self._cached.pop(key).place for key in self._for_this_tree if key in self._cached]
        self._for_this_tree.clear()

    def by_base(
        self, splits: Sequence[Split], permutation: int, used_ctrs: UsedCtrs
    ) -> Iterator[Iterator[ColumnBatch]]:
        """For each base that these splits give, its batches. Asking for the next may overwrite the last one's bins."""
        found = bases(splits, self._max_complexity)
        for position, base in enumerate(found):
            features = self._share.of(extensions(base, self._features, found[:position]))
            yield self._batches(base, tuple(features), permutation, used_ctrs)

    def _batches(
        self, base: Tensor, features: tuple[int, ...], permutation: int, used_ctrs: UsedCtrs
    ) -> Iterator[ColumnBatch]:
        for start in range(0, len(features), self._capacity):
            some = features[start : start + self._capacity]
            names, tensors = self._extended(base, some)
            built = self._load(base, [(t, feature, permutation) for t, feature in zip(tensors, some, strict=True)])
            yield self._packs.batch((base, start), tensors, names, built, used_ctrs)

    def tests(self, split: CtrSplit, bin: int, permutations: Sequence[int]) -> Iterator[BinTest]:
        """The split on each permutation. Asking for the next may overwrite the last one's bins."""
        base, feature = self._cheapest_base(split.tensor)
        for start in range(0, len(permutations), self._capacity):
            wanted = [(split.tensor, feature, each) for each in permutations[start : start + self._capacity]]
            for built in self._load(base, wanted):
                yield self._packs.test(built.place, split, bin)

    @staticmethod  # a cached bound method would make a cycle, and keep the packs alive after training
    def _extend(base: Tensor, features: tuple[int, ...]) -> tuple[NDArray[np.uint64], list[Tensor]]:
        return tensor_names(base, features), [with_category(base, feature) for feature in features]

    def _load(self, base: Tensor, wanted: Sequence[tuple[Tensor, int, int]]) -> list[StoredCtrs]:
        """Have the columns of each (tensor, the feature that it adds to the base, permutation) in memory at once."""
        found = [self._cached.get((tensor, permutation)) for tensor, _, permutation in wanted]
        missing = []
        for (tensor, feature, permutation), built in zip(wanted, found, strict=True):
            if built is None:
                missing.append((tensor, feature, permutation))
            else:
                self._cached.move_to_end((tensor, permutation))
        tasks = [CtrTask(feature, permutation, self._free_place()) for _, feature, permutation in missing]
        fresh = self._packs.build(self._backend, self._inputs, self._keys_of(base), tasks) if tasks else []
        for (tensor, _, permutation), built in zip(missing, fresh, strict=True):
            self._cached[tensor, permutation] = built
            if tensor.float_splits or tensor.one_hot_splits:
                self._for_this_tree.append((tensor, permutation))
        in_order = iter(fresh)
        return [built or next(in_order) for built in found]

    def _free_place(self) -> int:
        return self._free.pop() if self._free else self._cached.popitem(last=False)[1].place

    def _keys_of(self, tensor: Tensor) -> Keys | None:
        """The rows' keys in a tensor, from the cache if they are there.

        Splits come before categories, since only adding a category renumbers keys that have become sparse.
        """
        if tensor in self._keys:
            self._keys.move_to_end(tensor)
            return self._keys[tensor]
        if tensor.categories:
            base, feature = self._cheapest_base(tensor)
            keys = self._backend.extend_keys(self._keys_of(base), self._inputs.codes, feature)
        else:
            keys = None
            for split in tensor.float_splits + tensor.one_hot_splits:
                keys = self._backend.split_keys(keys, self._test_of(split))
        if keys is not None:
            self._keys[tensor] = keys
            if len(self._keys) > KEPT_KEYS:
                self._keys.popitem(last=False)
        return keys

    def _cheapest_base(self, tensor: Tensor) -> tuple[Tensor, int]:
        """The tensor less one category, and that category; if possible, one whose keys are at hand."""
        ways = [
            (tensor._replace(categories=tuple(other for other in tensor.categories if other != feature)), feature)
            for feature in tensor.categories
        ]
        return next((way for way in ways if way[0] in self._keys), ways[-1])


def complexity(tensor: Tensor) -> int:
    """What `max_ctr_complexity` limits: the tensor's categories, and one more if it has any splits."""
    return len(tensor.categories) + bool(tensor.float_splits or tensor.one_hot_splits)


def with_category(base: Tensor, feature: int) -> Tensor:
    return Tensor(tuple(sorted((*base.categories, feature))), base.float_splits, base.one_hot_splits)


def bases(splits: Sequence[Split], limit: int) -> list[Tensor]:
    """The tensors that a level extends, of a complexity below `limit`.

    They are the tensor of each CTR split so far, oldest first, and then one of all the other splits together.
    """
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
