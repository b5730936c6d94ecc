"""The metrics of the learn or the eval rows after each tree."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_core.backends.fixed_point import exact_sum, scale_for, term_limit
from gpu_core.backends.interface import RowLoss
from gpu_core.backends.measure_kinds import MeasureKind
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shards import Shards
from gpu_core.objectives.loss import Floats
from gpu_core.objectives.metric import Metric, Summed
from gpu_core.objectives.metrics import read_metric
from gpu_core.objectives.scored import Scored
from gpu_core.objectives.value_metrics import variance_of


class _Sum(NamedTuple):
    summed: Summed
    row_loss: RowLoss
    scale: float


class Evaluation:
    """What adds up is added on the devices. For the rest, the scores are gathered once."""

    def __init__(self, data: Dataset, shards: Shards, on_eval: bool) -> None:
        self._rows = slice(data.learn_count, None) if on_eval else slice(data.learn_count)
        self._data = data
        self._shards = shards
        self._on_eval = on_eval
        self._weight = data.metric_weight[self._rows]
        self._metrics = _reported_metrics(data, on_eval) if len(self._weight) else {}
        if not self._metrics:
            return
        self._total_weight = exact_sum(self._weight)
        self._variance = variance_of(data.target[self._rows], self._weight)
        self._limit = term_limit(len(self._weight))
        self._sums = {name: planned for name, metric in self._metrics.items() if (planned := self._plan_sum(metric))}

    def measure(self, iteration: int) -> dict[str, float | None]:
        scored: Scored | None = None
        results: dict[str, float | None] = {}
        for name in self._due(iteration):
            if planned := self._sums.get(name):
                results[name] = planned.summed.finish(self._mean(planned), self._variance)
                continue
            scored = scored or replace(self._unscored, raw=self._scores())
            results[name] = self._metrics[name].compute(scored)
        return results

    def _due(self, iteration: int) -> list[str]:
        """Eval rows that decide something keep their loss and eval metric, so the period cannot change the model."""
        options = self._data.options
        if iteration % options.metric_period == 0 or iteration == options.iterations - 1:
            return list(self._metrics)
        decides = self._on_eval and (options.use_best_model or options.od_type is not None)
        return [name for name in self._metrics if decides and name in (options.loss_function, options.eval_metric)]

    @cached_property
    def _unscored(self) -> Scored:
        return Scored(self._data.loss.output, self._data.targets[:, self._rows], np.empty((0, 0)), self._weight)

    def _scores(self) -> Floats:
        return np.hstack([shard.scores(self._on_eval) for shard in self._shards])

    def _plan_sum(self, metric: Metric) -> _Sum | None:
        data = self._data
        summed = metric.summed(data.loss.output, data.dimensions)
        if summed is None or not (metric.use_weights or np.ptp(self._weight) == 0):
            return None
        loss = summed.loss or data.loss
        # Sums have two limbs, so these bounds can be generous.
        starts = data.start, data.start_of(self._rows)
        bound = max(loss.bounds(start).cost for start in starts) if summed.measure == MeasureKind.LOSS else 1.0
        return _Sum(summed, loss.row_loss(data.dimensions), scale_for(float(self._weight.max()) * bound, self._limit))

    def _mean(self, planned: _Sum) -> float:
        summed, row_loss, scale = planned
        high, low = self._shards.total(
            lambda shard: shard.sum_measure(summed.measure, row_loss, self._on_eval, scale, self._limit)
        )
        return float(high + low / self._limit) / scale / self._total_weight


def _reported_metrics(data: Dataset, on_eval: bool) -> dict[str, Metric]:
    options, has_eval = data.options, len(data.target) > data.learn_count
    metrics = {name: read_metric(name) for name in (options.loss_function, options.eval_metric, *options.custom_metric)}
    return {name: metric for name, metric in metrics.items() if on_eval or _is_for_learn_rows(metric, has_eval)}


def _is_for_learn_rows(metric: Metric, has_eval: bool) -> bool:
    """Unless a hint says otherwise, the learn rows get a metric that sorts only if no other rows can."""
    return metric.hints == "skip_train~false" if metric.hints else not (metric.sorts and has_eval)
