"""From a plan to its dataset."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpu_core.boosting.dataset import Dataset
from gpu_core.ctrs.targets import ctr_targets
from gpu_core.data.groups import Groups, read_groups, shuffled_groups
from gpu_core.data.permutations import shuffled
from gpu_core.data.quantization import quantize_features
from gpu_core.data.table import ESTIMATED_KINDS, Rows
from gpu_core.data.targets import read_targets
from gpu_core.estimators.fits import FitStore
from gpu_core.estimators.fitting import Fitting
from gpu_core.estimators.interface import EstimatorTarget
from gpu_core.model.blocks import score_rows
from gpu_core.plan import Plan


def read_dataset(plan: Plan, *, keep_bins: bool = True, fits: FitStore | None = None) -> Dataset:
    """See `quantize_features` for `keep_bins`. What is fitted to embeddings is taken from `fits`, or else put there."""
    options, learn = plan.options, plan.learn
    # Target statistics and folds read rows in order, and a file is often sorted by its target.
    reads_in_order = options.boosting_type == "Ordered" or any(column.kind == "categorical" for column in plan.columns)
    if (reads_in_order or options.estimators_see_target) and not options.has_time:
        seed = options.random_seed
        learn = learn.take(
            shuffled_groups(learn, plan.roles, seed) if plan.roles.group_id else shuffled(len(learn), seed)
        )
    runs = [rows for rows in (learn, plan.eval) if rows is not None]
    parts = [read_targets(plan, rows) for rows in runs]
    targets = np.hstack([np.atleast_2d(part.target) for part in parts])
    weight = metric_weight = np.concatenate([part.weight for part in parts])
    if parts[0].metric_weight is not parts[0].weight:
        metric_weight = np.concatenate([part.metric_weight for part in parts])
    baselines = [part.baseline for part in parts if part.baseline is not None]
    del parts
    features = quantize_features(plan.columns, learn, plan.eval, options, targets, keep_bins=keep_bins)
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
        fitting = Fitting(runs, options, _estimator_target(data), data.first_orders(options.permutation_count), fits)
        return replace(data, features=fitting.extend(features, estimated))
    return data


def _estimator_target(data: Dataset) -> EstimatorTarget:
    cutting = data.options.ctr_target_border_count, "MinEntropy"
    targets, _ = ctr_targets(data.target[: data.learn_count], data.class_count, [cutting])
    return EstimatorTarget(targets.classes, targets.class_count, least_rows=1 if data.options.keeps_single_rows else 2)


def _groups(plan: Plan, learn: Rows) -> Groups:
    groups = read_groups(learn, plan.roles, plan.pairs)
    if plan.eval is None:
        return groups
    return groups.followed_by(
        read_groups(plan.eval, plan.roles, plan.pairs if plan.eval.table is learn.table else None)
    )
