"""All the columns that one shard's rows can be split on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from gpu_core.backends.contracts.search import BinTest
from gpu_core.candidates.batches import Candidate, ColumnBatch
from gpu_core.candidates.compressed_index import CompressedIndex
from gpu_core.candidates.simple_ctrs import InModel, SimpleCtrs
from gpu_core.candidates.tree_ctrs import TreeCtrs
from gpu_core.model.trees import CtrSplit, Split


@dataclass(frozen=True)
class CandidateColumns:
    index: CompressedIndex
    simple: Sequence[SimpleCtrs]
    combinations: TreeCtrs | None
    permuted: Sequence[CompressedIndex] = ()  # the estimated features that see the target

    def start_tree(self) -> None:
        if self.combinations:
            self.combinations.start_tree()

    def batches(self, splits: Sequence[Split], permutation: int, in_model: InModel) -> Iterator[ColumnBatch]:
        """The candidates for the level after these splits, in the order in which they win ties."""
        return chain.from_iterable(self.by_rank(splits, permutation, in_model))

    def by_rank(self, splits: Sequence[Split], permutation: int, in_model: InModel) -> Iterator[Iterable[ColumnBatch]]:
        """The same, a kind of column at a time. Shards that share the columns have the same kinds, perhaps empty."""
        yield from self.index.batches
        if self.permuted:
            yield from self.permuted[permutation].batches
        for ctrs in self.simple:
            yield ctrs.batches(permutation, in_model)
        if self.combinations:
            combined = [split for split in splits if self.index.may_combine(split)]
            yield from self.combinations.by_base(combined, permutation, in_model)

    def tests(self, candidate: Candidate, permutations: Sequence[int]) -> Iterator[BinTest]:
        """The split on each permutation. Each test must be used before the next is asked for."""
        split = candidate.split
        if not isinstance(split, CtrSplit):
            if self.index.sees_target(split):
                return (self.permuted[permutation].test(split) for permutation in permutations)
            return iter([self.index.test(split)] * len(permutations))
        for ctrs in self.simple:
            if split.tensor in ctrs.tensors:
                return (ctrs.test(split, candidate.bin, permutation) for permutation in permutations)
        assert self.combinations is not None
        return self.combinations.tests(split, candidate.bin, permutations)
