"""Plain boosting of Depthwise and Lossguide trees. A step's shape is its tree's `divided`."""

from collections.abc import Sequence

import numpy as np

from gpu_core.boosting.booster import Booster
from gpu_core.boosting.cursors import model_leaves
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shard import Shard
from gpu_core.boosting.shards import Shards
from gpu_core.boosting.steps import TreeUpdate
from gpu_core.model.branches import children_of
from gpu_core.model.structure import Tree
from gpu_core.trees.by_nodes import NodeSearch
from gpu_core.trees.candidates import Candidate
from gpu_core.trees.monotone import branching_order, estimate_in_order


class NodeBooster(Booster):
    _search: NodeSearch

    def __init__(self, data: Dataset, shards: Shards) -> None:
        super().__init__(data, shards)
        self._search = NodeSearch(data, shards)

    def grow_tree(self) -> TreeUpdate:
        data = self._data
        candidates, divided = self._search.find_splits(len(self.trees), *self._start_tree())
        self._mark(candidates, divided)
        weights = self._leaves.weigh(data.permutation_count - 1, len(candidates) + 1)[0]
        order = branching_order([candidate.split for candidate in candidates], divided, data.features.directions)
        values = estimate_in_order(self._leaves, len(weights), order)
        values *= data.options.learning_rate
        return self._add(TreeUpdate(candidates, divided, values, weights))

    def replay(self, update: TreeUpdate) -> None:
        for candidate in update.candidates:
            self._search.note_used(candidate)
        self._mark(update.candidates, update.shape)
        self._add(update)

    def _add(self, update: TreeUpdate) -> TreeUpdate:
        self._shards.broadcast(Shard.add_leaves, update.values)
        splits = tuple(candidate.split for candidate in update.candidates)
        leaves = model_leaves(update.values, self._data.options.average_permutations)
        self.trees.append(Tree(splits, leaves, update.weights, tuple(update.shape)))
        return update

    def _mark(self, candidates: Sequence[Candidate], divided: Sequence[int]) -> None:
        if candidates:
            self._shards.broadcast(Shard.mark_nodes, candidates, children_of(np.array(divided, np.int64)))
        else:
            self._shards.broadcast(Shard.mark_leaves, (), range(self._data.permutation_count))
