"""Scoring the split candidates of one level of an oblivious tree: from histograms to each column's best split.

There is one scorer, or under FeatureParallel one for each shard's share of the columns. So a level takes two calls:
`score` returns statistics that depend on all the columns, and `best` chooses a candidate once they are combined.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.search import ColumnGroups, ScoreRule
from gpu_core.backends.cpu.search import best_column
from gpu_core.candidates.batches import Candidate, ColumnBatch
from gpu_core.candidates.ctr_packs import UsedCtrs, add_used_ctrs
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.dataset.dataset import Dataset
from gpu_core.model.trees import Split
from gpu_core.shards.communicator import SampleSums

_UNWEIGHTED = np.empty(0)


class Level(NamedTuple):
    """The level that is being searched, as it is sent to the scorers."""

    splits: Sequence[Split]  # of the levels above
    permutation: int
    node_count: int
    rule: ScoreRule
    noise: float  # its standard deviation
    key: np.uint64  # of the noise


class LevelStatistics(NamedTuple):
    """What columns are compared by besides their scores, which must first be combined across the scorers."""

    most_keys: int  # of any CTR among the candidates
    last_rank: int  # of the batch that `unsplit` is read from, or -1
    unsplit: float  # the score of the nodes as they are, if features have weights


class ScoredCandidate(NamedTuple):
    """One scorer's best split for a level."""

    score: float
    rank: int  # of its kind of column. The lowest wins a tie.
    candidate: Candidate


class _ScoredBatch(NamedTuple):
    """A batch, with the best split of each of its columns."""

    rank: int
    batch: ColumnBatch
    scores: NDArray[np.float64]  # each column's best
    bins: NDArray[np.int32]


class LevelScorer:
    """Finds a level's best split among the columns that one process searches."""

    def __init__(self, data: Dataset, sums: SampleSums) -> None:
        self._options, self._weights = data.options, data.feature_weights
        self._sums, self._backend = sums, sums.backend
        self._terms: dict[int, Array] = {}  # room for `score_splits`, by the number of cells
        self._used_ctrs: UsedCtrs = {}
        self._used_with_this_tree = self._used_ctrs  # and those of the levels above
        self._scored: list[_ScoredBatch] = []

    def score(self, level: Level) -> LevelStatistics:
        """Find the best split of every column, and keep those for `best`."""
        if level.splits:
            add_used_ctrs(self._used_with_this_tree, level.splits[-1:])
        else:
            self._used_with_this_tree, self._scored = self._used_ctrs.copy(), []
        self._sums.keep_histograms({scored.batch.name for scored in self._scored})
        kinds = self._sums.columns.by_rank(level.splits, level.permutation, self._used_with_this_tree)
        self._scored = [
            _ScoredBatch(rank, batch, *self._score_batch(batch, level))
            for rank, kind in enumerate(kinds)
            for batch in kind
        ]
        if not self._scored:
            return LevelStatistics(0, -1, 0.0)
        last = self._scored[-1]
        unsplit = self._unsplit_score(last.batch.columns) if self._weights else 0.0
        return LevelStatistics(max(scored.batch.most_keys for scored in self._scored), last.rank, unsplit)

    def best(self, most_keys: int, unsplit: float, rsm_key: np.uint64) -> ScoredCandidate | None:
        """Choose the best column of the level last scored, under `rsm`, `model_size_reg` and the feature weights."""
        options, weights = self._options, self._weights
        best, winner = -np.inf, None
        for scored in self._scored:
            batch = scored.batch
            score, column = best_column(
                scored.scores,
                batch.table_sizes,
                most_keys,
                options.model_size_reg,
                weights.of(batch) if weights else _UNWEIGHTED,
                unsplit,
                batch.features,
                options.rsm,
                rsm_key,
            )
            if score > best:
                best, winner = score, (scored, column)
        if winner is None:
            return None
        scored, column = winner
        return ScoredCandidate(best, scored.rank, scored.batch.candidate(column, int(scored.bins[column])))

    def note_used(self, splits: Sequence[Split]) -> None:
        """Lift the size penalty of the splits' CTR tables, for later trees."""
        add_used_ctrs(self._used_ctrs, splits)

    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        """Search with these feature weights until `end_temporary_trees`."""
        self._before_temporary_trees = self._weights, self._used_ctrs.copy()
        self._weights = weights

    def end_temporary_trees(self) -> None:
        """Restore the feature weights, and forget the CTR tables that were used meanwhile."""
        self._weights, self._used_ctrs = self._before_temporary_trees

    def _score_batch(self, batch: ColumnBatch, level: Level) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Add up each split's score over the level's nodes. Returns each column's best score, and its bin."""
        backend, columns = self._backend, batch.columns
        cells = int(columns.offsets[-1])
        if cells not in self._terms:
            self._terms[cells] = backend.empty((2, cells), np.float64)
        first_node = 0
        for histograms in self._sums.level_histograms(batch, level.node_count):
            backend.score_splits(histograms, columns, level.rule, first_node, self._terms[cells])
            first_node += histograms.shape[0]
        return backend.choose_splits(self._terms[cells], columns, level.rule, level.noise, level.key)

    def _unsplit_score(self, columns: ColumnGroups) -> float:
        """The score of not splitting, from the columns last scored: a last bin sends all rows one way."""
        terms, end = self._terms[int(columns.offsets[-1])], int(columns.offsets[columns.one_hot.argmin() + 1])
        numerator, denominator = (float(self._backend.download(terms[i][end - 1 : end])[0]) for i in (0, 1))
        cosine = self._options.score_function.endswith("Cosine")
        return numerator / math.sqrt(denominator + 1e-100) if cosine else numerator
