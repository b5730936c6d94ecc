"""From a table, or a plan, to a trained model."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpu_core.backends.interface import Backend
from gpu_core.backends.selection import open_backend
from gpu_core.boosting.callbacks import Callback
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.evaluation import Evaluation
from gpu_core.boosting.factory import find_trainer
from gpu_core.boosting.history import History
from gpu_core.boosting.shards import Shards
from gpu_core.boosting.shrinking import shrink_cursors, shrunk_trees
from gpu_core.boosting.snapshot_file import SnapshotFile
from gpu_core.boosting.snapshots import Snapshot, SnapshotError
from gpu_core.data.groups import Groups, read_groups, shuffled_groups
from gpu_core.data.labels import Label
from gpu_core.data.permutations import shuffled
from gpu_core.data.quantization import quantize_features
from gpu_core.data.roles import as_target
from gpu_core.data.table import Rows, arrow_table
from gpu_core.data.target_copies import target_copy_warnings
from gpu_core.data.targets import read_targets
from gpu_core.errors import DeviceUnavailable, InvalidInput, Problem
from gpu_core.memory import check_card
from gpu_core.model.ctr_tables import build_ctr_tables
from gpu_core.model.model import Model, Stage
from gpu_core.model.structure import Tree
from gpu_core.objectives.metrics import read_metric
from gpu_core.options.parsing import option_problem
from gpu_core.plan import Plan, Roles, plan_training
from gpu_core.profile import Profile, Profiler

StopReason = Literal["iterations", "early_stopping", "callback"]


@dataclass(frozen=True)
class TrainingResult:
    model: Model
    history: History
    stop_reason: StopReason
    eval_scores: NDArray[np.float64] | None  # the kept model's raw scores on the eval rows
    device: Literal["cpu", "gpu"]
    warnings: tuple[str, ...]
    profile: Profile | None  # with `detailed_profile`


def train(
    table: object,
    target: str | Sequence[str],
    params: Mapping[str, object] | None = None,
    *,
    eval_set: object = None,
    eval_fraction: float = 0.0,
    weight: str | None = None,
    baseline: str | Sequence[str] | None = None,
    time_column: str | None = None,
    id_column: str | None = None,
    positive_label: Label | None = None,
    group_id: str | None = None,
    group_weight: str | None = None,
    pairs: object = None,
    init_model: Model | None = None,
    snapshot_file: str | PathLike[str] | None = None,
    callbacks: Sequence[Callback] = (),
) -> TrainingResult:
    """Train on a `pyarrow.Table`, or anything that `pyarrow.table` takes. `params` has CatBoost's names.

    Raises `InvalidInput`, naming every problem, before any tree is grown. With `snapshot_file`, progress is saved
    there, and a call with the same data and options carries on from it.
    """
    baselines = (baseline,) if isinstance(baseline, str) else tuple(baseline or ())
    roles = Roles(as_target(target), weight, baselines, time_column, id_column, positive_label, group_id, group_weight)
    eval_table = None if eval_set is None else arrow_table(eval_set)
    plan = plan_training(
        arrow_table(table),
        roles,
        params or {},
        eval_set=eval_table,
        eval_fraction=eval_fraction,
        init_model=init_model,
        pairs=None if pairs is None else arrow_table(pairs),
    )
    if snapshot_file is not None:
        result = _run_with_file(plan, callbacks, Path(snapshot_file))
    elif (params or {}).get("snapshot_interval") is not None:
        raise InvalidInput(option_problem("snapshot_interval", "snapshot_interval needs a snapshot_file to write to."))
    else:
        result = run_training(plan, callbacks)
    return replace(result, warnings=plan.warnings + result.warnings)


def _run_with_file(plan: Plan, callbacks: Sequence[Callback], path: Path) -> TrainingResult:
    try:
        file = SnapshotFile(path, plan.options.snapshot_interval)
        result = run_training(plan, [file, *callbacks], snapshot=file.snapshot)
    except SnapshotError as error:
        raise InvalidInput(Problem(f"{error} Remove it to start again.", field="snapshot_file")) from error
    file.save()
    return result


def run_training(
    plan: Plan,
    callbacks: Sequence[Callback] = (),
    backend: Backend | None = None,
    shard_count: int = 1,
    snapshot: Snapshot | None = None,
) -> TrainingResult:
    """The result's warnings are those found in training, without the plan's.

    The trees of a `snapshot` are replayed, and each new one is added to it before the callbacks hear of it.
    """
    options = plan.options
    backend = backend or open_backend("gpu" if options.task_type == "GPU" else "cpu", options.thread_count)
    if options.task_type not in (None, backend.name.upper()):
        raise DeviceUnavailable(f"task_type is {options.task_type}, but this trainer runs on the {backend.name}.")
    for callback in callbacks:
        callback.on_start(plan)
    profiler = Profiler(backend) if options.detailed_profile else None
    stage = profiler.stage if profiler else nullcontext
    backends = [profiler.as_backend() if profiler else backend] * shard_count

    with stage("quantization"):
        data = read_dataset(plan)
    with stage("set_up"):
        check_card(data, backend.free_bytes())
        if snapshot is not None:
            snapshot.bind(data)
        shards = Shards(data, backends)
    history = History(options, read_metric(options.eval_metric).larger_is_better)
    with stage("host_logic"):
        trees, stop_reason = _boost(data, shards, history, callbacks, snapshot)
    del shards  # the model's tables need not share the memory with the cursors and caches
    with stage("model"):
        model = _build_model(plan, data, shrunk_trees(trees[: history.kept_tree_count], options), history)
        eval_scores = None if plan.eval is None else _scores(model, plan.eval)
    profile = profiler.report() if profiler else None
    warnings = data.features.warnings + target_copy_warnings(data.features, data.targets)
    return TrainingResult(model, history, stop_reason, eval_scores, backend.name, warnings, profile)


def _boost(
    data: Dataset, shards: Shards, history: History, callbacks: Sequence[Callback], snapshot: Snapshot | None
) -> tuple[list[Tree], StopReason]:
    booster = find_trainer(data.options.loss_function, data.options.grow_policy)(data, shards)
    on_learn, on_eval = Evaluation(data, shards, on_eval=False), Evaluation(data, shards, on_eval=True)
    if snapshot is not None:
        for step, record in zip(snapshot.steps(), snapshot.records, strict=True):
            shrink_cursors(data, shards)
            booster.replay(step)
            history.restore(record)
            for callback in callbacks:
                callback.after_replayed_tree()
    history.start()
    while not history.overfitted and len(booster.trees) < data.options.iterations:
        shrink_cursors(data, shards)
        step = booster.grow_tree()
        iteration = len(history.records)
        record = history.add(on_learn.measure(iteration), on_eval.measure(iteration))
        if snapshot is not None:
            snapshot.add(step, record)
        wishes = [callback.after_iteration(record) for callback in callbacks]
        if any(wishes) and not history.overfitted:
            return booster.trees, "callback"
    return booster.trees, "early_stopping" if history.overfitted else "iterations"


def read_dataset(plan: Plan) -> Dataset:
    options, learn = plan.options, plan.learn
    # Target statistics and folds read rows in order, and a file is often sorted by its target.
    reads_in_order = options.boosting_type == "Ordered" or any(column.kind == "categorical" for column in plan.columns)
    if reads_in_order and not options.has_time:
        seed = options.random_seed
        learn = learn.take(
            shuffled_groups(learn, plan.roles, seed) if plan.roles.group_id else shuffled(len(learn), seed)
        )
    features = quantize_features(plan.columns, learn, plan.eval, options)
    parts = [read_targets(plan, rows) for rows in (learn, plan.eval) if rows is not None]
    pa.default_memory_pool().release_unused()  # Arrow would keep the columns' memory for reads that never come
    weight = np.concatenate([part.weight for part in parts])
    unweighted_classes = parts[0].metric_weight is parts[0].weight
    baselines = [part.baseline for part in parts if part.baseline is not None]
    if plan.init_model is not None:  # its scores include any baseline
        baselines = [np.atleast_2d(_scores(plan.init_model, rows).T) for rows in (learn, plan.eval) if rows is not None]
    return Dataset(
        options,
        features,
        targets=np.hstack([np.atleast_2d(part.target) for part in parts]),
        weight=weight,
        metric_weight=weight if unweighted_classes else np.concatenate([part.metric_weight for part in parts]),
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


def _build_model(plan: Plan, data: Dataset, trees: list[Tree], history: History) -> Model:
    tables = build_ctr_tables(trees, data.features, data.ctrs.targets) if data.ctr_features else {}
    kept = history.records[len(trees) - 1]
    stages, columns = (plan.init_model.stages, plan.init_model.columns) if plan.init_model else ((), ())
    return Model(
        stages=[*stages, Stage(data.features.space, trees, tables, data.bias)],
        columns=tuple(sorted({*columns, *plan.columns}, key=lambda column: column.name)),
        loss=plan.options.loss_function,
        output=plan.options.loss.output,
        labels=plan.labels,
        target=plan.roles.target,
        baseline=plan.roles.baseline,
        group_id=plan.roles.group_id,
        params=plan.options.as_params(),
        history={
            "learn": [record.learn for record in history.records],
            "eval": [record.eval for record in history.records],
            "best_iteration": history.best_iteration,
        },
        metrics={"learn": kept.learn, "eval": kept.eval},
        profile={**(plan.init_model.profile if plan.init_model else {}), **data.features.profile},
    )


def _scores(model: Model, rows: Rows) -> NDArray[np.float64]:
    return model.predict_raw({name: rows.column(name) for name in (*model.features, *model.baseline)})
