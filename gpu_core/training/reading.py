"""From a plan to its dataset."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpu_core.backends.fixed_point import exact_sum
from gpu_core.candidates.ctr_columns import ctr_targets
from gpu_core.dataset.dataset import Dataset
from gpu_core.dataset.groups import read_groups, shuffled_groups
from gpu_core.dataset.task import encode_targets
from gpu_core.features.estimation import EstimatorFitter, FitStore
from gpu_core.features.estimator import EstimatorTarget
from gpu_core.features.quantization import quantize_features
from gpu_core.features.quantized import QuantizedFeatures
from gpu_core.model.ensemble import score_rows
from gpu_core.objectives.groups import Groups
from gpu_core.objectives.labels import label_text
from gpu_core.randomness import shuffled
from gpu_core.tables.rows import ESTIMATED_KINDS, Rows, as_floats
from gpu_core.training.plan import Plan


def read_dataset(
    plan: Plan, *, quantize: Callable[..., QuantizedFeatures] = quantize_features, fits: FitStore | None = None
) -> Dataset:
    """Read and quantize the plan's rows, and estimate the features of any text and embeddings.

    What is fitted to embeddings is taken from `fits`, or else put there.
    """
    options, learn = plan.options, plan.learn
    # Target statistics and folds read rows in order, and a file is often sorted by its target.
    reads_in_order = options.boosting_type == "Ordered" or any(column.kind == "categorical" for column in plan.columns)
    if (reads_in_order or options.estimators_see_target) and not options.has_time:
        seed = options.random_seed
        learn = learn.take(
            shuffled_groups(learn, plan.roles, seed) if plan.roles.group_id else shuffled(len(learn), seed)
        )
    runs = [rows for rows in (learn, plan.eval) if rows is not None]
    by_run = [read_targets(plan, rows) for rows in runs]
    targets = np.hstack([np.atleast_2d(run.target) for run in by_run])
    weight = metric_weight = np.concatenate([run.weight for run in by_run])
    if by_run[0].metric_weight is not by_run[0].weight:
        metric_weight = np.concatenate([run.metric_weight for run in by_run])
    baselines = [run.baseline for run in by_run if run.baseline is not None]
    del by_run
    features = quantize(plan.columns, learn, plan.eval, options, targets)
    pa.default_memory_pool().release_unused()  # Arrow would keep the columns' memory for reads that never come
    if plan.init_model is not None:  # its scores include any baseline
        baselines = [np.atleast_2d(score_rows(plan.init_model, rows).T) for rows in runs]
    data = Dataset(
        options,
        features,
        targets,
        weight,
        metric_weight,
        baseline=np.hstack(baselines) if baselines else None,
        dimensions=plan.dimensions,
        class_count=None if plan.labels is None else len(plan.labels.classes),
        groups=None if plan.roles.group_id is None else _groups(plan, learn),
    )
    if estimated := [column for column in plan.columns if column.kind in ESTIMATED_KINDS]:
        fitting = EstimatorFitter(
            runs, options, _estimator_target(data), data.first_orders(options.permutation_count), fits
        )
        return replace(data, features=fitting.extend(features, estimated))
    return data


def _estimator_target(data: Dataset) -> EstimatorTarget:
    """The target as classes, for the estimators of text and embeddings."""
    cutting = data.options.ctr_target_border_count, "MinEntropy"
    targets, _ = ctr_targets(data.target[: data.learn_count], data.class_count, [cutting])
    return EstimatorTarget(targets.classes, targets.class_count, least_rows=1 if data.options.begun_by_0_1_0 else 2)


def _groups(plan: Plan, learn: Rows) -> Groups:
    groups = read_groups(learn, plan.roles, plan.pairs)
    if plan.eval is None:
        return groups
    return groups.followed_by(
        read_groups(plan.eval, plan.roles, plan.pairs if plan.eval.table is learn.table else None)
    )


@dataclass(frozen=True, eq=False)
class Targets:
    """The targets, weights and baseline of some rows."""

    target: NDArray[np.float64]  # [rows], or with several [targets, rows]; a class is its number
    weight: NDArray[np.float64]  # the row's weight times its group's and its class's
    metric_weight: NDArray[np.float64]  # without the class's; the same array when there are no class weights
    baseline: NDArray[np.float64] | None  # [dimensions, rows]


def read_targets(plan: Plan, rows: Rows) -> Targets:
    roles, by_class = plan.roles, class_weights(plan)
    targets = encode_targets(rows, roles, plan.labels)
    target = targets[0] if len(targets) == 1 else targets
    row_weight = np.ones(len(rows)) if roles.weight is None else as_floats(rows.column(roles.weight)).copy()
    if roles.group_weight is not None:
        row_weight *= as_floats(rows.column(roles.group_weight))
    weight = row_weight
    if by_class is not None:
        weight = row_weight * by_class[target.astype(np.intp)]
    baseline = np.stack([as_floats(rows.column(name)) for name in roles.baseline]) if roles.baseline else None
    return Targets(target, weight, row_weight, baseline)


def class_weights(plan: Plan) -> NDArray[np.float64] | None:
    """Each class's weight, by its number, or None if all weigh 1."""
    options, labels = plan.options, plan.labels
    if labels is None:
        return None
    if options.class_weights:
        return np.array([options.class_weights[label_text(label)] for label in labels.classes])
    if options.scale_pos_weight not in (None, 1):
        return np.array([1.0, options.scale_pos_weight])
    if options.auto_class_weights in (None, "None"):
        return None
    [classes] = encode_targets(plan.learn, plan.roles, labels)
    weight = np.ones(len(classes)) if plan.roles.weight is None else as_floats(plan.learn.column(plan.roles.weight))
    totals = np.array([exact_sum(weight[classes == number]) for number in range(len(labels.classes))])
    ratios: NDArray[np.float64] = totals.max() / np.where(totals > 0, totals, totals.max())
    return np.sqrt(ratios) if options.auto_class_weights == "SqrtBalanced" else ratios
