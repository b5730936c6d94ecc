"""The metrics of the learn or the eval rows after each tree."""

from collections.abc import Sequence

import numpy as np

from gpu_core.backends.fixed_point import exact_sum, scale_for, term_limit, weighted_mean
from gpu_core.backends.measure_kinds import MeasureKind
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shards import Shards
from gpu_core.objectives.metrics import METRICS, GatheredMetric


class Evaluation:
    def __init__(self, data: Dataset, shards: Shards, on_eval: bool) -> None:
        rows = slice(data.learn_count, None) if on_eval else slice(data.learn_count)
        self._data = data
        self._shards = shards
        self._on_eval = on_eval
        self._target, self._weight = data.target[rows], data.metric_weight[rows]
        self._names = _reported_metrics(data, on_eval) if len(self._target) else []
        if not self._names:
            return
        self._total_weight = exact_sum(self._weight)
        deviations = self._target - weighted_mean(self._target, self._weight)
        self._variance = weighted_mean(deviations * deviations, self._weight)

        # Sums have two limbs, so these bounds can be generous.
        starts = data.start, data.start_of(rows)
        cost, spread = max(data.loss.bounds(start).cost for start in starts), max(start.spread for start in starts)
        bounds = {MeasureKind.LOSS: cost, MeasureKind.ABSOLUTE_ERROR: 1024 * spread}
        self._limit, largest = term_limit(len(self._target)), float(self._weight.max())
        self._scales = {kind: scale_for(largest * bounds.get(kind, 1.0), self._limit) for kind in MeasureKind}

    def measure(self) -> dict[str, float | None]:
        means: dict[MeasureKind, float] = {}
        results: dict[str, float | None] = {}
        for name in self._names:
            if name == self._data.options.loss_function:
                results[name] = self._data.loss.reported(self._mean(MeasureKind.LOSS), self._data.dimensions)
                continue
            metric = METRICS[name]
            if isinstance(metric, GatheredMetric):
                scores = np.hstack([shard.scores(self._on_eval) for shard in self._shards])
                results[name] = metric.compute(self._target, scores, self._weight)
                continue
            if metric.measure not in means:
                means[metric.measure] = self._mean(metric.measure)
            results[name] = metric.finish(means[metric.measure], self._variance)
        return results

    def _mean(self, kind: MeasureKind) -> float:
        scale = self._scales[kind]
        high, low = self._shards.total(lambda shard: shard.sum_measure(kind, self._on_eval, scale, self._limit))
        return float(high + low / self._limit) / scale / self._total_weight


def _reported_metrics(data: Dataset, on_eval: bool) -> Sequence[str]:
    """A metric that sorts all rows would cost more than the tree, so the learn rows get it only if no others can."""
    options = data.options
    names = dict.fromkeys([options.loss_function, options.eval_metric, *options.custom_metric])
    gathers = on_eval or len(data.target) == data.learn_count
    return [name for name in names if gathers or not isinstance(METRICS.get(name), GatheredMetric)]
