"""From a plan to its dataset."""

import numpy as np
import pyarrow as pa

from gpu_core.boosting.dataset import Dataset
from gpu_core.data.groups import Groups, read_groups, shuffled_groups
from gpu_core.data.permutations import shuffled
from gpu_core.data.quantization import quantize_features
from gpu_core.data.table import Rows
from gpu_core.data.targets import read_targets
from gpu_core.model.blocks import score_rows
from gpu_core.plan import Plan


def read_dataset(plan: Plan, *, keep_bins: bool = True) -> Dataset:
    """See `quantize_features` for `keep_bins`."""
    options, learn = plan.options, plan.learn
    # Target statistics and folds read rows in order, and a file is often sorted by its target.
    reads_in_order = options.boosting_type == "Ordered" or any(column.kind == "categorical" for column in plan.columns)
    if reads_in_order and not options.has_time:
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
    return Dataset(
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


def _groups(plan: Plan, learn: Rows) -> Groups:
    groups = read_groups(learn, plan.roles, plan.pairs)
    if plan.eval is None:
        return groups
    return groups.followed_by(
        read_groups(plan.eval, plan.roles, plan.pairs if plan.eval.table is learn.table else None)
    )
