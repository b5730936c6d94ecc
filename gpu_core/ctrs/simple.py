"""The CTRs of single features, which are computed once, on every permutation."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import Backend, BinTest, CtrInputs
from gpu_core.ctrs.columns import CtrColumns
from gpu_core.ctrs.packs import Built, InModel, Packs, Task
from gpu_core.ctrs.tensors import names_of
from gpu_core.model.structure import CtrSplit, Tensor
from gpu_core.trees.candidates import Batch


@dataclass(frozen=True)
class SimpleCtrs:
    """Features that have the same columns."""

    tensors: list[Tensor]
    names: NDArray[np.uint64]
    packs: Packs
    built: list[list[Built]]  # by permutation, then as `tensors`

    @classmethod
    def build(
        cls, backend: Backend, inputs: CtrInputs, columns: CtrColumns, features: list[int], rows: int
    ) -> "SimpleCtrs":
        keys = [(feature, permutation) for permutation in range(inputs.orders.shape[0]) for feature in features]
        packs = Packs.empty(backend, columns, len(keys), rows)
        built = packs.build(backend, inputs, None, [Task(*key, place) for place, key in enumerate(keys)])
        by_permutation = [built[start : start + len(features)] for start in range(0, len(keys), len(features))]
        return cls([Tensor((feature,)) for feature in features], names_of(Tensor(()), features), packs, by_permutation)

    def of_rows(self, source: Backend, destination: Backend, rows: NDArray[np.int64]) -> "SimpleCtrs":
        """One shard's part. An ordered statistic needs its whole column, so no shard could compute it alone."""
        whole = self.packs.bins
        bins = np.stack([source.download(whole[slot])[rows] for slot in range(whole.shape[0])])
        return replace(self, packs=Packs(self.packs.columns, destination.upload(bins)))

    def batch(self, permutation: int, in_model: InModel) -> Batch:
        return self.packs.batch(self.tensors[0], self.tensors, self.names, self.built[permutation], in_model)

    def test(self, split: CtrSplit, bin: int, permutation: int) -> BinTest:
        return self.packs.test(self.built[permutation][self.tensors.index(split.tensor)].place, split, bin)
