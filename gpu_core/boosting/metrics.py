"""The metrics of the learn or the eval rows after each tree."""

from dataclasses import replace

import numpy as np

from gpu_core.arrays import Floats, Longs
from gpu_core.backends.contracts.raw_scores import MeasureSum, RowLoss
from gpu_core.backends.fixed_point import exact_sum, scale_for, term_limit
from gpu_core.boosting.sorted_metrics import SortedMetricTracker
from gpu_core.dataset.dataset import Dataset
from gpu_core.dataset.reported import reported_metrics, rows_without_scores
from gpu_core.objectives.metric import Measure, Metric, ScoredRows, SummedMetric
from gpu_core.objectives.ranking import GroupLoss
from gpu_core.shards.communicator import Shards
from gpu_core.shards.ranking import GroupShard
from gpu_core.shards.shard import Shard

# By metric, the row and the scale of each of its sums.
_Places = dict[str, list[tuple[int, float]]]


class MetricTracker:
    """Measures the metrics of the learn rows, or of the eval rows.

    A metric that is a sum over rows is added up on the devices, and one that sorts is left to `SortedMetricTracker`.
    For the others, the raw scores are gathered once.
    """

    def __init__(self, data: Dataset, shards: Shards, on_eval: bool) -> None:
        self._rows = slice(data.learn_count, None) if on_eval else slice(data.learn_count)
        self._data = data
        self._shards, self._recorded = shards, shards.new_recorder()
        self._on_eval = on_eval
        self._queued: dict[int, tuple[_Places, Longs]] = {}  # by iteration
        self._weight = data.metric_weight[self._rows]
        self._metrics = reported_metrics(data, on_eval)
        if not self._metrics:
            return
        self._without_scores = rows_without_scores(data, on_eval)
        self._total_weight = exact_sum(self._weight)
        self._limit = term_limit(len(self._weight))
        self._summed = {name: summed for name, metric in self._metrics.items() if (summed := self._as_sums(metric))}
        self._sorted = SortedMetricTracker(self._metrics, self._without_scores, shards, on_eval)
        self._group_loss = GroupLossTracker(data, shards, on_eval) if isinstance(data.loss, GroupLoss) else None
        self._sums = {each: self._plan_sum(each) for summed in self._summed.values() for each in summed.measures}

    def queue_sums(self, iteration: int) -> None:
        """Have the sums behind this tree's metrics added up ahead of `measure`."""
        if self._metrics:
            self._queued = {iteration: self._recorded(self._sum_measures, self._due_metrics(iteration))}

    def measure(self, iteration: int) -> dict[str, float | None]:
        """The metrics that are due after this tree, by name. One that is undefined on these rows is None."""
        if not self._metrics:
            return {}
        scored: ScoredRows | None = None
        due = self._due_metrics(iteration)
        if iteration not in self._queued:
            self.queue_sums(iteration)
        places, sums = self._queued.pop(iteration)
        limbs = sums.tolist()
        results: dict[str, float | None] = {}
        by_sorting = self._sorted.measure(due)
        for name in due:
            if name in by_sorting:
                results[name] = by_sorting[name]
                continue
            if self._group_loss and name == self._data.options.loss_function:
                results[name] = self._group_loss.measure()
                continue
            if summed := self._summed.get(name):
                totals = [(limbs[at][0] + limbs[at][1] / self._limit) / scale for at, scale in places[name]]
                results[name] = summed.finish([total / self._total_weight for total in totals])
                continue
            scored = scored or replace(self._without_scores, raw=self._gather_scores())
            results[name] = self._metrics[name].compute(scored)
        return results

    def _due_metrics(self, iteration: int) -> tuple[str, ...]:
        """The metrics to measure after this tree, under `metric_period`.

        Eval rows that decide something always get their loss and eval metric, so the period cannot change the model.
        """
        options = self._data.options
        if iteration % options.metric_period == 0 or iteration == options.iterations - 1:
            return tuple(self._metrics)
        decides = self._on_eval and (options.use_best_model or options.od_type is not None)
        deciding = (options.loss_function, options.eval_metric) if decides else ()
        return tuple(name for name in self._metrics if name in deciding)

    def _gather_scores(self) -> Floats:
        return np.hstack(self._shards.gather(Shard.scores, self._on_eval))

    def _as_sums(self, metric: Metric) -> SummedMetric | None:
        """The metric as sums that the devices can add, or None. They hold the rows' weights, and no others."""
        return metric.summed(self._without_scores) if metric.use_weights or np.ptp(self._weight) == 0 else None

    def _plan_sum(self, measure: Measure) -> MeasureSum:
        """Choose the fixed-point scale at which a measure is summed."""
        data, bound = self._data, measure.bound
        row_loss = RowLoss(data.loss.kind, np.array([measure.parameters], np.float64))
        if measure.loss is not None:
            # Sums have two limbs, so these bounds can be generous.
            bound = max(measure.loss.bounds(start).cost for start in (data.start, data.start_of(self._rows)))
            row_loss = measure.loss.row_loss(data.dimensions)
        return MeasureSum(measure.kind, row_loss, scale_for(float(self._weight.max()) * bound, self._limit))

    def _sum_measures(self, names: tuple[str, ...]) -> tuple[_Places, Longs]:
        """Download the sums behind these metrics in one copy, and say where each metric's are, with their scales."""
        summed = {name: self._summed[name].measures for name in names if name in self._summed}
        measures = list(dict.fromkeys(each for own in summed.values() for each in own))
        if not measures:
            return {}, np.empty((0, 2), np.int64)
        places = {
            name: [(measures.index(each), self._sums[each].scale) for each in own] for name, own in summed.items()
        }
        sums = [self._sums[each] for each in measures]
        return places, self._shards.reduce(Shard.sum_measures, sums, self._on_eval, self._limit)


class GroupLossTracker:
    """Measures a ranking loss, whose costs the shards compute group by group."""

    def __init__(self, data: Dataset, shards: Shards, on_eval: bool) -> None:
        assert isinstance(data.loss, GroupLoss)
        rows = slice(data.learn_count, None) if on_eval else slice(data.learn_count)
        weight = data.weight[rows]
        self._loss, self._shards, self._on_eval = data.loss, shards, on_eval
        self._total_weight = data.loss.total_weight(data.target[rows], weight, data.partners.of_rows(rows))
        self._limit = term_limit(len(weight))
        bound = max(data.bounds.cost, data.loss.bounds(data.start_of(rows)).cost)
        self._scale = scale_for(float(weight.max()) * bound, self._limit)

    def measure(self) -> float | None:
        if not self._total_weight:
            return None
        high, low = self._shards.reduce(GroupShard.sum_costs, self._on_eval, self._scale, self._limit)[0]
        return self._loss.reported(float(high + low / self._limit) / self._scale / self._total_weight, 1)
