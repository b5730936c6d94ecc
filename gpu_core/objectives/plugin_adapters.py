"""Adapters that present a `CustomObjective` as a `Loss`, and a `CustomMetric` as a `Metric`."""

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
from gpu_core.objectives.loss import Bounds, LeafMethod, Loss, Output, StartingRows
from gpu_core.objectives.metric import HostEvaluated, Metric, ScoredRows
from gpu_core.objectives.plugins import CustomMetric, CustomObjective, as_plugin_error, plugin_view
from gpu_core.objectives.regression import RMSE, MultiRMSE, Poisson

# A plug-in takes its targets, its number of scores and its start from the built-in loss with the same output.
_COUNTERPARTS: Mapping[Output, type[Loss]] = {
    loss.output: loss
    for loss in (RMSE, Poisson, MultiRMSE, Logloss, CrossEntropy, MultiClass, MultiClassOneVsAll, MultiLogloss)
}
# Sums have room for terms this many times the largest at the start.
HEADROOM = 4096


class PluginLoss(HostEvaluated, Loss):
    """A custom objective as a loss. The plug-in computes the terms on the host, and the back ends sum them."""

    plugin: InstanceOf[CustomObjective]

    kind = LossKind.GIVEN
    unit = None
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 1, "Gradient": 1}
    can_overshoot = True

    def terms(self, targets: Floats, raw: Floats) -> Floats:
        """Call the plug-in for the rows' terms: [1 + 2K, rows], as `LossKind.GIVEN` reads them.

        A Hessian below 0 would step uphill, so it counts as 0.
        """
        scores, dimensions = plugin_view(raw), len(raw)
        if not len(scores):  # A shard may be empty, which no plug-in should have to allow for.
            return np.empty((1 + 2 * dimensions, 0))
        with as_plugin_error(self.name):
            returned = self.plugin.evaluate(plugin_view(targets), scores)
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

    def evaluate(self, scored: ScoredRows) -> float:
        return scored.mean(self.terms(scored.targets, scored.raw)[0])

    def bounds(self, start: StartingRows) -> Bounds:
        """Bound the terms by those at the start and at the average score, since training may start far from its end."""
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

    def curvature_unit(self, start: StartingRows) -> float:
        return 1.0


def counterpart_name(loss: PluginLoss) -> str:
    """The name of the built-in loss with the same output."""
    return _COUNTERPARTS[loss.output].__name__


def as_loss(name: str, plugin: CustomObjective) -> PluginLoss:
    if plugin.output not in _COUNTERPARTS:
        raise ValueError(f"the output of the plug-in {name} must be one of {', '.join(_COUNTERPARTS)}.")
    return _loss_class(name, plugin.output)(plugin=plugin)


@cache
def _loss_class(name: str, output: Output) -> type[PluginLoss]:
    """A class named after the plug-in, which inherits from its counterpart whatever `PluginLoss` leaves open."""
    return create_model(name, __base__=(PluginLoss, _COUNTERPARTS[output]))  # type: ignore[arg-type]


class PluginMetric(Metric):
    """A custom metric as a metric."""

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

    def evaluate(self, scored: ScoredRows) -> float | None:
        with as_plugin_error(self.name):
            value = self.plugin.evaluate(
                plugin_view(scored.targets), plugin_view(scored.raw), plugin_view(scored.weight)
            )
        if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
            raise PluginError(f"The plug-in {self.name} returned {value!s:.60}, not a finite number or None.")
        return value
