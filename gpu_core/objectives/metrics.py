"""The built-in metrics, and finding a metric by its description, such as `NDCG:top=10`. Every loss is a metric too."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gpu_core.arrays import Floats
from gpu_core.backends.constants import MeasureKind
from gpu_core.backends.cpu.losses import evaluate_tile
from gpu_core.objectives.classification_metrics import (
    AUC,
    F1,
    MCC,
    PRAUC,
    Accuracy,
    BalancedAccuracy,
    BrierScore,
    Precision,
    Recall,
    TotalF1,
)
from gpu_core.objectives.descriptions import (
    name_in,
    parameters_in,
    read_description,
    unsupported_error,
    with_parameters,
    write_description,
)
from gpu_core.objectives.loss import Loss, Output, Unit
from gpu_core.objectives.losses import LOSSES, read_loss
from gpu_core.objectives.metric import ONE_VALUE, TWO_CLASSES, HostEvaluated, Measure, Metric, ScoredRows, SummedMetric
from gpu_core.objectives.plugin_adapters import PluginLoss, PluginMetric
from gpu_core.objectives.plugins import CustomMetric, CustomObjective, PluginText, find_plugin, installed
from gpu_core.objectives.ranking_metrics import MAP, MRR, NDCG, PFound, RankMetric
from gpu_core.objectives.regression_metrics import MSLE, R2, SMAPE, MedianAbsoluteError

_BLOCK_ROWS = 4096
# The outputs that a loss can evaluate besides its own.
_OTHER_OUTPUTS: dict[Output, frozenset[Output]] = {"value": ONE_VALUE, "probability": TWO_CLASSES}

_ALL: tuple[type[Metric], ...] = (
    *(R2, MSLE, SMAPE, MedianAbsoluteError),
    *(Accuracy, BalancedAccuracy, Precision, Recall, F1, TotalF1, MCC, BrierScore, AUC, PRAUC),
    *(NDCG, MAP, MRR, PFound),
)
_METRICS: Mapping[str, type[Metric]] = {metric.__name__: metric for metric in _ALL}
METRIC_NAMES = (*LOSSES, *_METRICS)


def read_metric(description: str) -> Metric:
    """The metric, built-in or plug-in, that a description names. Raises ValueError with a clause on what is wrong."""
    name = name_in(description)
    if name in _METRICS and not isinstance(description, PluginText):
        return read_description(description, _METRICS, "metric")
    shared: dict[str, str] = {}
    if not isinstance(description, PluginText):
        own = parameters_in(description)
        shared = {key: own.pop(key) for key in Metric.model_fields if key in own}
        description = write_description(name, own)
        if name in LOSSES:
            return with_parameters(LossMetric, name, {**shared, "loss": read_loss(description)})
    if plugin := find_plugin(description, CustomMetric):
        return with_parameters(PluginMetric, name, {**shared, "plugin": plugin, "installed_as": name})
    if find_plugin(description, CustomObjective):
        return with_parameters(LossMetric, name, {**shared, "loss": read_loss(description)})
    raise unsupported_error(
        name, "metric", [*METRIC_NAMES, *installed(CustomObjective.group), *installed(CustomMetric.group)]
    )


def plugin_of(description: str) -> CustomObjective | CustomMetric | None:
    """The plug-in that a loss or a metric runs, or None if it is built in."""
    metric = read_metric(description)
    source = metric.loss if isinstance(metric, LossMetric) else metric
    return source.plugin if isinstance(source, PluginLoss | PluginMetric) else None


def built_in_metrics() -> list[Metric]:
    """Every built-in metric, to describe and not to compute: those that need parameters have none."""
    return [
        *(LossMetric.model_construct(loss=loss.model_construct()) for loss in LOSSES.values() if loss.has_value),
        *(metric.model_construct() for metric in _ALL),
    ]


def metrics_for(output: Output, grouped: bool = False) -> list[str]:
    """The names of the metrics that can evaluate such a model. Some need parameters."""
    return [each.name for each in built_in_metrics() if each.fits(output) and (grouped or not each.needs_groups)]


def metric_mismatch(description: str, loss: str, output: Output, dimensions: int, grouped: bool = False) -> str | None:
    """Why a metric cannot evaluate such a model, in sentences that start with the metric's name. None if it can."""
    metric = read_metric(description)
    if not metric.fits(output):
        return f"{description} does not fit the loss {loss}. Choose from {', '.join(metrics_for(output, grouped))}."
    if metric.needs_groups and not grouped:
        return f"{description} judges the order within groups, so it needs a group_id."
    problem = metric.parameter_problem(output, dimensions)
    return problem and f"{description} does not fit this model. {problem}"


def for_each_class(description: str, output: Output, dimensions: int) -> list[str]:
    """Expand a metric that has a value for each class into a description for each, under CatBoost's names."""
    metric = read_metric(description)
    if not (metric.fits(output) and metric.is_per_class(output)):
        return [description]
    return [write_description(metric.name, {**parameters_in(description), "class": k}) for k in range(dimensions)]


class LossMetric(Metric):
    """A loss used as a metric."""

    loss: Loss

    @property
    def name(self) -> str:
        return self.loss.name

    @property
    def unit(self) -> Unit | None:
        return self.loss.unit

    @property
    def needs_groups(self) -> bool:
        return self.loss.output == "rank"

    def fits(self, output: Output) -> bool:
        if self.loss.output == "rank":
            return self.loss.has_value and output in RankMetric.outputs
        return output == self.loss.output or output in _OTHER_OUTPUTS.get(self.loss.output, ())

    def parameter_problem(self, output: Output, dimensions: int) -> str | None:
        if output == "quantiles" and self.loss.dimensions(1, 0) != dimensions:
            return f"It needs an alpha for each of the model's {dimensions} quantiles."
        return None

    def summed(self, rows: ScoredRows) -> SummedMetric | None:
        if isinstance(self.loss, HostEvaluated) or self._needs_link(rows.output):
            return None
        return SummedMetric(
            [Measure(MeasureKind.LOSS, self.loss)], lambda means: self.loss.reported(means[0], len(rows.raw))
        )

    def evaluate(self, scored: ScoredRows) -> float | None:
        if self._needs_link(scored.output):
            scored = replace(scored, output="value", raw=scored.value[None])
        if isinstance(self.loss, HostEvaluated):
            return self.loss.evaluate(scored)
        return self.loss.reported(scored.mean(row_costs(self.loss, scored.targets, scored.raw)), len(scored.raw))

    def _needs_link(self, output: Output) -> bool:
        """Whether the raw scores must first be turned into predictions on the target's scale."""
        return self.loss.output == "value" and output != "value"


def row_costs(loss: Loss, targets: Floats, raw: Floats) -> Floats:
    """Each row's cost before its weight, from targets [T, rows] and raw scores [K, rows], by training's own code."""
    if isinstance(loss, PluginLoss):
        return np.asarray(loss.terms(targets, raw)[0])
    kind, parameters = loss.row_loss(len(raw))
    costs, unused = np.empty(raw.shape[1]), np.empty((2, len(raw), _BLOCK_ROWS))
    for first in range(0, len(costs), _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS)
        y, scores = (np.array(array[:, rows], np.float64, order="C") for array in (targets, raw))
        evaluate_tile(int(kind), parameters, y, scores, y.shape[1], True, costs[rows], unused[0], unused[1])
    return costs


def warm_up_metrics() -> None:
    """Load the kernels that metrics run on the host, by calling each once."""
    scored = ScoredRows("rank", np.ones((1, 2)), np.zeros((1, 2)), np.ones(2), np.array([0, 2]))
    for metric in (NDCG(), PFound()):
        metric.compute(scored)
