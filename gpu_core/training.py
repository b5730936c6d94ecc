"""From a table, or a plan, to a trained model."""

import warnings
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
from gpu_core.boosting.evaluation import MetricTracker
from gpu_core.boosting.factory import find_trainer
from gpu_core.boosting.history import History
from gpu_core.boosting.reading import read_dataset
from gpu_core.boosting.set_up import local_shards
from gpu_core.boosting.shard import Shard
from gpu_core.boosting.shards import Shards
from gpu_core.boosting.shrinking import shrink_scores, shrunk_trees
from gpu_core.boosting.snapshot_file import SnapshotFile
from gpu_core.boosting.snapshots import Snapshot, SnapshotError
from gpu_core.data.labels import Label
from gpu_core.data.roles import as_target
from gpu_core.errors import DataWarning, DeviceUnavailable, InvalidInput, Problem
from gpu_core.estimators.fits import FitStore
from gpu_core.feature_kinds import ReadTable, with_feature_kinds
from gpu_core.model.blocks import score_rows
from gpu_core.model.model import Model, Stage
from gpu_core.model.structure import Tree
from gpu_core.objectives.metrics import read_metric
from gpu_core.options.parsing import option_problem
from gpu_core.plan import Plan, Roles, plan_training
from gpu_core.presets.averaging import train_members
from gpu_core.presets.recipe import Preset
from gpu_core.profile import Profile, Profiler
from gpu_core.sharding.cluster import Cluster, Connection
from gpu_core.sharding.layouts import collect_ctr_tables, distribute
from gpu_core.tables.accents import with_composed_names
from gpu_core.tables.inference import Settled
from gpu_core.tables.options import SettableType
from gpu_core.tables.reading import TypedTable, read_table

StopReason = Literal["iterations", "early_stopping", "callback"]

_BEGUN_BY_0_1_0 = (
    "The snapshot is from version 0.1.0, and training went on as it began. So the model may hold the vectors, words "
    "and ids of single training rows. Train it again from the start to leave them out."
)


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
    preset: Preset = "default",
    snapshot_file: str | PathLike[str] | None = None,
    callbacks: Sequence[Callback] = (),
    read_options: Mapping[str, object] | None = None,
    column_types: Mapping[str, SettableType] | None = None,
) -> TrainingResult:
    """Train on a file, a frame, an Arrow table, an array, a dict of columns or a list of dicts.

    The table is read as an upload is, with any `read_options` and `column_types`. `params` has CatBoost's names.
    Raises `InvalidInput`, naming every problem, before any tree is grown. With `snapshot_file`, progress is saved
    there, and a call with the same data and options carries on from it. `preset="best"` averages several
    models into one, for a lower error in more time.
    """
    baselines = (baseline,) if isinstance(baseline, str) else tuple(baseline or ())
    named = as_target(target), weight, baselines, time_column, id_column, positive_label, group_id, group_weight
    roles, options = Roles(*with_composed_names(named)), with_composed_names(dict(params or {}))
    expected = [name for _, name in roles.columns()] + list(init_model.features if init_model else ())
    earlier = Settled(spellings=init_model.spellings) if init_model else None
    learn = read_table(table, read_options, column_types, earlier, expected)
    held_out = None
    if eval_set is not None:
        held_out = read_table(eval_set, read_options, column_types, learn.settled, expected)
    learn_table, eval_table, options = with_feature_kinds(
        _as_read(learn), _as_read(held_out) if held_out else None, roles, options, init_model
    )
    plan = plan_training(
        learn_table,
        roles,
        options,
        eval_set=eval_table,
        eval_fraction=eval_fraction,
        init_model=init_model,
        pairs=None if pairs is None else read_table(pairs).table,
        preset=preset,
    )
    if snapshot_file is not None:
        result = _run_with_file(plan, callbacks, Path(snapshot_file))
    elif (params or {}).get("snapshot_interval") is not None:
        raise InvalidInput(option_problem("snapshot_interval", "snapshot_interval needs a snapshot_file to write to."))
    else:
        result = run_training(plan, callbacks)
    messages = (
        *learn.inferred.warnings,
        *(held_out.inferred.warnings if held_out else ()),
        *plan.warnings,
        *result.warnings,
    )
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=2)
    return replace(result, model=replace(result.model, spellings=learn.inferred.spellings), warnings=messages)


def _as_read(typed: TypedTable) -> ReadTable:
    return ReadTable(typed.table, typed.inferred.texts, typed.inferred.spellings.yes_no_columns)


def _run_with_file(plan: Plan, callbacks: Sequence[Callback], path: Path) -> TrainingResult:
    try:
        file = SnapshotFile(path, plan.options.snapshot_interval)
        result = run_training(plan, [file, *callbacks], snapshot=file.snapshot, fits=file.fits)
    except SnapshotError as error:
        raise InvalidInput(Problem(f"{error} Remove it to start again.", field="snapshot_file")) from error
    file.save()
    return result


def run_training(
    plan: Plan,
    callbacks: Sequence[Callback] = (),
    backend: Backend | None = None,
    cluster: Cluster | None = None,
    snapshot: Snapshot | None = None,
    fits: FitStore | None = None,
) -> TrainingResult:
    """The result's warnings are those found in training, without the plan's.

    The trees of a `snapshot` are replayed, and each new one is added to it before the callbacks hear of it.
    `fits` keeps what is fitted to embeddings, for a later run from that snapshot.
    With a `cluster` the rows are there, and `backend` only scores splits.
    """
    if snapshot is not None:
        plan = replace(plan, options=snapshot.as_begun(plan.options))
    if plan.recipe is not None:
        return train_members(
            plan,
            callbacks,
            snapshot,
            lambda member, runs: run_training(member, [runs], backend, cluster, runs, fits),
        )
    options = plan.options
    backend = backend or open_backend(
        "gpu" if options.task_type == "GPU" and not cluster else "cpu", options.thread_count
    )
    device = cluster.device if cluster else backend.name
    if options.task_type not in (None, device.upper()):
        raise DeviceUnavailable(f"task_type is {options.task_type}, but this trainer runs on the {device}.")
    for callback in callbacks:
        callback.on_start(plan)
    profiler = Profiler(backend) if options.detailed_profile else None
    stage = profiler.stage if profiler else nullcontext
    backend = profiler.as_backend() if profiler else backend
    connection = Connection(cluster, profiler) if cluster else None

    with stage("quantization"):
        data = read_dataset(plan, keep_bins=connection is None, fits=fits)
    with stage("set_up"):
        if snapshot is not None:
            snapshot.bind(data)
        shards = distribute(data, backend, connection) if connection else local_shards(data, backend)
    history = History(options, read_metric(options.eval_metric).larger_is_better)
    with stage("host_logic"):
        trees, stop_reason = _boost(data, shards, history, callbacks, snapshot)
    traffic = connection.take_traffic() if connection else (None, None)
    del shards  # the model's tables need not share the memory with the score sets and caches
    with stage("model"):
        trees = shrunk_trees(trees[: history.kept_tree_count], options)
        tables = collect_ctr_tables(data, connection, trees) if connection else data.ctr_tables(trees)
        model = _build_model(plan, data, Stage(data.features.space.stored(), trees, tables, data.bias), history)
        eval_scores = None if plan.eval is None else score_rows(model, plan.eval)
    messages = data.features.warnings
    if options.keeps_single_rows and any(
        column.kind in ("text", "embedding", "categorical") for column in plan.columns
    ):
        messages += (_BEGUN_BY_0_1_0,)
    del data
    pa.default_memory_pool().release_unused()  # The system's pool then returns NumPy's freed memory too.
    profile = replace(profiler.report(), round_trips=traffic[0], bytes_exchanged=traffic[1]) if profiler else None
    return TrainingResult(model, history, stop_reason, eval_scores, device, messages, profile)


def _boost(
    data: Dataset, shards: Shards, history: History, callbacks: Sequence[Callback], snapshot: Snapshot | None
) -> tuple[list[Tree], StopReason]:
    booster = find_trainer(data.options.loss_function, data.options.grow_policy)(data, shards)
    on_learn, on_eval = MetricTracker(data, shards, on_eval=False), MetricTracker(data, shards, on_eval=True)
    if snapshot is not None:
        for update, record in zip(snapshot.updates(), snapshot.records, strict=True):
            shrink_scores(data, shards)
            booster.replay(update)
            history.restore(record)
            for callback in callbacks:
                callback.after_replayed_tree()
        shards.gather(Shard.catch_up)  # or the replay would count against the time limit
    history.start()
    while not history.overfitted and len(booster.trees) < data.options.iterations:
        shrink_scores(data, shards)
        update = booster.grow_tree()
        iteration = len(history.records)
        record = history.add(on_learn.measure(iteration), on_eval.measure(iteration))
        if snapshot is not None:
            snapshot.add(update, record)
        wishes = [callback.after_iteration(record) for callback in callbacks]
        if any(wishes) and not history.overfitted:
            return booster.trees, "callback"
    return booster.trees, "early_stopping" if history.overfitted else "iterations"


def _build_model(plan: Plan, data: Dataset, stage: Stage, history: History) -> Model:
    kept = history.records[len(stage.trees) - 1]
    stages, columns = (plan.init_model.stages, plan.init_model.columns) if plan.init_model else ((), ())
    with_roles = {name for role, name in plan.roles.columns() if role not in ("time_column", "baseline")}
    return Model(
        stages=[*stages, stage],
        columns=tuple(column for _, column in sorted({each.name: each for each in (*columns, *plan.columns)}.items())),
        loss=plan.options.loss_function,
        output=plan.options.loss.output,
        labels=plan.labels,
        target=plan.roles.target,
        baseline=plan.roles.baseline,
        group_id=plan.roles.group_id,
        group_weight=plan.roles.group_weight,
        column_order=tuple(name for name in plan.learn.table.schema.names if name not in with_roles),
        params=plan.options.as_params(),
        history={
            "learn": [record.learn for record in history.records],
            "eval": [record.eval for record in history.records],
            "best_iteration": history.best_iteration,
        },
        metrics={"learn": kept.learn, "eval": kept.eval},
        profile={**(plan.init_model.profile if plan.init_model else {}), **data.features.profile},
    )
