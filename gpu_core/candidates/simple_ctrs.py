"""Simple CTRs: those of single categorical features, computed before the first tree for each permutation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import PACK_WIDTH
from gpu_core.backends.contracts.ctrs import CtrInputs
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import WHOLE, Candidate, ColumnBatch, Share
from gpu_core.candidates.column_table import ColumnKind, ColumnTable
from gpu_core.candidates.ctr_columns import Borders, CtrColumns
from gpu_core.candidates.ctr_packs import CtrPacks, category_hash, ctr_name, ctr_table_name
from gpu_core.model.trees import CtrSplit, Split, Tensor
from gpu_core.randomness import stream_key


class FeatureCtrs(NamedTuple):
    """One feature's columns on the host, on their way to shards that hold only some of the rows."""

    feature: int
    bins: NDArray[np.uint8]  # [permutations * packs, rows, 4]
    key_count: int
    borders: Borders

    @classmethod
    def build(cls, backend: Backend, inputs: CtrInputs, columns: CtrColumns, feature: int, rows: int) -> "FeatureCtrs":
        """Compute a feature's columns and download them. `inputs` has this feature's codes alone."""
        packs = SimpleCtrs.build(backend, inputs, columns, [0], rows, WHOLE).packs
        return cls(feature, backend.download(packs.bins), int(packs.key_counts[0]), packs.borders.get(0, ()))

    def of_rows(self, runs: Sequence[range]) -> "FeatureCtrs":
        return self._replace(bins=np.concatenate([self.bins[:, run.start : run.stop] for run in runs], axis=1))


class SimpleCtrs:
    """The CTRs of the features that get the same columns, on a device. Only the `share` of the features is searched."""

    def __init__(self, backend: Backend, features: list[int], packs: CtrPacks, share: Share) -> None:
        self.packs = packs
        self._features, self._searched = features, share.run(len(features))
        self._address, self._width = backend.address(packs.bins), len(packs.columns.bin_counts)
        self.count = len(features) * self._width
        self._slots = np.arange(packs.bins.shape[0], dtype=np.int32).reshape(
            len(features), -1, packs.columns.pack_count
        )
        self._names = np.array([ctr_name(stream_key(0, 0), feature) for feature in features], np.uint64)

    @classmethod
    def build(
        cls, backend: Backend, inputs: CtrInputs, columns: CtrColumns, features: list[int], rows: int, share: Share
    ) -> "SimpleCtrs":
        """Compute the features' columns on every permutation."""
        pairs = [(feature, permutation) for feature in features for permutation in range(inputs.orders.shape[0])]
        tasks = np.array([(-1, *pair, place * columns.pack_count) for place, pair in enumerate(pairs)], np.int32)
        packs = CtrPacks.empty(backend, columns, len(tasks), rows)
        packs.build(backend, inputs, backend.new_keys(1, rows), 0, tasks)
        packs.key_counts[:] = packs.read_key_counts(backend)
        return cls(backend, features, packs, share)

    @classmethod
    def joined(cls, backend: Backend, columns: CtrColumns, by_feature: Sequence[FeatureCtrs]) -> "SimpleCtrs":
        """Upload columns that were computed elsewhere."""
        packs = CtrPacks(backend, columns, backend.upload(np.concatenate([ctrs.bins for ctrs in by_feature])))
        for position, ctrs in enumerate(by_feature):
            slot = position * len(ctrs.bins)
            packs.key_counts[slot], packs.borders[slot] = ctrs.key_count, ctrs.borders
        return cls(backend, [ctrs.feature for ctrs in by_feature], packs, WHOLE)

    def describe(self, table: ColumnTable, first: int) -> None:
        """Fill in the table's rows from `first` on."""
        own, width, types = slice(first, first + self.count), self._width, self.packs.columns.type_numbers
        table.kinds[own], table.features[own] = ColumnKind.CTR, np.repeat(self._features, width)
        table.rsm_names[own] = self._names.repeat(width)
        table.key_counts[own] = self.packs.key_counts[self._slots[:, 0, 0]].repeat(width)
        hashes = [np.uint64(category_hash(feature)) for feature in self._features]
        table.ctr_tables[own] = [ctr_table_name(each, number) for each in hashes for number in types]
        starts = self._slots.swapaxes(0, 1).astype(np.int64) * self.packs.bins.shape[1] * PACK_WIDTH
        table.locations[:, own, 0] = self._address + (starts[..., None] + np.arange(PACK_WIDTH)).reshape(-1, self.count)
        table.locations[:, own, 1] = PACK_WIDTH

    def batches(self, first: int, permutation: int) -> list[ColumnBatch]:
        own = slice(self._searched.start, self._searched.stop)
        names = (self._names[own, None] + np.arange(self._width, dtype=np.uint64)).astype(np.uint64).ravel()
        groups = self.packs.groups(self._slots[own, permutation].flatten(), names)
        return [ColumnBatch(groups, first + own.start * self._width, len(names), permutation)] if len(names) else []

    def candidate(self, column: int, bin: int) -> Candidate:
        position, lane = divmod(column, self._width)
        borders = self.packs.borders.get(int(self._slots[position, 0, 0]), ())
        return self.packs.columns.candidate(Tensor((self._features[position],)), borders, lane, bin)

    def column_of(self, split: Split) -> int | None:
        if not isinstance(split, CtrSplit) or split.tensor != Tensor(split.tensor.categories[:1]):
            return None
        if (feature := split.tensor.categories[0]) not in self._features:
            return None
        return self._features.index(feature) * self._width + self.packs.columns.ctrs.index(split.ctr)
