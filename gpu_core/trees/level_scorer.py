"""The best split for one level of an oblivious tree, among the columns that one process searches."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.search import ColumnGroups, ScoreRule
from gpu_core.backends.cpu.search import best_column
from gpu_core.candidates.batches import Candidate, ColumnBatch
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.dataset.dataset import Dataset
from gpu_core.model.trees import CtrSplit, Split, Tensor
from gpu_core.options.ctr_descriptions import CtrType
from gpu_core.shards.communicator import SampleSums

_UNWEIGHTED = np.empty(0)


class Level(NamedTuple):
    splits: Sequence[Split]  # of the levels above
    permutation: int
    node_count: int
    rule: ScoreRule
    noise: float
    key: np.uint64


class LevelStatistics(NamedTuple):
    """What columns can be compared by only once all scorers have told it."""

    most_keys: int
    last_rank: int  # of the batch that `unsplit` is read from, or -1
    unsplit: float  # the score of the nodes as they are, if features have weights


class ScoredCandidate(NamedTuple):
    score: float
    rank: int  # of its kind of column. The lowest wins a tie.
    candidate: Candidate


class _ScoredBatch(NamedTuple):
    rank: int
    batch: ColumnBatch
    scores: NDArray[np.float64]  # each column's best
    bins: NDArray[np.int32]


class LevelScorer:
    def __init__(self, data: Dataset, sums: SampleSums) -> None:
        self._options, self._weights = data.options, data.feature_weights
        self._sums, self._backend = sums, sums.backend
        self._terms: dict[int, Array] = {}  # by the number of cells
        self._in_model: dict[Tensor, frozenset[CtrType]] = {}
        self._with_this_tree = self._in_model
        self._scored: list[_ScoredBatch] = []

    def score(self, level: Level) -> LevelStatistics:
        if level.splits:
            _add_tables(self._with_this_tree, level.splits[-1:])
        else:
            self._with_this_tree, self._scored = self._in_model.copy(), []
        self._sums.keep_histograms({scored.batch.name for scored in self._scored})
        kinds = self._sums.columns.by_rank(level.splits, level.permutation, self._with_this_tree)
        self._scored = [
            _ScoredBatch(rank, batch, *self._score(batch, level)) for rank, kind in enumerate(kinds) for batch in kind
        ]
        if not self._scored:
            return LevelStatistics(0, -1, 0.0)
        last = self._scored[-1]
        unsplit = self._unsplit_score(last.batch.columns) if self._weights else 0.0
        return LevelStatistics(max(scored.batch.most_keys for scored in self._scored), last.rank, unsplit)

    def best(self, most_keys: int, unsplit: float, key: np.uint64) -> ScoredCandidate | None:
        """Of the level last scored."""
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
                key,
            )
            if score > best:
                best, winner = score, (scored, column)
        if winner is None:
            return None
        scored, column = winner
        return ScoredCandidate(best, scored.rank, scored.batch.candidate(column, int(scored.bins[column])))

    def note_used(self, splits: Sequence[Split]) -> None:
        """Lift the size penalty of their CTR tables."""
        _add_tables(self._in_model, splits)

    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        """Search by these weights until `end_temporary_trees`, which also forgets the tables that were used meanwhile."""
        self._before_temporary_trees = self._weights, self._in_model.copy()
        self._weights = weights

    def end_temporary_trees(self) -> None:
        self._weights, self._in_model = self._before_temporary_trees

    def _score(self, batch: ColumnBatch, level: Level) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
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
        """From the columns last scored: a last bin sends all rows one way."""
        terms, end = self._terms[int(columns.offsets[-1])], int(columns.offsets[columns.one_hot.argmin() + 1])
        numerator, denominator = (float(self._backend.download(terms[i][end - 1 : end])[0]) for i in (0, 1))
        cosine = self._options.score_function.endswith("Cosine")
        return numerator / math.sqrt(denominator + 1e-100) if cosine else numerator


def _add_tables(in_model: dict[Tensor, frozenset[CtrType]], splits: Sequence[Split]) -> None:
    for split in splits:
        if isinstance(split, CtrSplit):
            in_model[split.tensor] = in_model.get(split.tensor, frozenset()) | {split.ctr.type}
