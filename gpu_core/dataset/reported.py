"""The metrics that are reported on the learn and on the eval rows, and what those that sort keep on the device."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from gpu_core.backends.contracts.sorted_sums import SortedSum
from gpu_core.dataset.dataset import Dataset
from gpu_core.objectives.metric import Metric, ScoredRows, SortedMetric
from gpu_core.objectives.metrics import read_metric

# AUC's Mu has a sum for each pair of classes, and so stores every row once for each other class. This allows 8 classes.
_MOST_STORED_SUMS = 28


def reported_metrics(data: Dataset, on_eval: bool) -> dict[str, Metric]:
    """The metrics of the eval or the learn rows, by name. There are none if there are no such rows."""
    options, has_eval = data.options, len(data.target) > data.learn_count
    if on_eval and not has_eval:
        return {}
    metrics = {name: read_metric(name) for name in (options.loss_function, options.eval_metric, *options.custom_metric)}
    if not data.loss.has_value:
        del metrics[options.loss_function]
    return {name: metric for name, metric in metrics.items() if on_eval or _is_for_learn_rows(metric, has_eval)}


def rows_without_scores(data: Dataset, on_eval: bool) -> ScoredRows:
    """The eval or the learn rows as a metric takes them, with raw scores of shape [K, 0]."""
    rows = slice(data.learn_count, None) if on_eval else slice(data.learn_count)
    no_scores = np.empty((data.dimensions, 0))
    scored = ScoredRows(data.loss.output, data.targets[:, rows], no_scores, data.metric_weight[rows])
    return scored.in_groups(data.groups and data.groups.part(rows))


def sums_to_store(metrics: Mapping[str, Metric], rows: ScoredRows) -> Iterator[tuple[str, list[SortedSum]]]:
    """The name and the sums of each `SortedMetric` that has few enough of them to keep on the device."""
    for name, metric in metrics.items():
        if isinstance(metric, SortedMetric):
            counted = metric.counted(rows)
            sums = [] if counted is None else list(islice(metric.sorted_sums(counted), _MOST_STORED_SUMS + 1))
            if len(sums) <= _MOST_STORED_SUMS:
                yield name, sums


def _is_for_learn_rows(metric: Metric, has_eval: bool) -> bool:
    """Unless a hint says otherwise, the learn rows get a metric that sorts only if no other rows can."""
    return metric.hints == "skip_train~false" if metric.hints else not (metric.sorts and has_eval)
