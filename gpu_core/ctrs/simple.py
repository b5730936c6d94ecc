"""The CTRs of single features, which are computed once, on every permutation."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import PACK_WIDTH, Array, Backend, BinTest, ColumnGroups, CtrInputs
from gpu_core.ctrs.columns import CtrColumns
from gpu_core.data.quantization import QuantizedFeatures
from gpu_core.model.structure import CtrSplit, CtrType, Tensor
from gpu_core.randomness import stream_key
from gpu_core.trees.candidates import Batch, Choice, cell_offsets


@dataclass(frozen=True)
class SimpleCtrs:
    features: Sequence[int]
    cardinalities: Sequence[int]
    columns: CtrColumns
    packs: Array  # uint8 [permutations * features * packs of a key, rows, 4]

    def of_rows(self, source: Backend, destination: Backend, rows: NDArray[np.int64]) -> "SimpleCtrs":
        """One shard's part. An ordered statistic needs its whole column, so no shard could compute it alone."""
        packs = np.stack([source.download(self.packs[slot])[rows] for slot in range(self.packs.shape[0])])
        return SimpleCtrs(self.features, self.cardinalities, self.columns, destination.upload(packs))

    def batch(self, permutation: int, in_model: Set[tuple[Tensor, CtrType]]) -> Batch:
        width, group_count = len(self.columns.bin_counts), len(self.features) * self.columns.pack_count
        features = np.repeat([stream_key(feature) for feature in self.features], width)
        sizes = np.zeros((len(self.features), width), np.int64)
        for position, feature in enumerate(self.features):
            for column, ctr in enumerate(self.columns.ctrs):
                if (Tensor((feature,)), ctr.type) not in in_model:
                    sizes[position, column] = self.cardinalities[position]
        groups = ColumnGroups(
            bins=self.packs,
            slots=np.arange(permutation * group_count, (permutation + 1) * group_count, dtype=np.int32),
            offsets=cell_offsets(self.columns.bin_counts * len(self.features)),
            one_hot=np.zeros(len(features), np.bool_),
            names=features + np.arange(len(features), dtype=np.uint64) % np.uint64(width),
        )
        return Batch("simple", groups, self._choice, features, sizes.ravel(), max(self.cardinalities))

    def test(self, split: CtrSplit, bin: int, permutation: int) -> BinTest:
        pack, lane = divmod(self.columns.ctrs.index(split.ctr), PACK_WIDTH)
        key = permutation * len(self.features) + self.features.index(split.tensor.categories[0])
        return BinTest(self.packs[key * self.columns.pack_count + pack], lane, bin + 1, 255)

    def _choice(self, column: int, bin: int) -> Choice:
        position, column = divmod(column, len(self.columns.bin_counts))
        return self.columns.choice(Tensor((self.features[position],)), column, bin)


def build_simple_ctrs(
    backend: Backend, features: QuantizedFeatures, chosen: Sequence[int], inputs: CtrInputs, columns: CtrColumns
) -> SimpleCtrs:
    keys = [(feature, permutation) for permutation in range(inputs.orders.shape[0]) for feature in chosen]
    slots = np.arange(len(keys) * columns.pack_count).reshape(len(keys), -1)
    packs = backend.empty((slots.size, len(features.codes[0]), PACK_WIDTH), np.uint8)
    backend.build_ctrs(None, inputs, columns.grid, np.hstack([keys, slots]).astype(np.int32), packs)
    return SimpleCtrs(chosen, [features.space.categorical[f].cardinality for f in chosen], columns, packs)
