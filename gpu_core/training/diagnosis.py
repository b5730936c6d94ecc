"""Warnings that a model is too good or too thin: a leak, divergence, and no gain over a constant.

None of this changes a model. The checks read the target, at most three other columns, and no more than a sample of the
learn rows' values.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpu_core.arrays import Floats
from gpu_core.dataset.groups import group_numbers
from gpu_core.dataset.task import encode_target
from gpu_core.explain.metrics import best_constant
from gpu_core.features.quantization import copy_warning
from gpu_core.features.raw_values import read_categories, read_numbers, read_seconds
from gpu_core.formatting import significant
from gpu_core.objectives.labels import Labels
from gpu_core.objectives.metric import HostEvaluated
from gpu_core.objectives.metrics import row_costs
from gpu_core.tables.rows import InputColumn, Mask, Rows, blanks
from gpu_core.trained_model import Model
from gpu_core.training.callbacks import TrainingResult
from gpu_core.training.plan import Plan
from gpu_core.training.reading import class_weights, read_targets

_SAMPLE_ROWS = 30_000
# A leak is what the first trees split on, and the importance of all trees would cost as much as many of them.
_FIRST_TREES, _SUSPECTS = 10, 3
_LEAKED_SHARE = 0.98  # of the target's variation
_FEWEST_WITNESSES = 20  # With fewer rows to go by, some column fits the target by chance.
_STRAY_SHARE = 0.002  # of the other classes' rows, in which a column that marks one class may be filled too

_DIVERGED_RISE = 0.25  # of the loss after the first tree

_FEWEST_EVAL_ROWS = 30
_SLIGHT_GAIN = 0.02  # of the constant's loss


def result_warnings(plan: Plan, result: TrainingResult) -> tuple[str, ...]:
    """Warnings of a likely leak, a run that diverged, and a model that is no better than a constant.

    `result` is of one pass of `plan`. Only the last of these needs eval rows, which may be validation rows.
    """
    count = len(plan.learn)
    sample = plan.learn.take(np.random.default_rng(0).choice(count, min(count, _SAMPLE_ROWS), replace=False))
    failure = _divergence(plan, result) or _no_gain(plan, result, sample)
    return (*_leaks(plan, result, sample), *([failure] if failure else []))


def _leaks(plan: Plan, result: TrainingResult, sample: Rows) -> Iterator[str]:
    """A warning for each column that gives a target away. The rows of `sample` are in random order."""
    targets = {name: encode_target(sample.column(name), plan.labels) for name in plan.roles.targets}
    for column in _suspects(plan, result.model):
        if copy_warning(column.name) in result.warnings:
            continue
        values = _sortable(sample, column)
        for name, target in targets.items():
            sign = _marked_class(np.isnan(values), target, plan.labels) if plan.labels else None
            if not sign and _explained_share(values, target, are_classes=plan.labels is not None) >= _LEAKED_SHARE:
                sign = "predicts it almost perfectly by itself"
            if sign:
                yield (
                    f"Column {column.name!r} may leak the target {name!r}: it {sign}. If it is not known when a "
                    "prediction is needed, the metrics flatter the model: add it to ignored_features."
                )
                break


def _suspects(plan: Plan, model: Model) -> list[InputColumn]:
    """The columns that matter most to the first trees. Time is always known, and vectors have no order."""
    stage = model.stages[-1]
    shares = replace(model, stages=[replace(stage, trees=stage.trees[:_FIRST_TREES])]).importance()
    columns = {each.name: each for each in plan.columns if each.kind != "embedding"}
    names = [name for name, share in shares.items() if share and name in columns and name != plan.roles.time_column]
    return [columns[name] for name in names[:_SUSPECTS]]


def _sortable(rows: Rows, column: InputColumn) -> Floats:
    """A column as numbers that are equal where its cells are, with NaN for a blank."""
    if column.kind in ("numeric", "datetime"):
        return (read_numbers if column.kind == "numeric" else read_seconds)(rows, column.name)
    cells = read_categories(rows, column.name)
    if pa.types.is_null(cells.type):
        return np.full(len(rows), np.nan)
    return np.where(blanks(cells), np.nan, group_numbers(cells))


def _marked_class(is_blank: Mask, target: Floats, labels: Labels) -> str | None:
    """A clause on the class in most of whose rows, and in hardly any others, a column is filled or is blank."""
    classes = target.astype(np.intp)
    totals = np.bincount(classes, minlength=len(labels.classes))
    for state, rows in (("filled", ~is_blank), ("blank", is_blank)):
        counts = np.bincount(classes[rows], minlength=len(totals))
        top = int(counts.argmax())
        own, strays, others = counts[top], counts.sum() - counts[top], len(classes) - totals[top]
        if min(own, others) >= _FEWEST_WITNESSES and 2 * own >= totals[top] and strays <= _STRAY_SHARE * others:
            return f"is {state} {'almost ' if strays else ''}only in rows of the class {labels.classes[top]!r:.60}"
    return None


def _explained_share(values: Floats, target: Floats, *, are_classes: bool) -> float:
    """How far a column alone decides the target, from about 0 to 1. The rows are in random order.

    Sorted by a column that decides it, neighbouring rows have like targets. So this compares the steps from row to row
    in that order with those in a random order and in the best one, much as Chatterjee's rank correlation does. No row
    predicts itself, so an id explains nothing, and no rows need to be held out.
    """
    if np.count_nonzero(np.diff(target)) < _FEWEST_WITNESSES:
        return 0.0
    _, places, counts = np.unique(target, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[places]  # so that outliers decide nothing

    def roughness(ordered: Floats) -> float:
        steps = np.diff(ordered)
        return float(np.count_nonzero(steps) if are_classes else np.square(steps).sum())

    by_chance, by_column, least = map(roughness, (ranks, ranks[np.argsort(values, kind="stable")], np.sort(ranks)))
    # Where nearly every row has a class of its own, all orders are alike.
    return (by_chance - by_column) / (by_chance - least) if by_chance > 2 * least else 0.0


def _divergence(plan: Plan, result: TrainingResult) -> str | None:
    """A warning if the loss on the learn rows, which every tree should lower, ended far above its lowest."""
    name = plan.options.loss_function
    curve = [record.learn[name] for record in result.history.records if name in record.learn]
    if not curve or (first := curve[0]) is None:
        return None
    lowest, last = min(value for value in curve if value is not None), curve[-1]
    # The reported loss has no class weights. Weights shift the log odds by up to the logarithm of their ratio.
    weights = class_weights(plan)
    shift = 0.0 if weights is None else math.log(weights.max() / max(weights.min(), 1e-15))
    if last is not None and last - lowest <= _DIVERGED_RISE * abs(first) + shift:
        return None
    return (
        f"Training diverged: {name} on the learn rows rose from {significant(lowest)} to "
        f"{significant(math.inf if last is None else last)}. Lower learning_rate, "
        f"which is {plan.options.learning_rate:g}, or raise l2_leaf_reg."
    )


def _no_gain(plan: Plan, result: TrainingResult, sample: Rows) -> str | None:
    """A warning if the eval rows' loss is about that of the learn rows' best constant, or worse."""
    name, loss, scores = plan.options.loss_function, plan.options.loss, result.eval_scores
    has_row_costs = loss.has_value and loss.output != "rank" and not isinstance(loss, HostEvaluated)
    if plan.eval is None or scores is None or len(scores) < _FEWEST_EVAL_ROWS or not has_row_costs:
        return None
    learned, judged = read_targets(plan, sample), read_targets(plan, plan.eval)
    # Class weights give up the loss on purpose, and the best iteration is not chosen by the weighted one either.
    if class_weights(plan) is not None or not judged.weight.any():
        return None
    constant = np.broadcast_to(best_constant(name, result.model, learned.target, learned.weight)[0], scores.shape)
    own, plain = (row_costs(loss, np.atleast_2d(judged.target), np.atleast_2d(raw.T)) for raw in (scores, constant))
    shares = judged.weight / judged.weight.sum()
    own_mean, plain_mean = float((shares * own).sum()), float((shares * plain).sum())
    gain = plain_mean - own_mean
    # Choosing the best iteration wins a little even on noise. A gain counts if it is either sure or large.
    if gain > min(2 * math.sqrt(np.square(shares * (plain - own - gain)).sum()), _SLIGHT_GAIN * abs(plain_mean)):
        return None
    found, bar = (loss.reported(mean, plan.dimensions) for mean in (own_mean, plain_mean))
    return (
        f"The model is no better than a constant on held-out rows: its {name} is {significant(found)}, "
        f"and the constant's {significant(bar)}. {_cause_of_no_gain(plan, result)}"
    )


def _cause_of_no_gain(plan: Plan, result: TrainingResult) -> str:
    name, history = plan.options.loss_function, result.history
    curve = [value for record in history.records if (value := record.eval.get(name)) is not None]
    kept = result.model.metrics["eval"].get(name)
    if len(curve) > 1 and kept is not None:
        if curve[-1] == min(curve) < curve[0]:
            return "It was still improving, so allow it more trees or a higher learning_rate."
        if kept > min(curve) + _SLIGHT_GAIN * abs(kept) and not plan.options.use_best_model:
            return "It did better with fewer trees, so set use_best_model or early_stopping_rounds."
    return "Check that the columns bear on the target, and that the held-out rows are like the learn rows."
