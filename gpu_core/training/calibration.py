"""Measuring a model's `Calibration` on its validation rows, and giving it to the final model.

Intervals and quantiles follow split conformal prediction: the k-th smallest of n errors on unseen rows exceeds a new
row's with a chance of k / (n + 1), whatever their distribution.
"""

import math
from dataclasses import replace

import numpy as np

from gpu_core.arrays import Floats
from gpu_core.backends.fixed_point import exact_sum
from gpu_core.explain.metrics import metric_value
from gpu_core.model.calibration import (
    REGRESSIONS,
    Calibration,
    ErrorScale,
    Residuals,
    centres_and_guides,
    interpolate,
    reweighted,
    weighs_classes,
)
from gpu_core.model.ensemble import score_rows
from gpu_core.model.links import PROBABILITY_LINKS
from gpu_core.objectives.loss import Output
from gpu_core.objectives.metrics import read_metric
from gpu_core.objectives.thresholds import choose_threshold
from gpu_core.trained_model import Model
from gpu_core.training.calibration_checks import can_correct, quantiles_to_correct
from gpu_core.training.callbacks import TrainingResult
from gpu_core.training.plan import Plan
from gpu_core.training.reading import class_weights, read_targets

# The shares at which residuals are kept: every percent, and ever closer in the tails.
_TAIL = np.array([step / 10**digits for digits in range(3, 7) for step in (1, 2, 3, 5, 7)])
_SHARES = np.concatenate([_TAIL, np.arange(1, 100) / 100, 1 - _TAIL])

_MOST_BINS = 20
_LEAST_SIZE = 0.01  # of the mean error, so that a bin with no error at all divides nothing by 0

_FACTOR_STEPS = 30
_PRIOR_ROWS = 10  # The class weights' own word counts as so many rows, so that no class's factor falls to 0.


def calibrated(plan: Plan, result: TrainingResult, validated: TrainingResult | None = None) -> TrainingResult:
    """Calibrate a result's model on the plan's eval rows, or else by the pass that was `validated` on its learn rows.

    The shifts of quantiles go into the bias, where every reader and export finds them, and into the eval metrics.
    """
    if plan.calibration is not None:
        calibration = plan.calibration
    elif plan.eval is None and validated is not None:
        calibration = _measure(plan.validated(), validated.model, validated.eval_scores)
    else:
        calibration = _measure(plan, result.model, result.eval_scores)
    model = replace(result.model, calibration=calibration)
    if not calibration.shifts:
        return replace(result, model=model)
    *earlier, last = model.stages
    model = replace(model, stages=[*earlier, replace(last, bias=last.bias + np.array(calibration.shifts))])
    if plan.eval is None:
        return replace(result, model=model)
    read, raw, on_eval = read_targets(plan, plan.eval), score_rows(model, plan.eval), dict(model.metrics["eval"])
    for name in on_eval:
        if not read_metric(name).needs_groups:  # A shift changes no order within a group.
            on_eval[name] = metric_value(name, model, read.target, raw, read.metric_weight)
    return replace(result, model=replace(model, metrics=model.metrics | {"eval": on_eval}), eval_scores=raw)


def _measure(plan: Plan, model: Model, eval_scores: Floats | None) -> Calibration:
    """Calibrate on the plan's eval rows, from the raw scores of a model that has not learned them.

    With no eval rows it holds only what the options settle: a given threshold, and the inverse of any class weights.
    """
    rule, by_class = plan.options.threshold, class_weights(plan) if weighs_classes(plan.params) else None
    threshold, factors = rule if isinstance(rule, float) else None, None if by_class is None else 1 / by_class
    shifts, residuals = [], []
    if plan.eval is not None and eval_scores is not None:
        read = read_targets(plan, plan.eval)
        counts = read.metric_weight > 0
        raw, target, weight = eval_scores[counts], read.target[..., counts], read.metric_weight[counts]
        weight /= weight.max()
        if rule is not None and not isinstance(rule, float):
            threshold = choose_threshold(rule, PROBABILITY_LINKS[model.output](raw)[:, 1], target, weight)
        if factors is not None:
            factors = _fitted_factors(factors, PROBABILITY_LINKS[model.output](raw), target, weight)
        if alphas := quantiles_to_correct(plan.options):
            shifts = [
                float(_quantiles(target - scores, weight, np.array([alpha]))[0])
                if can_correct(alpha, len(plan.eval))
                else 0.0
                for alpha, scores in zip(alphas, np.atleast_2d(raw.T), strict=True)
            ]
            raw = raw + np.array(shifts)
        if model.output in REGRESSIONS:
            parts = zip(np.atleast_2d(target), centres_and_guides(model.output, model.outputs(raw)[0]), strict=True)
            residuals = [_residuals(own, *part, weight, model.output) for own, part in parts]
    return Calibration(
        threshold=threshold,
        class_factors=() if factors is None else tuple(factors.tolist()),
        shifts=tuple(shifts),
        residuals=tuple(residuals),
    )


def _residuals(target: Floats, centre: Floats, guide: Floats, weight: Floats, output: Output) -> Residuals:
    errors, rows = target - centre, _effective_rows(weight)
    scale = _error_scale(np.abs(errors), guide)
    shares = np.unique(np.clip(_SHARES, 1 / (rows + 1), rows / (rows + 1)))
    return Residuals(
        rows=rows,
        scale=scale,
        shares=tuple(shares.tolist()),
        quantiles=tuple(_quantiles(errors / scale.at(guide, output), weight, shares).tolist()),
        share_below_zero=min(exact_sum(weight[errors < 0]) / exact_sum(weight), 1.0),
        never_negative=bool(target.min() >= 0),
    )


def _error_scale(sizes: Floats, guide: Floats) -> ErrorScale:
    """The mean size of the errors in bins of the guide. The bins are few, since the same rows then test them."""
    order = np.argsort(guide, kind="stable")
    guide, sizes = guide[order], sizes[order]
    count = min(max(math.isqrt(len(guide)) // 4, 1), _MOST_BINS)
    # Rows with equal guides stay in one bin.
    starts = np.unique(np.searchsorted(guide, guide[np.arange(count) * len(guide) // count]))[1:]
    least = _LEAST_SIZE * exact_sum(sizes / len(sizes)) or 1.0
    return ErrorScale(
        guides=tuple(float(part[len(part) // 2]) for part in np.split(guide, starts)),
        sizes=tuple(max(exact_sum(part / len(part)), least) for part in np.split(sizes, starts)),
    )


def _quantiles(values: Floats, weight: Floats, shares: Floats) -> Floats:
    """The values that a new row's stays below with the chances in `shares`."""
    order, rows = np.argsort(values, kind="stable"), _effective_rows(weight)
    reached = np.cumsum(weight[order])
    # With equal weights, k / (n + 1) for the k-th.
    chances = ((reached - weight[order] / 2) / reached[-1] * rows + 0.5) / (rows + 1)
    return interpolate(shares, np.maximum.accumulate(chances), values[order])


def _effective_rows(weight: Floats) -> float:
    """How many rows of equal weight would give as precise a mean."""
    total = exact_sum(weight)
    return max(total * total / exact_sum(weight * weight), 1.0)


def _fitted_factors(factors: Floats, probabilities: Floats, target: Floats, weight: Floats) -> Floats:
    """Adjust the factors until each class's mean probability is its share of the rows.

    The inverse weights alone would overshoot: on unseen rows, trees lean less to a heavy class than they were told to.
    """

    def expected(factors: Floats) -> Floats:
        return np.asarray(np.cumsum(reweighted(probabilities, factors) * weight[:, None], axis=0)[-1])

    trust = (rows := _effective_rows(weight)) / (rows + _PRIOR_ROWS)
    wanted = trust * np.bincount(target.astype(np.intp), weight, len(factors)) + (1 - trust) * expected(factors)
    for _ in range(_FACTOR_STEPS):
        factors = factors * wanted / expected(factors)
    return factors
