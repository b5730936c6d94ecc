"""Growing an oblivious (symmetric) tree, in which all the nodes of a level share one split.

`ObliviousGrower` finds the splits a level at a time: `level_scorer` scores every candidate on the sample's histograms,
and has the sample divided by the best. The grower then has every row's leaf found, drops a split that divides nothing,
and hands over to `leaf_estimation`.
"""

from typing import NamedTuple

from gpu_core.arrays import Floats, Ints, Longs
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.cpu.leaves import first_redundancy
from gpu_core.candidates.batches import Candidate
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.dataset.dataset import Dataset
from gpu_core.model.trees import Tree
from gpu_core.shards.communicator import Shards
from gpu_core.shards.shard import Shard
from gpu_core.trees.grower import Grower, TreeUpdate
from gpu_core.trees.level_scorer import LevelScorer
from gpu_core.trees.monotone import estimate_monotone, oblivious_order


class Levels(NamedTuple):
    """An oblivious tree's splits, and the fixed-point weights of its leaves on the permutation that was searched."""

    candidates: list[Candidate]
    weights: Longs


class ObliviousGrower(Grower[Levels]):
    """Grows SymmetricTree trees."""

    _scorer_class = LevelScorer

    def __init__(self, data: Dataset, shards: Shards, sampling: Sampling) -> None:
        super().__init__(data, shards, sampling)
        self._scorer, self._recorded = self._scorer_class(data, shards), shards.new_recorder()

    def find_structure(self, permutation: int, depth: int) -> Levels:
        splits, weights = self._recorded(self._search, permutation, depth)
        candidates = self._scorer.candidates(splits)
        return Levels(candidates, weights[: 1 << len(candidates)])

    def _search(self, permutation: int, depth: int) -> tuple[Ints, Longs]:
        """Choose the splits, and weigh the leaves."""
        self._choose_splits(permutation, depth)
        scale = self._leaves.weight_scale
        (splits, weights), *others = self._shards.gather(Shard.read_structure, permutation, depth, scale)
        return splits, sum((own for _, own in others), weights)

    def _choose_splits(self, permutation: int, depth: int) -> None:
        """Choose every level's split, and mark the permutation's leaves. Levels past the end have no split."""
        scorer, sampling, levels = self._scorer, self._sampling, range(depth)
        for level in levels:
            scorer.score(level, permutation, sampling)
            scorer.select(level, permutation if level + 1 < depth else None, sampling)
        self._shards.broadcast(Shard.mark_leaves, levels, [permutation])

    def estimate_leaves(self, structure: Levels, permutation: int) -> TreeUpdate:
        """Drop a redundant split, find each row's leaf on every permutation, and estimate the leaves.

        The tree ends at the first level that leaves a split dividing no node, and that split is dropped. Doing this
        afterwards gives the tree that stopping on the spot would, without a pass over all rows at each level.
        """
        data, found, last = self._data, structure.candidates, self._data.permutation_count - 1
        levels, redundant = first_redundancy(structure.weights, len(found))
        kept = tuple(level for level in range(levels) if level != redundant)
        # A dropped split renumbers the searched permutation's leaves too.
        marked = permutation if redundant < 0 else None
        if last or marked is None:
            self._recorded(self._mark_leaves, kept, marked)
        if marked == last:
            weights = structure.weights / self._leaves.weight_scale
        else:
            weights = self._leaves.weigh(last, 1 << len(kept))[0]
        directions = data.features.directions
        order = oblivious_order([found[level].split for level in kept], directions) if directions else None
        values = estimate_monotone(self._leaves, len(weights), order)  # plain estimation if `order` is None
        return TreeUpdate(found[:levels], kept, values * data.options.learning_rate, weights)

    def restore(self, update: TreeUpdate) -> None:
        self._scorer.restore(update.candidates)
        self._recorded(self._mark_leaves, tuple(update.shape), None)

    def finish(self, update: TreeUpdate, leaf_values: Floats) -> Tree:
        if self._data.ctr_features:
            self._scorer.note_used(len(update.candidates))  # A dropped split counts too.
        return Tree(tuple([update.candidates[level].split for level in update.shape]), leaf_values, update.weights)

    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        self._scorer.begin_temporary_trees(weights)

    def end_temporary_trees(self) -> None:
        self._scorer.end_temporary_trees()

    def _mark_leaves(self, levels: tuple[int, ...], marked: int | None) -> None:
        others = [each for each in range(self._data.permutation_count) if each != marked]
        self._shards.broadcast(Shard.mark_leaves, levels, others)
