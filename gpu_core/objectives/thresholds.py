"""A binary model's threshold: the ways to ask for one, and choosing it on labelled rows."""

from collections.abc import Callable, Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from gpu_core.arrays import Floats
from gpu_core.errors import InvalidInput, Problem
from gpu_core.objectives.classification_metrics import F1, MCC, Accuracy, BalancedAccuracy, ConfusionMetric, TotalF1

# Precision and Recall are left out: by either alone it is best to call next to no row positive, or every row.
_METRICS: Mapping[str, type[ConfusionMetric]] = {
    metric.__name__: metric for metric in (Accuracy, BalancedAccuracy, F1, MCC, TotalF1)
}
_MOST_CANDIDATES = 5000
_MARGIN = 1e-12  # keeps a threshold's log odds finite


def _with_one_message(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Pydantic would report each arm of the union apart."""
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(
            f"give a probability between 0 and 1, a metric to choose it for ({', '.join(_METRICS)}), or the costs of "
            'both mistakes, as in {"false_positive": 1, "false_negative": 5}.'
        ) from None


MetricName = Literal["Accuracy", "BalancedAccuracy", "F1", "MCC", "TotalF1"]
Costs = dict[Literal["false_positive", "false_negative"], Annotated[float, Field(gt=0, le=1e12)]]
ThresholdRule = Annotated[
    Annotated[float, Field(gt=0, lt=1)] | MetricName | Annotated[Costs, Field(min_length=2)],
    WrapValidator(_with_one_message),
]


def choose_threshold(rule: MetricName | Costs, probability: Floats, target: Floats, weight: Floats) -> float:
    """The threshold that does best on these rows by a metric, or by the costs of the two mistakes.

    It lies halfway between two rows' probabilities. Of several that do equally well, it is the highest.
    """
    order = np.argsort(-probability, kind="stable")
    order = order[weight[order] > 0]
    ordered, positive = probability[order], (weight * target)[order]
    if np.count_nonzero(positive) in (0, len(order)):
        raise InvalidInput(Problem("A threshold cannot be chosen on validation rows of one class.", "threshold"))
    # Entry k of each array is for calling the rows positive that have the k highest of the distinct probabilities.
    ends = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
    true, false = (np.append(0.0, np.cumsum(part)[ends]) for part in (positive, weight[order] - positive))
    thresholds = (np.append(1.0, ordered[ends]) + np.append(ordered[ends], 0.0)) / 2
    # Lowering the threshold past negative rows alone gains nothing.
    candidates = np.flatnonzero(np.diff(true, prepend=-1.0))
    candidates = candidates[:: -(-len(candidates) // _MOST_CANDIDATES)]
    merit = _merit(rule, true[-1], false[-1])
    best = max(candidates, key=lambda k: merit(true[k], false[k]))
    return float(np.clip(thresholds[best], _MARGIN, 1 - _MARGIN))


def _merit(rule: MetricName | Costs, positives: float, negatives: float) -> Callable[[float, float], float]:
    """What is to be maximised, as a function of the weights of the true and of the false positives."""
    if not isinstance(rule, str):
        return lambda true, false: rule["false_negative"] * true - rule["false_positive"] * false
    metric, total = _METRICS[rule](), positives + negatives

    def value(true: float, false: float) -> float:
        hits, predicted = (negatives - false, true), ((negatives - false) + (positives - true), true + false)
        return metric.from_totals(*np.array([hits, (negatives, positives), predicted]) / total) or 0.0

    return value
