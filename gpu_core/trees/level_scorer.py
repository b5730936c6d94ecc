"""Scoring the split candidates of one level of an oblivious tree: from histograms to the level's split.

There is one scorer, or under FeatureParallel one for each shard's share of the columns. So a level takes two calls:
`score` finds each column's best split, and `select` chooses among those of all the scorers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu_core.arrays import Floats, Ints, Longs
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.contracts.search import ScoreRule, SelectionRule
from gpu_core.candidates.batches import Candidate, ColumnBatch
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.candidates.size_penalty import SizePenalty
from gpu_core.dataset.dataset import Dataset
from gpu_core.shards import histograms
from gpu_core.shards.communicator import SampleSums
from gpu_core.trees.sampling import score_rule


class Findings(NamedTuple):
    """What a scorer has found for the columns of a level, for the other scorers."""

    winners: Floats  # as `Backend.choose_splits` writes them, with a score of -inf for the others' columns
    key_counts: Longs


def merged(findings: Sequence[Findings]) -> Findings:
    """Take each column from the scorer that has it."""
    winners, key_counts = map(np.array, zip(*findings, strict=True))
    return Findings(winners[winners[..., 0].argmax(axis=0), np.arange(winners.shape[1])], key_counts.max(axis=0))


class LevelScorer:
    """Finds a level's best split among the columns that one process searches, and has the sample divided by it."""

    def __init__(self, data: Dataset, sums: SampleSums) -> None:
        self._data, self._sums, self._backend, self._columns = data, sums, sums.backend, sums.columns
        options, table = data.options, sums.columns.table
        # The nodes that a tree starts with: one, or under Ordered boosting each fold's body and tail.
        self._roots = len(data.score_layout(data.learn_count, data.learn_count).roots[0])
        self._most_cells = histograms.most_cells(data.statistics, self._roots << max(0, options.depth - 1))
        self._terms: dict[int, Array] = {}  # room for `score_splits`, by the number of cells
        self._winners = self._backend.upload(np.tile([-np.inf, 0.0, 0.0], (len(table.kinds), 1)))
        self._selection = SelectionRule(table.one_hot, table.penalties, table.weights, table.rsm_names, options.rsm)
        self._size_penalty = SizePenalty(self._backend, table, options.model_size_reg)
        self._host_winners: Floats | None = None
        self._splits: list[list[int]] = []  # of the last tree
        self._columns.weigh(data.feature_weights)

    def score(self, level: int, permutation: int, sampling: Sampling) -> None:
        """Find the best split of every column."""
        rule = score_rule(self._data, sampling, permutation, self._roots)
        if not level:
            self._columns.start_tree()
        for batch in self._columns.batches(level, permutation, self._most_cells):
            terms = self._score_batch(batch, level, rule)
            winners = self._winners[batch.first : batch.first + batch.size]
            self._backend.choose_splits(terms, batch.columns, rule, level, winners)
        self._host_winners = self._columns.end_level(self._winners)

    def findings(self) -> Findings:
        return Findings(self._backend.download(self._winners), self._columns.table.key_counts)

    def select(self, level: int, permutation: int | None, sampling: Sampling, findings: Findings | None) -> None:
        """Choose the level's split under `rsm`, `model_size_reg` and the feature weights, and divide the sample.

        If there are other scorers, it is chosen from the `findings` of all. The last level gets no `permutation`, since
        its sample need not be divided.
        """
        columns, winners = self._columns, self._winners
        if findings:
            winners, columns.table.key_counts[:] = self._backend.upload(findings.winners), findings.key_counts
        self._size_penalty.update(columns.host_splits[:level])
        if winners is self._winners and self._host_winners is not None:
            columns.select_on_host(self._host_winners, self._selection, sampling, level)
        else:
            self._backend.select_split(winners, self._selection, sampling, columns.splits, level)
        self._sums.take_split(level, permutation)

    def candidates(self, splits: Ints) -> list[Candidate]:
        """The tree's splits as candidates, up to the first level that has none."""
        self._splits = splits.tolist()
        return self._columns.candidates(self._splits)

    def restore(self, candidates: Sequence[Candidate]) -> None:
        """Take these splits, of a tree from an earlier run, as if they had been selected."""
        splits = self._columns.splits_of(candidates)
        self._backend.upload_into(self._columns.splits, splits)
        self._splits = splits.tolist()
        self._columns.start_tree()
        for level in range(len(candidates)):
            self._sums.take_split(level, None)

    def note_used(self, levels: int) -> None:
        """Lift the size penalty of the CTR tables of the last tree's first levels."""
        for split in self._splits[:levels]:
            self._size_penalty.lift(split[0])

    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        """Search with these feature weights until `end_temporary_trees`."""
        self._used_before = self._size_penalty.used[:]
        self._columns.weigh(weights)

    def end_temporary_trees(self) -> None:
        """Restore the feature weights, and forget the CTR tables that were used meanwhile."""
        self._size_penalty.reset(self._used_before)
        self._columns.weigh(self._data.feature_weights)

    def _score_batch(self, batch: ColumnBatch, level: int, rule: ScoreRule) -> Array:
        """Add up each split's terms over the level's nodes."""
        cells, first_node = int(batch.columns.offsets[-1]), 0
        if cells not in self._terms:
            self._terms[cells] = self._backend.empty((2, cells), np.float64)
        for chunk in self._sums.level_histograms(batch, level):
            self._backend.score_splits(chunk, batch.columns, rule, first_node, self._terms[cells])
            first_node += chunk.shape[0]
        return self._terms[cells]
