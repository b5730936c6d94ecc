"""The CTRs of single features, which are computed once, on every permutation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import Backend, BinTest, CtrInputs
from gpu_core.ctrs.columns import CtrColumns
from gpu_core.ctrs.packs import StoredCtrs, InModel, Packs, CtrTask
from gpu_core.ctrs.tensors import names_of
from gpu_core.model.structure import CtrSplit, Tensor
from gpu_core.share import WHOLE, Share
from gpu_core.trees.candidates import ColumnBatch


class FeatureCtrs(NamedTuple):
    """One feature's columns on the host, on their way to shards."""

    feature: int
    bins: NDArray[np.uint8]  # [permutations * packs, rows, 4]
    built: list[StoredCtrs]  # by permutation

    @classmethod
    def build(cls, backend: Backend, inputs: CtrInputs, columns: CtrColumns, feature: int, rows: int) -> "FeatureCtrs":
        """`inputs` has this feature's codes alone."""
        alone = SimpleCtrs.build(backend, inputs, columns, [0], rows, WHOLE)
        return cls(feature, backend.download(alone.packs.bins), [built for [built] in alone.built])

    def of_rows(self, runs: Sequence[range]) -> "FeatureCtrs":
        return self._replace(bins=np.concatenate([self.bins[:, run.start : run.stop] for run in runs], axis=1))


@dataclass(frozen=True)
class SimpleCtrs:
    """Features that have the same columns."""

    tensors: list[Tensor]
    names: NDArray[np.uint64]
    packs: Packs
    built: list[list[StoredCtrs]]  # by permutation, then as `tensors`
    searched: slice  # of `tensors`

    @classmethod
    def build(
        cls, backend: Backend, inputs: CtrInputs, columns: CtrColumns, features: list[int], rows: int, share: Share
    ) -> "SimpleCtrs":
        keys = [(feature, permutation) for permutation in range(inputs.orders.shape[0]) for feature in features]
        packs = Packs.empty(backend, columns, len(keys), rows)
        built = packs.build(backend, inputs, None, [CtrTask(*key, place) for place, key in enumerate(keys)])
        by_permutation = [built[start : start + len(features)] for start in range(0, len(keys), len(features))]
        return cls._of(features, packs, by_permutation, share)

    @classmethod
    def joined(cls, backend: Backend, columns: CtrColumns, parts: Sequence[FeatureCtrs]) -> "SimpleCtrs":
        packs = Packs(columns, backend.upload(np.concatenate([part.bins for part in parts])))
        permutations = len(parts[0].built)
        built = [
            [part.built[p]._replace(place=position * permutations + p) for position, part in enumerate(parts)]
            for p in range(permutations)
        ]
        return cls._of([part.feature for part in parts], packs, built, WHOLE)

    @classmethod
    def _of(cls, features: list[int], packs: Packs, built: list[list[StoredCtrs]], share: Share) -> "SimpleCtrs":
        tensors, run = [Tensor((feature,)) for feature in features], share.run(len(features))
        return cls(tensors, names_of(Tensor(()), features), packs, built, slice(run.start, run.stop))

    def batches(self, permutation: int, in_model: InModel) -> Iterator[ColumnBatch]:
        own = self.searched
        if tensors := self.tensors[own]:
            yield self.packs.batch(tensors[0], tensors, self.names[own], self.built[permutation][own], in_model)

    def test(self, split: CtrSplit, bin: int, permutation: int) -> BinTest:
        return self.packs.test(self.built[permutation][self.tensors.index(split.tensor)].place, split, bin)
