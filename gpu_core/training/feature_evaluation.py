"""Model-based feature evaluation: what sets of columns are worth, from short continuations of one baseline model."""

import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gpu_core.arrays import Floats
from gpu_core.backends.interface import Backend
from gpu_core.boosting.history import History
from gpu_core.boosting.loop import Booster
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.cluster.connection import Cluster
from gpu_core.cluster.partitions import collect_ctr_tables
from gpu_core.cluster.replicas import new_booster
from gpu_core.dataset.groups import group_starts
from gpu_core.dataset.task import encode_targets
from gpu_core.errors import InvalidInput, Problem
from gpu_core.features.estimation import FitStore
from gpu_core.objectives.metrics import read_metric
from gpu_core.shards.communicator import Shards
from gpu_core.shards.shard import Shard
from gpu_core.suggestions import suggest
from gpu_core.training.jackknife import Jackknife, jackknife_variance
from gpu_core.training.plan import Plan
from gpu_core.training.run import load_shards

_FEWEST_EVAL_UNITS = 10  # eval rows or groups
_FEWEST_EXPERIMENTS = 2
_DEFAULT_EXPERIMENTS = 10
# Four sets' continuations outweigh the replay that they share, and a long list still spreads over the workers.
_SETS_IN_BATCH = 4

Verdict = Literal["useful", "harmful", "inconclusive"]

# Student's t at 97.5%, for 1 to 19 degrees of freedom. The last also serves for more, a little cautiously.
_STUDENT_T = (
    12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228,
    2.201, 2.179, 2.160, 2.145, 2.131, 2.120, 2.110, 2.101, 2.093,
)  # fmt: skip

# Called after every tree with the share of the continuations that is done. An exception in it ends the evaluation.
Progress = Callable[[float], None]


@dataclass(frozen=True)
class ExperimentSchedule:
    """Where along the baseline the continuations start, and how long they are."""

    offset: int  # how many trees before the baseline's best iteration the first one starts
    size: int  # of each continuation, in trees
    starts: range  # the baseline's trees before each one


@dataclass(frozen=True)
class ExperimentDesign:
    """The sets of columns to evaluate, and the experiments' sizes. A size of None follows the baseline's length."""

    feature_sets: Mapping[str, Sequence[str]]
    offset: int | None = None
    experiment_count: int | None = None
    experiment_size: int | None = None

    def check(self, plan: Plan) -> None:
        """Raises `InvalidInput` with all that would keep it from being carried out on this plan."""
        if problems := [*self._set_problems(plan), *self._size_problems(plan), *_eval_problems(plan)]:
            raise InvalidInput(*problems)

    def baseline(self, plan: Plan) -> Plan:
        """The plan of the baseline, which has none of the evaluated columns.

        They stay in the plan at no weight, so that all continuations share its rows and draws.
        """
        return replace(plan, options=plan.options.model_copy(update={"feature_weights": self.weights(plan)}))

    def weights(self, plan: Plan, added: Sequence[str] = ()) -> dict[str, float]:
        """The plan's `feature_weights`, with 0 for every evaluated column that is not `added`."""
        left_out = dict.fromkeys(self._evaluated() - set(added), 0.0)
        return dict(sorted({**(plan.options.feature_weights or {}), **left_out}.items()))

    def schedule(self, best_trees: int, iterations: int) -> ExperimentSchedule:
        """Place the continuations along the baseline.

        By default there are ten in its second half, which add up to a tenth of its trees.
        """
        room = self.offset or iterations
        count = self.experiment_count or min(_DEFAULT_EXPERIMENTS, room // (self.experiment_size or 1))
        size = self.experiment_size or min(max(2, best_trees // (10 * count)), room // count)
        offset = self.offset or max(best_trees // 2, count * size)
        first, gap = max(0, best_trees - offset), offset // count
        return ExperimentSchedule(offset, size, range(first, first + gap * count, gap))

    def batches(self) -> list[list[str]]:
        """The names of the sets that are evaluated in one pass along the baseline."""
        names = list(self.feature_sets)
        return [names[first : first + _SETS_IN_BATCH] for first in range(0, len(names), _SETS_IN_BATCH)]

    def _evaluated(self) -> set[str]:
        return {column for columns in self.feature_sets.values() for column in columns}

    def _set_problems(self, plan: Plan) -> Iterator[Problem]:
        features, weights = [column.name for column in plan.columns], plan.options.feature_weights or {}
        if not self.feature_sets:
            yield Problem("There is no set of columns to evaluate. Name at least one.", "feature_sets")
        for name, columns in self.feature_sets.items():
            if not name.strip() or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
                yield Problem(f"A set needs a name of readable text, not {name!r}.", "feature_sets")
            if not columns:
                yield Problem(f"The set {name!r} has no columns.", "feature_sets")
            for column, count in Counter(columns).items():
                if fault := _column_fault(plan, column, features) or ("more than once." if count > 1 else None):
                    yield Problem(f"The set {name!r} names {column!r}, {fault}", "feature_sets", column)
        if self._evaluated().issuperset(column for column in features if weights.get(column) != 0):
            message = "The baseline has none of the sets' columns, and no other is left to it. Evaluate fewer at once."
            yield Problem(message, "feature_sets")

    def _size_problems(self, plan: Plan) -> Iterator[Problem]:
        iterations = plan.options.iterations
        count = _FEWEST_EXPERIMENTS if self.experiment_count is None else self.experiment_count
        size = 1 if self.experiment_size is None else self.experiment_size
        if count < _FEWEST_EXPERIMENTS:
            message = f"experiment_count must be at least {_FEWEST_EXPERIMENTS}: the interval needs their spread."
            yield Problem(message, "experiment_count")
        elif size < 1:
            yield Problem("experiment_size must be at least 1.", "experiment_size")
        elif self.offset is not None and self.offset > iterations:
            yield Problem(f"offset cannot exceed iterations, which is {iterations}.", "offset")
        elif count * size > (room := iterations if self.offset is None else self.offset):
            limit = "iterations" if self.offset is None else "offset"
            message = (
                f"{count} continuations (experiment_count) of length {size} (experiment_size) need {count * size} "
                f"trees, but {limit} is {room}."
            )
            yield Problem(message, "params.iterations" if self.offset is None else "offset")


@dataclass(frozen=True)
class SetEffect:
    """The metric with the set minus without it, and its 95% interval. What the metric leaves undefined is None."""

    change: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    changes: list[float | None]  # by continuation


@dataclass(frozen=True)
class FeatureEvaluationResult:
    """The baseline's eval metric, and each set's effect on it."""

    metric: str
    larger_is_better: bool
    baseline_trees: int  # up to its best iteration
    baseline_score: float | None
    schedule: ExperimentSchedule
    effects: dict[str, SetEffect]  # by the set's name


def evaluate_sets(
    plan: Plan,
    design: ExperimentDesign,
    baseline: Snapshot,
    backend: Backend,
    *,
    names: Sequence[str] | None = None,
    cluster: Cluster | None = None,
    fits: FitStore | None = None,
    progress: Progress = lambda _: None,
) -> FeatureEvaluationResult:
    """Continue a baseline for a few trees at several points, once with each set of columns, and compare the metrics.

    Random numbers are keyed by the tree's number, so every continuation from one point shares them. The one without any
    set would therefore be the baseline's own next trees, bit for bit, and is replayed instead of grown.

    `baseline` and `fits` are of a finished training of `design.baseline(plan)`. `names` selects some of the sets, which
    changes nothing that is found for them.
    """
    names = list(design.feature_sets if names is None else names)
    plan = replace(plan, options=baseline.as_begun(plan.options))
    data, shards, connection = load_shards(design.baseline(plan), backend, cluster, baseline, fits)

    metric = data.options.eval_metric
    larger_is_better = read_metric(metric).larger_is_better
    history = History(data.options, larger_is_better)
    for record in baseline.records:
        history.restore(record)
    trees = len(baseline.records) if history.best_iteration is None else history.best_iteration + 1
    schedule = design.schedule(trees, data.options.iterations)

    weights = [FeatureWeights(design.weights(plan, design.feature_sets[name]), data.features) for name in names]
    booster = new_booster(data, shards, connection)
    run = _BaselineRun(booster, shards, baseline, len(names) * len(schedule.starts) * schedule.size, progress)
    jackknife, changes = Jackknife(plan), []
    for start in schedule.starts:
        run.advance_to(start)
        with_sets = [run.continue_with(each, schedule.size) for each in weights]
        run.advance_to(start + schedule.size)
        values = jackknife.measure([run.eval_scores(), *with_sets])
        changes.append(values[1:] - values[0])
    if connection:
        collect_ctr_tables(data, connection, [])  # so that the shards free their rows
    effects = {name: _effect(own, larger_is_better) for name, own in zip(names, np.stack(changes, axis=1), strict=True)}
    return FeatureEvaluationResult(
        metric, larger_is_better, trees, baseline.records[trees - 1].eval.get(metric), schedule, effects
    )


class _BaselineRun:
    """Replays the baseline's trees, and continues them with temporary ones on the way."""

    def __init__(self, booster: Booster, shards: Shards, baseline: Snapshot, to_grow: int, progress: Progress) -> None:
        self._shards = shards
        self._booster = booster
        self._updates = baseline.updates()
        self._grown, self._to_grow, self._progress = 0, to_grow, progress

    def advance_to(self, trees: int) -> None:
        """Replay the baseline up to so many trees. One that stopped before that is grown on."""
        while len(self._booster.trees) < trees:
            if (update := next(self._updates, None)) is None:
                self._booster.grow_tree()
            else:
                self._booster.replay(update)
            self._progress(self._grown / self._to_grow)

    def continue_with(self, weights: FeatureWeights, trees: int) -> Floats:
        """The eval rows' scores after so many more trees, which are then discarded."""
        with self._booster.temporary_trees(weights):
            for _ in range(trees):
                self._booster.grow_tree()
                self._grown += 1
                self._progress(self._grown / self._to_grow)
            return self.eval_scores()

    def eval_scores(self) -> Floats:
        return np.hstack(self._shards.gather(Shard.scores, True))


def _effect(changes: Floats, larger_is_better: bool) -> SetEffect:
    """Estimate a set's mean change in the eval metric from `changes` [continuations, 1 + blocks], and how sure that is.

    All continuations are scored on the same rows, so a split that happens to suit those rows suits them every time, and
    more continuations would only make that luck look certain. The interval therefore has two terms: a jackknife over
    blocks of eval rows, which asks what other rows would have said, and the spread among the continuations.
    """
    changes = np.ascontiguousarray(changes)  # NumPy adds in an order that follows the layout
    each, without_block = changes[:, 0], changes[:, 1:].mean(axis=0)
    change = float(each.mean())
    from_rows = _student_t(len(without_block) - 1) * math.sqrt(jackknife_variance(without_block))
    from_continuations = _student_t(len(each) - 1) * math.sqrt(each.var(ddof=1) / len(each))
    margin = math.hypot(from_rows, from_continuations)
    gain = change if larger_is_better else -change
    verdict: Verdict = "useful" if gain > margin else "harmful" if gain < -margin else "inconclusive"
    low, high = _finite_or_none(change - margin), _finite_or_none(change + margin)
    return SetEffect(_finite_or_none(change), low, high, verdict, [_finite_or_none(value) for value in each.tolist()])


def _column_fault(plan: Plan, column: str, features: Sequence[str]) -> str | None:
    if column in plan.options.ignored_features:
        return "which is in ignored_features."
    if column not in features:
        return f"which is not a feature.{suggest(column, features)}"
    if (plan.options.feature_weights or {}).get(column) == 0:
        return "whose weight in feature_weights is 0."
    if plan.init_model is not None and column in plan.init_model.features:
        return "which init_model reads, so the baseline could not be without it."
    return None


def _eval_problems(plan: Plan) -> Iterator[Problem]:
    rows, group_id = plan.eval, plan.roles.group_id
    units = 0 if rows is None else len(rows) if group_id is None else len(group_starts(rows.column(group_id))) - 1
    if rows is None or units < _FEWEST_EVAL_UNITS:
        message = (
            f"Feature evaluation needs at least {_FEWEST_EVAL_UNITS} eval {'groups' if group_id else 'rows'}, and "
            f"there are {units}. Give a larger eval set or eval_fraction."
        )
        yield Problem(message, "eval_fraction")
    elif plan.pairs is None:
        targets = encode_targets(rows, plan.roles, plan.labels)
        if (targets == targets[:, :1]).all():
            message = f"Every eval row has the same {plan.roles.target!r}, so they cannot show what a column is worth."
            yield Problem(message, "eval_fraction")


def _student_t(degrees: int) -> float:
    return _STUDENT_T[min(degrees, len(_STUDENT_T)) - 1]


def _finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None
