"""Continues a baseline for a few trees at several points, once with each set of columns.

Random numbers are keyed by the tree's number, so every continuation from one point shares them. The one without any
set would therefore be the baseline's own next trees, bit for bit, and is replayed instead of grown.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpu_core.backends.interface import Backend
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.factory import find_trainer
from gpu_core.boosting.history import History
from gpu_core.boosting.reading import read_dataset
from gpu_core.boosting.set_up import local_shards
from gpu_core.boosting.shard import Shard
from gpu_core.boosting.shards import Shards
from gpu_core.boosting.shrinking import shrink_scores
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.estimators.fits import FitStore
from gpu_core.feature_sets.design import Design, ExperimentSchedule
from gpu_core.feature_sets.judging import _PairedTest, SetEffect
from gpu_core.objectives.loss import Floats
from gpu_core.objectives.metrics import read_metric
from gpu_core.plan import Plan
from gpu_core.sharding.cluster import Cluster, Connection
from gpu_core.sharding.layouts import collect_ctr_tables, distribute
from gpu_core.trees.feature_weights import FeatureWeights

# Hears, after every tree, what share of the continuations is done. An exception in it ends the evaluation.
Progress = Callable[[float], None]


@dataclass(frozen=True)
class Findings:
    metric: str
    larger_is_better: bool
    baseline_trees: int  # up to its best iteration
    baseline_score: float | None
    schedule: ExperimentSchedule
    worths: dict[str, SetEffect]


def evaluate_sets(
    plan: Plan,
    design: Design,
    baseline: Snapshot,
    backend: Backend,
    *,
    names: Sequence[str] | None = None,
    cluster: Cluster | None = None,
    fits: FitStore | None = None,
    progress: Progress = lambda _: None,
) -> Findings:
    """`baseline` and `fits` are of a finished training of `design.baseline(plan)`.

    `names` picks some of the sets, which changes nothing that is found for them.
    """
    names = list(design.feature_sets if names is None else names)
    connection = Connection(cluster, None) if cluster else None
    plan = replace(plan, options=baseline.as_begun(plan.options))
    data = read_dataset(design.baseline(plan), keep_bins=connection is None, fits=fits)
    baseline.bind(data)
    shards = distribute(data, backend, connection) if connection else local_shards(data, backend)

    metric = data.options.eval_metric
    larger_is_better = read_metric(metric).larger_is_better
    history = History(data.options, larger_is_better)
    for record in baseline.records:
        history.restore(record)
    trees = len(baseline.records) if history.best_iteration is None else history.best_iteration + 1
    schedule = design.schedule(trees, data.options.iterations)

    weights = [FeatureWeights(design.weights(plan, design.feature_sets[name]), data.features) for name in names]
    trained = _Baseline(data, shards, baseline, len(names) * len(schedule.starts) * schedule.size, progress)
    test, changes = _PairedTest(data, in_time_order=plan.options.has_time or plan.roles.time_column is not None), []
    for start in schedule.starts:
        trained.follow_baseline(start)
        with_sets = [trained.continued(each, schedule.size) for each in weights]
        trained.follow_baseline(start + schedule.size)
        values = test.measure([trained.eval_scores(), *with_sets])
        changes.append(values[1:] - values[0])
    if connection:
        collect_ctr_tables(data, connection, [])
    worths = dict(zip(names, map(test.worth, np.stack(changes, axis=1)), strict=True))
    return Findings(metric, larger_is_better, trees, baseline.records[trees - 1].eval.get(metric), schedule, worths)


class _Baseline:
    """One pass along the baseline's trees, with detours."""

    def __init__(self, data: Dataset, shards: Shards, baseline: Snapshot, to_grow: int, progress: Progress) -> None:
        self._data, self._shards = data, shards
        self._booster = find_trainer(data.options.loss_function, data.options.grow_policy)(data, shards)
        self._updates = baseline.updates()
        self._grown, self._to_grow, self._progress = 0, to_grow, progress

    def follow_baseline(self, trees: int) -> None:
        """A baseline that stopped before so many trees is grown on."""
        while len(self._booster.trees) < trees:
            shrink_scores(self._data, self._shards)
            if (update := next(self._updates, None)) is None:
                self._booster.grow_tree()
            else:
                self._booster.replay(update)
            self._progress(self._grown / self._to_grow)

    def continued(self, weights: FeatureWeights, trees: int) -> Floats:
        """The eval rows' scores after so many more trees, which are then discarded."""
        with self._booster.temporary_trees(weights):
            for _ in range(trees):
                shrink_scores(self._data, self._shards)
                self._booster.grow_tree()
                self._grown += 1
                self._progress(self._grown / self._to_grow)
            return self.eval_scores()

    def eval_scores(self) -> Floats:
        return np.hstack(self._shards.gather(Shard.scores, True))
