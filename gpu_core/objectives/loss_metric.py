"""Any loss as a metric."""

from dataclasses import replace

import numpy as np

from gpu_core.backends.cpu.losses import evaluate_tile
from gpu_core.backends.measure_kinds import MeasureKind
from gpu_core.objectives.loss import Floats, Loss, Output
from gpu_core.objectives.metric import ONE_VALUE, TWO_CLASSES, Measure, Metric, Summed
from gpu_core.objectives.plugin_loss import PluginLoss
from gpu_core.objectives.rank_metrics import RankMetric
from gpu_core.objectives.scored import MeasuresItself, Scored

_BLOCK = 4096
# The outputs that a loss can judge besides its own.
_ALSO: dict[Output, frozenset[Output]] = {"value": ONE_VALUE, "probability": TWO_CLASSES}


class LossMetric(Metric):
    loss: Loss

    @property
    def name(self) -> str:
        return self.loss.name

    @property
    def needs_groups(self) -> bool:
        return self.loss.output == "rank"

    def fits(self, output: Output) -> bool:
        if self.loss.output == "rank":
            return self.loss.has_value and output in RankMetric.outputs
        return output == self.loss.output or output in _ALSO.get(self.loss.output, ())

    def objection(self, output: Output, dimensions: int) -> str | None:
        if output == "quantiles" and self.loss.dimensions(1, 0) != dimensions:
            return f"It needs an alpha for each of the model's {dimensions} quantiles."
        return None

    def summed(self, rows: Scored) -> Summed | None:
        if isinstance(self.loss, MeasuresItself) or self._needs_link(rows.output):
            return None
        return Summed([Measure(MeasureKind.LOSS, self.loss)], lambda means: self.loss.reported(means[0], len(rows.raw)))

    def measure(self, scored: Scored) -> float | None:
        if self._needs_link(scored.output):
            scored = replace(scored, output="value", raw=scored.value[None])
        if isinstance(self.loss, MeasuresItself):
            return self.loss.measure(scored)
        return self.loss.reported(scored.mean(row_costs(self.loss, scored.targets, scored.raw)), len(scored.raw))

    def _needs_link(self, output: Output) -> bool:
        return self.loss.output == "value" and output != "value"


def row_costs(loss: Loss, targets: Floats, raw: Floats) -> Floats:
    """Each row's cost before its weight, from targets [T, rows] and raw scores [K, rows], by training's own code."""
    if isinstance(loss, PluginLoss):
        return np.asarray(loss.terms(targets, raw)[0])
    kind, parameters = loss.row_loss(len(raw))
    costs, unused = np.empty(raw.shape[1]), np.empty((2, len(raw), _BLOCK))
    for first in range(0, len(costs), _BLOCK):
        rows = slice(first, first + _BLOCK)
        y, scores = (np.array(array[:, rows], np.float64, order="C") for array in (targets, raw))
        evaluate_tile(int(kind), parameters, y, scores, y.shape[1], True, costs[rows], unused[0], unused[1])
    return costs
