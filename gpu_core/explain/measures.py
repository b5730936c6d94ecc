"""Training's metrics, for a finished model."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.groups import Groups
from gpu_core.errors import InvalidInput, Problem
from gpu_core.model.model import Model
from gpu_core.objectives.metrics import misfit, read_metric
from gpu_core.objectives.scored import Scored

Floats = NDArray[np.float64]

# Those that need no parameter, and are defined on any target that varies.
_USUAL = (
    *("RMSE", "MAE", "R2", "MAPE", "SMAPE", "MedianAbsoluteError", "MultiRMSE", "CrossEntropy"),
    *("Accuracy", "BalancedAccuracy", "Precision", "Recall", "F1", "TotalF1", "MCC", "BrierScore", "AUC", "PRAUC"),
    *("NDCG", "NDCG:top=10", "MAP", "MRR"),
)


def fitting_metrics(model: Model, grouped: bool = False) -> list[str]:
    """The model's loss, the metrics that it was trained with, and the usual ones for its kind."""
    own = (model.loss, model.params.get("eval_metric", model.loss), *model.params.get("custom_metric", ()))
    return [name for name in dict.fromkeys((*own, *_USUAL)) if not why_unfit(name, model, grouped)]


def why_unfit(name: str, model: Model, grouped: bool = False) -> str | None:
    try:
        return misfit(name, model.loss, model.output, model.dimensions, grouped)
    except ValueError as error:  # as when its plug-in is not installed here
        return f"{name} cannot be computed: {error}"


def scored_by(model: Model, target: Floats, raw: Floats, weight: Floats) -> Scored:
    """From targets [rows] or [T, rows], and scores shaped as `predict_raw` gives them."""
    return Scored(model.output, np.atleast_2d(target), np.atleast_2d(raw.T), weight)


def own_metric(model: Model) -> str:
    """Its loss, or if that has no value, the metric that it was trained with."""
    by_loss = model.output != "rank" or not why_unfit(model.loss, model, grouped=True)
    return model.loss if by_loss else str(model.params.get("eval_metric", "NDCG"))


def metric_value(
    name: str,
    model: Model,
    target: Floats,
    raw: Floats,
    weight: Floats,
    groups: NDArray[np.int64] | None = None,
    group_weight: Floats | None = None,
) -> float | None:
    """None where the metric is undefined. `groups` and `group_weight` have an entry for each row."""
    if reason := why_unfit(name, model, groups is not None):
        raise InvalidInput(Problem(reason))
    metric = read_metric(name)
    if groups is None or not metric.needs_groups or not len(groups):
        return metric.compute(scored_by(model, target, raw, weight))
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1, append=-1))
    gathered = Groups(starts, np.ones(len(starts) - 1) if group_weight is None else group_weight[order[starts[:-1]]])
    return metric.compute(scored_by(model, target[order], raw[order], weight[order]).in_groups(gathered))


def predicted_classes(raw: Floats) -> NDArray[np.intp]:
    """One output predicts the positive class above 0; several predict the first class with the largest score."""
    return (raw[:, 0] > 0).astype(np.intp) if raw.shape[1] == 1 else np.asarray(raw.argmax(axis=1))
