"""Boosting, a tree at a time. Plain and Ordered boosting differ only in their score sets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from gpu_core.boosting.history import History
from gpu_core.boosting.metrics import MetricTracker
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.dataset.dataset import Dataset
from gpu_core.model.trees import Tree
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.randomness import Purpose, stream_key
from gpu_core.shards.communicator import Shards
from gpu_core.shards.shard import Shard
from gpu_core.training.callbacks import Callback, StopReason
from gpu_core.trees.factory import find_trainer
from gpu_core.trees.grower import TreeUpdate
from gpu_core.trees.leaf_estimation import leaf_estimator
from gpu_core.trees.non_symmetric import NodeSearch
from gpu_core.trees.oblivious import (
    ObliviousSearch,
)
from gpu_core.trees.sampling import Sampling, plan_sampling


class Booster(ABC):
    _search: ObliviousSearch | NodeSearch

    def __init__(self, data: Dataset, shards: Shards) -> None:
        self.trees: list[Tree] = []
        self._data = data
        self._shards = shards
        self._leaves = leaf_estimator(data, shards)

    @abstractmethod
    def grow_tree(self) -> TreeUpdate:
        """Search a structure on one permutation, then fit its leaves to every score set apart."""

    @abstractmethod
    def replay(self, update: TreeUpdate) -> None:
        """Add a tree that `grow_tree` returned in an earlier run."""

    @contextmanager
    def temporary_trees(self, weights: FeatureWeights) -> Iterator[None]:
        """Trees that are grown in the block are searched by these weights, and leave no trace after it."""
        count = len(self.trees)
        self._shards.broadcast(Shard.keep_scores)
        self._search.begin_temporary_trees(weights)
        yield
        self._search.end_temporary_trees()
        self._shards.broadcast(Shard.restore_scores)
        del self.trees[count:]

    def _start_tree(self) -> tuple[int, Sampling]:
        """Pick the permutation that the next tree is searched on, and have the shards draw its sample."""
        data, number = self._data, len(self.trees)
        last = data.permutation_count - 1
        searched = int(stream_key(data.options.random_seed, Purpose.SEARCH_PERMUTATION, number)) % max(1, last)

        magnitudes = self._shards.reduce(Shard.compute_derivatives, searched)
        sampling = plan_sampling(data, number, magnitudes, self.trees[-1].leaf_values if self.trees else None)
        self._shards.broadcast(Shard.start_tree, searched, sampling.bootstrap, sampling.scales)
        return searched, sampling


def shrink_scores(data: Dataset, shards: Shards) -> None:
    if data.options.model_shrink_rate:
        shards.broadcast(Shard.shrink_scores, data.bias, _factor(data.options))


def shrunk_trees(trees: Sequence[Tree], options: ResolvedOptions) -> list[Tree]:
    """The trees as they stood when the last of them was added."""
    if not options.model_shrink_rate:
        return list(trees)
    shrunk, scale = [], 1.0
    for tree in reversed(trees):
        shrunk.append(replace(tree, leaf_values=tree.leaf_values * scale))
        scale *= _factor(options)
    return shrunk[::-1]


def _factor(options: ResolvedOptions) -> float:
    return 1 - options.model_shrink_rate * options.learning_rate


def _boost(
    data: Dataset, shards: Shards, history: History, callbacks: Sequence[Callback], snapshot: Snapshot | None
) -> tuple[list[Tree], StopReason]:
    booster = find_trainer(data.options.loss_function, data.options.grow_policy)(data, shards)
    on_learn, on_eval = MetricTracker(data, shards, on_eval=False), MetricTracker(data, shards, on_eval=True)
    if snapshot is not None:
        for update, record in zip(snapshot.updates(), snapshot.records, strict=True):
            shrink_scores(data, shards)
            booster.replay(update)
            history.restore(record)
            for callback in callbacks:
                callback.after_replayed_tree()
        shards.gather(Shard.catch_up)  # or the replay would count against the time limit
    history.start()
    while not history.overfitted and len(booster.trees) < data.options.iterations:
        shrink_scores(data, shards)
        update = booster.grow_tree()
        iteration = len(history.records)
        record = history.add(on_learn.measure(iteration), on_eval.measure(iteration))
        if snapshot is not None:
            snapshot.add(update, record)
        wishes = [callback.after_iteration(record) for callback in callbacks]
        if any(wishes) and not history.overfitted:
            return booster.trees, "callback"
    return booster.trees, "early_stopping" if history.overfitted else "iterations"
