"""The search for an oblivious tree's splits, one for each level."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import ScoreRule
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shard import Shard
from gpu_core.boosting.shards import Shards
from gpu_core.jit import kernel
from gpu_core.randomness import Purpose, stream_key
from gpu_core.trees.candidates import Candidate
from gpu_core.trees.feature_weights import FeatureWeights
from gpu_core.trees.levels import Level, LevelScorer
from gpu_core.trees.sampling import Sampling


class ObliviousSearch:
    def __init__(self, data: Dataset, shards: Shards) -> None:
        self._data = data
        self._shards = shards
        self._roots = len(data.score_layout(data.learn_count, data.learn_count).roots[0])

    def find_splits(self, tree: int, permutation: int, sampling: Sampling) -> list[Candidate]:
        """Search on the sample that the shards have drawn. There are fewer splits than levels if none is left."""
        options, rule = self._data.options, self._rule(permutation, sampling)
        candidates: list[Candidate] = []
        for number in range(options.depth):
            if candidates:
                self._shards.broadcast(Shard.split_sample, candidates[-1])
            splits = [candidate.split for candidate in candidates]
            noise_key = stream_key(options.random_seed, Purpose.NOISE, tree, number)
            level = Level(splits, permutation, self._roots << number, rule, sampling.noise, noise_key)
            candidate = self._best(level, stream_key(options.random_seed, Purpose.FEATURE_SAMPLE, tree, number))
            if candidate is None:
                break
            candidates.append(candidate)
        return candidates

    def note_used(self, candidates: Sequence[Candidate]) -> None:
        self._shards.scorers.broadcast(LevelScorer.note_used, [candidate.split for candidate in candidates])

    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        self._shards.scorers.broadcast(LevelScorer.begin_temporary_trees, weights)

    def end_temporary_trees(self) -> None:
        self._shards.scorers.broadcast(LevelScorer.end_temporary_trees)

    def _rule(self, permutation: int, sampling: Sampling) -> ScoreRule:
        folds = -(-self._roots // 2)
        return ScoreRule(
            self._data.dimensions,
            gradient_unit=1 / sampling.scales[0],
            weight_unit=1 / sampling.scales[1],
            cosine=self._data.options.score_function.endswith("Cosine"),
            paired=self._data.ordered,
            l2=self._data.l2[permutation * folds : (permutation + 1) * folds],
        )

    def _best(self, level: Level, key: np.uint64) -> Candidate | None:
        """The scorers have consecutive columns of each rank, so in a tie the first of them has the first split."""
        statistics = self._shards.scorers.gather(LevelScorer.score, level)
        most_keys = max(each.most_keys for each in statistics)
        unsplit = max(statistics, key=lambda each: each.last_rank).unsplit
        found = filter(None, self._shards.scorers.gather(LevelScorer.best, most_keys, unsplit, key))
        best = max(found, key=lambda each: (each.score, -each.rank), default=None)
        return best.candidate if best else None


def without_redundancy(candidates: Sequence[Candidate], occupied: NDArray[np.bool_]) -> tuple[list[int], int]:
    """End the tree at the first level that leaves a split dividing no node, and drop that split.

    Returns the levels to keep, and how many that took. Doing this afterwards, from which leaves have rows,
    gives the tree that stopping on the spot would, without a pass over all rows at each level.
    """
    levels, redundant = _first_redundancy(occupied, len(candidates))
    return [level for level in range(levels) if level != redundant], levels


@kernel
def _first_redundancy(occupied: NDArray[np.bool_], depth: int) -> tuple[int, int]:
    for levels in range(1, depth + 1):
        nodes = np.zeros(1 << levels, np.bool_)
        for leaf in range(len(occupied)):
            nodes[leaf & (len(nodes) - 1)] |= occupied[leaf]
        for level in range(levels):
            divides = False
            for node in range(len(nodes)):
                divides |= nodes[node] & nodes[node ^ (1 << level)]
            if not divides:
                return levels, level
    return depth, -1
