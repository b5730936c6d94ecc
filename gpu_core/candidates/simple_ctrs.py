"""CTR columns in device memory, and the CTRs of single features, computed once for each permutation."""

from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import PACK_WIDTH
from gpu_core.backends.contracts.ctrs import CtrInputs, Keys
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.search import BinTest, ColumnGroups
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import WHOLE, Candidate, ColumnBatch, Share, cell_offsets
from gpu_core.candidates.ctr_columns import Borders, CtrColumns
from gpu_core.features.borders import choose_borders
from gpu_core.model.trees import CtrSplit, Tensor
from gpu_core.options.ctr_descriptions import CtrType
from gpu_core.randomness import stream_key

# The CTR tables that the model holds already, which are free of the size penalty.
InModel = Mapping[Tensor, Set[CtrType]]

# Borders are chosen from this many learn rows at the end of the first permutation, whose histories are the longest.
_BORDER_ROWS = 30_000


class CtrTask(NamedTuple):
    """Compute the columns of the key (a base, `feature`) on `permutation`, and keep them at `place`."""

    feature: int
    permutation: int
    place: int


class StoredCtrs(NamedTuple):
    place: int
    distinct: int  # keys among the learn rows
    borders: Borders


class Packs:
    """A place holds all the columns of one key on one permutation, in `pack_count` adjacent slots."""

    def __init__(self, columns: CtrColumns, bins: Array) -> None:
        self.columns = columns
        self.bins = bins  # uint8 [places * pack_count, rows, 4]
        self._layout = cache(partial(self._layout_of, columns.bin_counts))

    @classmethod
    def empty(cls, backend: Backend, columns: CtrColumns, places: int, rows: int) -> "Packs":
        return cls(columns, backend.empty((places * columns.pack_count, rows, PACK_WIDTH), np.uint8))

    def build(
        self, backend: Backend, inputs: CtrInputs, base: Keys | None, tasks: Sequence[CtrTask]
    ) -> list[StoredCtrs]:
        columns = self.columns
        distinct = [0] * len(tasks)
        if columns.grid_count:
            slots = range(-(-columns.grid_count // PACK_WIDTH))
            table = [(*task[:2], *(task.place * columns.pack_count + slot for slot in slots)) for task in tasks]
            distinct = backend.build_ctrs(base, inputs, columns.grid, np.array(table, np.int32), self.bins).tolist()
        if columns.grid_count < len(columns.ctrs):
            return [self._build_off_grid(backend, inputs, base, task) for task in tasks]
        return [StoredCtrs(task.place, count, ()) for task, count in zip(tasks, distinct, strict=True)]

    def _build_off_grid(self, backend: Backend, inputs: CtrInputs, base: Keys | None, task: CtrTask) -> StoredCtrs:
        columns, learn_count = self.columns, inputs.orders.shape[1]
        keys = backend.extend_keys(base, inputs.codes, task.feature)
        values = backend.empty((self.bins.shape[1],), np.float32)
        chosen = []
        for column in range(columns.grid_count, len(columns.ctrs)):
            ctr, description = columns.ctrs[column], columns.descriptions[column]
            ordered, prior = ctr.type == "FloatTargetMeanValue", (ctr.prior, ctr.prior_weight)
            distinct = backend.compute_ctr_values(keys, inputs, 0, ordered, prior, values)
            sample = backend.download(values[max(0, learn_count - _BORDER_ROWS) : learn_count])
            borders = choose_borders(sample, description.border_count, description.chosen_border_type)
            # The column has the same cells for every tensor; splits past its last border are never true.
            spare = np.full(description.border_count - len(borders), np.finfo(np.float32).max)
            chosen.append(np.append(borders, spare))
            if ordered and task.permutation:
                backend.compute_ctr_values(keys, inputs, task.permutation, ordered, prior, values)
            slot, lane = divmod(column, PACK_WIDTH)
            backend.bin_ctr_values(values, chosen[-1], self.bins[task.place * columns.pack_count + slot], lane)
        return StoredCtrs(task.place, distinct, tuple(chosen))

    def test(self, place: int, split: CtrSplit, bin: int) -> BinTest:
        slot, lane = divmod(self.columns.ctrs.index(split.ctr), PACK_WIDTH)
        return BinTest(self.bins[place * self.columns.pack_count + slot], lane, bin + 1, 255)

    def batch(
        self,
        name: Hashable,
        tensors: Sequence[Tensor],
        names: NDArray[np.uint64],
        built: Sequence[StoredCtrs],
        in_model: InModel,
    ) -> ColumnBatch:
        """The columns of these tensors, which `names` identifies to the random numbers."""
        columns, width = self.columns, len(self.columns.bin_counts)
        offsets, one_hot, lanes = self._layout(len(built))
        features = names.repeat(width)
        sizes = np.array([entry.distinct for entry in built], np.int64).repeat(width)
        most_keys = int(sizes.max())
        for position, tensor in enumerate(tensors):
            for column, ctr in enumerate(columns.ctrs) if tensor in in_model else ():
                if ctr.type in in_model[tensor]:
                    sizes[position * width + column] = 0
        slots = [entry.place * columns.pack_count + slot for entry in built for slot in range(columns.pack_count)]

        def candidate(column: int, bin: int) -> Candidate:
            return columns.candidate(tensors[column // width], built[column // width].borders, column % width, bin)

        groups = ColumnGroups(self.bins, np.array(slots, np.int32), offsets, one_hot, names=features + lanes)
        return ColumnBatch(name, groups, candidate, features, sizes, most_keys, tensors)

    @staticmethod  # a cached bound method would make a cycle, and keep the bins alive after training
    def _layout_of(
        bin_counts: list[int], count: int
    ) -> tuple[NDArray[np.int32], NDArray[np.bool_], NDArray[np.uint64]]:
        """The cell offsets, one-hot flags and column numbers of `count` keys side by side."""
        lanes = np.tile(np.arange(len(bin_counts), dtype=np.uint64), count)
        return cell_offsets(bin_counts * count), np.zeros(len(lanes), np.bool_), lanes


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


def names_of(base: Tensor, features: Sequence[int]) -> NDArray[np.uint64]:
    """Identifies the base's extensions to the random numbers. A name need be unique only within one level of a tree."""
    key = stream_key(len(base.float_splits), len(base.one_hot_splits), *base.categories)
    # The gaps are for the numbers of a tensor's columns.
    return key ^ (np.array(features, np.uint64) << np.uint64(32))
