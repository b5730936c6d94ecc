"""Scoring the split candidates of one level of an oblivious tree: from histograms to the level's split.

Each shard has a scorer for its share of the columns. `score` finds each of those columns' best split, and `select`
chooses among those of all the shards.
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
from gpu_core.shards.communicator import Shards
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

    def __init__(self, data: Dataset, shards: Shards) -> None:
        sums, self._peers = shards.histogram_source, shards.peers
        assert sums is not None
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
            if (own := self._sums.scored_part(batch)).size:
                winners = self._winners[own.first : own.first + own.size]
                self._backend.choose_splits(terms, own.columns, rule, level, winners)
        self._host_winners = self._columns.end_level(self._winners)

    def select(self, level: int, permutation: int | None, sampling: Sampling) -> None:
        """Choose the level's split under `rsm`, `model_size_reg` and the feature weights, and divide the sample.

        The last level gets no `permutation`, since its sample need not be divided.
        """
        columns, winners = self._columns, self._winners
        if self._peers.size > 1:
            own = Findings(self._backend.download(winners), columns.table.key_counts)
            findings = merged(self._peers.all_gather(own))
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
        columns = self._sums.scored_part(batch).columns
        cells, first_node = int(columns.offsets[-1]), 0
        if cells not in self._terms:
            self._terms[cells] = self._backend.empty((2, cells), np.float64)
        for chunk in self._sums.level_histograms(batch, level):
            self._backend.score_splits(chunk, columns, rule, first_node, self._terms[cells])
            first_node += chunk.shape[0]
        return self._terms[cells]
