"""The boosting loop.

Shards hold the rows and their raw scores. There is a set of scores for each permutation, or under Ordered boosting for
each fold (`dataset.score_layout`); nothing else differs between Plain and Ordered boosting.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from gpu_core.boosting.history import History, IterationRecord
from gpu_core.boosting.metrics import MetricTracker
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.dataset.dataset import Dataset
from gpu_core.dataset.score_layout import model_leaves
from gpu_core.model.trees import Tree
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.randomness import Purpose, random_bits, stream_key
from gpu_core.shards.communicator import Shards
from gpu_core.shards.shard import Shard
from gpu_core.trees.factory import new_grower
from gpu_core.trees.grower import TreeUpdate
from gpu_core.trees.resident import ResidentGrower
from gpu_core.trees.sampling import Sampler


class Booster:
    """Adds trees to a dataset's raw scores, one at a time."""

    def __init__(self, data: Dataset, shards: Shards) -> None:
        self.trees: list[Tree] = []
        self._data, self._options, self._shards = data, data.options, shards
        self._sampler = Sampler(data, shards)
        self._grower = new_grower(data, shards, self._sampler.sampling)
        self._trackers: Sequence[MetricTracker] = ()  # only while `boost` runs
        self._searched_permutations = max(1, data.permutation_count - 1)
        self._permutation_key = stream_key(data.options.random_seed, Purpose.SEARCH_PERMUTATION)

    def boost(self, history: History, snapshot: Snapshot | None) -> Iterator[IterationRecord]:
        """Grow trees until there are enough or they overfit, and yield each one's metrics."""
        on_learn = MetricTracker(self._data, self._shards, on_eval=False)
        on_eval = MetricTracker(self._data, self._shards, on_eval=True)
        self._trackers = on_learn, on_eval
        history.start()
        while not history.overfitted and (number := len(self.trees)) < self._options.iterations:
            update = self.grow_tree()
            record = history.add(on_learn.measure(number), on_eval.measure(number))
            if snapshot is not None:
                snapshot.add(update, record)
            yield record
        self._trackers = ()

    def grow_tree(self) -> TreeUpdate:
        """Do one iteration of gradient boosting."""
        number = len(self.trees)
        self._shrink_scores()
        permutation = self._search_permutation(number)

        # Derivatives of the loss at each row's raw score, and the sample that the splits are searched on.
        self._sampler.draw(number, permutation, self.trees[-1].leaf_values if self.trees else None)

        # Structure from the sample, then leaf values from all learn rows.
        grower, depth = self._grower, self._options.depth_of(number)
        if isinstance(grower, ResidentGrower):
            with self._shards.backend.one_wait():
                queued = grower.queue_tree(permutation, depth)
                self._queue_ahead(number)
            update = grower.read_tree(queued)
            self.trees.append(grower.finish(update, model_leaves(update.values, self._options.average_permutations)))
        else:
            update = grower.estimate_leaves(grower.find_structure(permutation, depth), permutation)
            self._update_scores(update)
        return update

    def resume(self, history: History, snapshot: Snapshot) -> Iterator[IterationRecord]:
        """Replay a snapshot's trees, and yield each one's stored metrics."""
        for update, record in zip(snapshot.updates(), snapshot.records, strict=True):
            self.replay(update)
            history.restore(record)
            yield record
        self._shards.gather(Shard.synchronize)  # or the replay would count against the time limit

    def replay(self, update: TreeUpdate) -> None:
        """Add a tree that `grow_tree` returned in an earlier run."""
        self._shrink_scores()
        self._grower.restore(update)
        self._update_scores(update)

    @contextmanager
    def temporary_trees(self, weights: FeatureWeights) -> Iterator[None]:
        """Search with these feature weights inside the block, and roll its trees back afterwards."""
        count = len(self.trees)
        self._shards.broadcast(Shard.keep_scores)
        self._grower.begin_temporary_trees(weights)
        yield
        self._grower.end_temporary_trees()
        self._shards.broadcast(Shard.restore_scores)
        del self.trees[count:]

    def _search_permutation(self, number: int) -> int:
        """Draw the permutation that a tree is searched on. Of several, the last only ever has leaves fitted to it."""
        return int(random_bits(self._permutation_key, number)) % self._searched_permutations

    def _queue_ahead(self, number: int) -> None:
        """Queue what `boost` will ask for after this tree, so that one wait for the device serves for all of it."""
        for tracker in self._trackers:
            tracker.queue_sums(number)
        # Shrinking changes the raw scores before the next derivatives.
        if self._trackers and number + 1 < self._options.iterations and not self._options.model_shrink_rate:
            self._sampler.compute_derivatives(self._search_permutation(number + 1))

    def _shrink_scores(self) -> None:
        if self._options.model_shrink_rate:
            self._shards.broadcast(Shard.shrink_scores, self._data.bias, _shrink_factor(self._options))

    def _update_scores(self, update: TreeUpdate) -> None:
        model_values = model_leaves(update.values, self._options.average_permutations)
        self._shards.broadcast(Shard.add_leaves, update.values, model_values)
        self.trees.append(self._grower.finish(update, model_values))


def shrunk_trees(trees: Sequence[Tree], options: ResolvedOptions) -> list[Tree]:
    """Apply `model_shrink_rate` to the trees: each is scaled down once for every tree that follows it."""
    if not options.model_shrink_rate:
        return list(trees)
    shrunk, scale = [], 1.0
    for tree in reversed(trees):
        shrunk.append(replace(tree, leaf_values=tree.leaf_values * scale))
        scale *= _shrink_factor(options)
    return shrunk[::-1]


def _shrink_factor(options: ResolvedOptions) -> float:
    return 1 - options.model_shrink_rate * options.learning_rate
