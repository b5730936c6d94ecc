"""All the columns that one shard's rows can be split on.

The split search asks here for a level's candidates, and the shard for the test that applies the one that was chosen.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from gpu_core.backends.contracts.search import BinTest
from gpu_core.candidates.batches import Candidate, ColumnBatch
from gpu_core.candidates.compressed_index import CompressedIndex
from gpu_core.candidates.ctr_packs import UsedCtrs
from gpu_core.candidates.simple_ctrs import SimpleCtrs
from gpu_core.candidates.tree_ctrs import TreeCtrs
from gpu_core.model.trees import CtrSplit, Split


@dataclass(frozen=True)
class CandidateColumns:
    """The compressed index, the simple CTRs and the tree CTRs, as one source of candidates."""

    index: CompressedIndex
    simple_ctrs: Sequence[SimpleCtrs]
    tree_ctrs: TreeCtrs | None
    permuted: Sequence[CompressedIndex] = ()  # by permutation: the estimated features that see the target

    def start_tree(self) -> None:
        if self.tree_ctrs:
            self.tree_ctrs.start_tree()

    def batches(self, splits: Sequence[Split], permutation: int, used_ctrs: UsedCtrs) -> Iterator[ColumnBatch]:
        """The candidates for the level after these splits, in the order in which they win ties."""
        return chain.from_iterable(self.by_rank(splits, permutation, used_ctrs))

    def by_rank(
        self, splits: Sequence[Split], permutation: int, used_ctrs: UsedCtrs
    ) -> Iterator[Iterable[ColumnBatch]]:
        """`batches`, a kind of column at a time. A kind's position here is its *rank*.

        Shards that share the columns have the same kinds, perhaps empty.
        """
        yield from self.index.batches
        if self.permuted:
            yield from self.permuted[permutation].batches
        for ctrs in self.simple_ctrs:
            yield ctrs.batches(permutation, used_ctrs)
        if self.tree_ctrs:
            combined = [split for split in splits if self.index.may_combine(split)]
            yield from self.tree_ctrs.by_base(combined, permutation, used_ctrs)

    def tests(self, candidate: Candidate, permutations: Sequence[int]) -> Iterator[BinTest]:
        """The split as a test of bins, on each permutation. Each test must be used before the next is asked for."""
        split = candidate.split
        if not isinstance(split, CtrSplit):
            if self.index.sees_target(split):
                return (self.permuted[permutation].test(split) for permutation in permutations)
            return iter([self.index.test(split)] * len(permutations))
        for ctrs in self.simple_ctrs:
            if split.tensor in ctrs.tensors:
                return (ctrs.test(split, candidate.bin, permutation) for permutation in permutations)
        assert self.tree_ctrs is not None
        return self.tree_ctrs.tests(split, candidate.bin, permutations)
