"""A custom objective as a `Loss`, and a custom metric as a `Metric`."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from numbers import Real
from typing import ClassVar

import numpy as np
from pydantic import InstanceOf, create_model

from gpu_core.arrays import Floats
from gpu_core.backends.constants import LossKind
from gpu_core.errors import PluginError
from gpu_core.objectives.classification import CrossEntropy, Logloss, MultiClass, MultiClassOneVsAll, MultiLogloss
from gpu_core.objectives.loss import Bounds, LeafMethod, Loss, Output, Start
from gpu_core.objectives.metric import MeasuresItself, Metric, Scored
from gpu_core.objectives.plugins import CustomMetric, CustomObjective, blamed_on, for_plugin
from gpu_core.objectives.regression import RMSE, MultiRMSE, Poisson

# A plug-in takes its targets, its number of scores and its start from the loss that has the same output.
_RELATIVES: Mapping[Output, type[Loss]] = {
    loss.output: loss
    for loss in (RMSE, Poisson, MultiRMSE, Logloss, CrossEntropy, MultiClass, MultiClassOneVsAll, MultiLogloss)
}
# Sums have room for terms this many times the largest at the start.
HEADROOM = 4096


class PluginLoss(MeasuresItself, Loss):
    plugin: InstanceOf[CustomObjective]

    kind = LossKind.GIVEN
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 1, "Gradient": 1}
    can_overshoot = True

    def terms(self, targets: Floats, raw: Floats) -> Floats:
        """[1 + 2K, rows], as `LossKind.GIVEN` reads them. A curvature below 0 would step uphill, so counts as 0."""
        scores, dimensions = for_plugin(raw), len(raw)
        if not len(scores):  # A shard may be empty, which no plug-in should have to allow for.
            return np.empty((1 + 2 * dimensions, 0))
        with blamed_on(self.name):
            returned = self.plugin.evaluate(for_plugin(targets), scores)
        if not isinstance(returned, tuple | list) or len(returned) != 3:
            raise PluginError(f"The plug-in {self.name} must return three arrays: costs, gradients and Hessians.")
        terms = np.empty((1 + 2 * dimensions, raw.shape[1]))
        terms[0] = self._checked("cost", returned[0], scores.shape[:1])
        terms[1 : 1 + dimensions] = -self._checked("gradient", returned[1], scores.shape).T
        terms[1 + dimensions :] = np.maximum(self._checked("Hessian", returned[2], scores.shape).T, 0)
        return terms

    def _checked(self, noun: str, returned: object, shape: tuple[int, ...]) -> Floats:
        values = np.asarray(returned)
        if values.dtype.kind not in "fiub" or values.shape != shape:
            found = f"a {noun} of {values.dtype} in shape {values.shape}"
            raise PluginError(f"The plug-in {self.name} returned {found}, not numbers in shape {shape}.")
        if not (finite := np.isfinite(values)).all():
            raise PluginError(f"The plug-in {self.name} returned {values[~finite][0]} as a {noun}.")
        return values.astype(np.float64, copy=False)

    def measure(self, scored: Scored) -> float:
        return scored.mean(self.terms(scored.targets, scored.raw)[0])

    def bounds(self, start: Start) -> Bounds:
        """Training may start far from where it ends, so the terms at the average count too."""
        dimensions, rows = len(start.scores), len(start.weight)
        starts = [start.scores]
        if self.from_average is not None:
            starts.append(np.array(self.average_scores(start.targets, start.weight))[:, None])
        everywhere = (self.terms(start.targets, np.broadcast_to(scores, (dimensions, rows))) for scores in starts)
        largest = np.max([np.abs(terms).max(axis=1) for terms in everywhere], axis=0)
        cost, gradient, hessian = (
            HEADROOM * (float(part.max()) or 1.0) for part in np.split(largest, [1, 1 + dimensions])
        )
        return Bounds(cost, gradient, hessian, step=4 * start.spread)

    def parameters(self, dimensions: int) -> Sequence[float]:
        return [0.0] * dimensions

    def reported(self, mean_cost: float, dimensions: int) -> float:
        return mean_cost

    def curvature_unit(self, start: Start) -> float:
        return 1.0


def relative_of(loss: PluginLoss) -> str:
    return _RELATIVES[loss.output].__name__


def as_loss(name: str, plugin: CustomObjective) -> PluginLoss:
    if plugin.output not in _RELATIVES:
        raise ValueError(f"the output of the plug-in {name} must be one of {', '.join(_RELATIVES)}.")
    return _loss_class(name, plugin.output)(plugin=plugin)


@cache
def _loss_class(name: str, output: Output) -> type[PluginLoss]:
    return create_model(name, __base__=(PluginLoss, _RELATIVES[output]))  # type: ignore[arg-type]


class PluginMetric(Metric):
    plugin: InstanceOf[CustomMetric]
    installed_as: str

    @property
    def name(self) -> str:
        return self.installed_as

    @property
    def larger_is_better(self) -> bool:
        return self.plugin.larger_is_better

    def fits(self, output: Output) -> bool:
        return output in self.plugin.outputs

    def measure(self, scored: Scored) -> float | None:
        with blamed_on(self.name):
            value = self.plugin.evaluate(for_plugin(scored.targets), for_plugin(scored.raw), for_plugin(scored.weight))
        if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
            raise PluginError(f"The plug-in {self.name} returned {value!s:.60}, not a finite number or None.")
        return value
