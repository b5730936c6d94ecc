"""Simple CTRs: those of single categorical features, computed before the first tree for each permutation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.ctrs import CtrInputs
from gpu_core.backends.contracts.search import BinTest
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import WHOLE, ColumnBatch, Share
from gpu_core.candidates.ctr_columns import CtrColumns
from gpu_core.candidates.ctr_packs import CtrPacks, CtrTask, StoredCtrs, UsedCtrs, tensor_names
from gpu_core.model.trees import CtrSplit, Tensor


class FeatureCtrs(NamedTuple):
    """One feature's columns on the host, on their way to shards that hold only some of the rows."""

    feature: int
    bins: NDArray[np.uint8]  # [permutations * packs, rows, 4]
    built: list[StoredCtrs]  # by permutation

    @classmethod
    def build(cls, backend: Backend, inputs: CtrInputs, columns: CtrColumns, feature: int, rows: int) -> "FeatureCtrs":
        """Compute a feature's columns and download them. `inputs` has this feature's codes alone."""
        alone = SimpleCtrs.build(backend, inputs, columns, [0], rows, WHOLE)
        return cls(feature, backend.download(alone.packs.bins), [built for [built] in alone.built])

    def of_rows(self, runs: Sequence[range]) -> "FeatureCtrs":
        return self._replace(bins=np.concatenate([self.bins[:, run.start : run.stop] for run in runs], axis=1))


@dataclass(frozen=True)
class SimpleCtrs:
    """The CTRs of the features that get the same columns, on a device."""

    tensors: list[Tensor]
    names: NDArray[np.uint64]
    packs: CtrPacks
    built: list[list[StoredCtrs]]  # by permutation, then as `tensors`
    searched: slice  # this shard's share of `tensors`

    @classmethod
    def build(
        cls, backend: Backend, inputs: CtrInputs, columns: CtrColumns, features: list[int], rows: int, share: Share
    ) -> "SimpleCtrs":
        """Compute the features' columns on every permutation. Only the `share` of the features is searched."""
        keys = [(feature, permutation) for permutation in range(inputs.orders.shape[0]) for feature in features]
        packs = CtrPacks.empty(backend, columns, len(keys), rows)
        built = packs.build(backend, inputs, None, [CtrTask(*key, place) for place, key in enumerate(keys)])
        by_permutation = [built[start : start + len(features)] for start in range(0, len(keys), len(features))]
        return cls._of(features, packs, by_permutation, share)

    @classmethod
    def joined(cls, backend: Backend, columns: CtrColumns, by_feature: Sequence[FeatureCtrs]) -> "SimpleCtrs":
        """Upload columns that were computed elsewhere."""
        packs = CtrPacks(columns, backend.upload(np.concatenate([ctrs.bins for ctrs in by_feature])))
        permutations = len(by_feature[0].built)
        built = [
            [ctrs.built[p]._replace(place=position * permutations + p) for position, ctrs in enumerate(by_feature)]
            for p in range(permutations)
        ]
        return cls._of([ctrs.feature for ctrs in by_feature], packs, built, WHOLE)

    @classmethod
    def _of(cls, features: list[int], packs: CtrPacks, built: list[list[StoredCtrs]], share: Share) -> "SimpleCtrs":
        tensors, run = [Tensor((feature,)) for feature in features], share.run(len(features))
        return cls(tensors, tensor_names(Tensor(()), features), packs, built, slice(run.start, run.stop))

    def batches(self, permutation: int, used_ctrs: UsedCtrs) -> Iterator[ColumnBatch]:
        own = self.searched
        if tensors := self.tensors[own]:
            yield self.packs.batch(tensors[0], tensors, self.names[own], self.built[permutation][own], used_ctrs)

    def test(self, split: CtrSplit, bin: int, permutation: int) -> BinTest:
        return self.packs.test(self.built[permutation][self.tensors.index(split.tensor)].place, split, bin)
