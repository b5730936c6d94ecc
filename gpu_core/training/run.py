"""From a plan to a trained model: read the dataset, load the shards, boost, and assemble the model."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import pyarrow as pa

from gpu_core.backends.interface import Backend
from gpu_core.backends.profile import Profiler
from gpu_core.backends.selection import open_backend
from gpu_core.boosting.history import History
from gpu_core.boosting.loop import Booster, shrunk_trees
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.cluster.connection import Cluster, Connection
from gpu_core.cluster.partitions import collect_ctr_tables, distribute, quantize_on_shards, take_traffic
from gpu_core.cluster.replicas import new_booster
from gpu_core.dataset.dataset import Dataset
from gpu_core.errors import DeviceUnavailable
from gpu_core.features.estimation import FitStore
from gpu_core.features.quantization import quantize_features
from gpu_core.model.ensemble import Stage, score_rows
from gpu_core.model.trees import Tree
from gpu_core.objectives.metrics import read_metric
from gpu_core.shards.communicator import Shards
from gpu_core.trained_model import Model
from gpu_core.training.calibration import calibrated
from gpu_core.training.callbacks import Callback, StopReason, TrainingResult
from gpu_core.training.diagnosis import result_warnings
from gpu_core.training.passes import Passes, train_and_refit
from gpu_core.training.plan import Plan
from gpu_core.training.preset_training import train_members
from gpu_core.training.reading import read_dataset
from gpu_core.trees.factory import local_shards

_BEGUN_BY_0_1_0 = (
    "The snapshot is from version 0.1.0, and training went on as it began. So the model may hold the vectors, words "
    "and ids of single training rows. Train it again from the start to leave them out."
)


def run_training(
    plan: Plan,
    callbacks: Sequence[Callback] = (),
    backend: Backend | None = None,
    cluster: Cluster | None = None,
    snapshot: Snapshot | None = None,
    fits: FitStore | None = None,
) -> TrainingResult:
    """Train the model that a plan describes. The result's warnings are those found in training, without the plan's.

    The trees of a `snapshot` are replayed, and each new one is added to it before the callbacks hear of it. `fits`
    keeps what is fitted to embeddings, for a later run from that snapshot. With a `cluster` the trees grow there, and
    `backend` only computes simple CTRs.
    """
    if snapshot is not None:
        plan = replace(plan, options=snapshot.as_begun(plan.options))
    if plan.recipe is None and plan.validation is None:
        result = calibrated(plan, _run_pass(plan, callbacks, backend, cluster, snapshot, fits))
        return replace(result, warnings=(*result.warnings, *result_warnings(plan, result)))
    for callback in callbacks:
        callback.on_start(plan)
    passes = Passes(plan, callbacks, snapshot, lambda one: _run_pass(one, [passes], backend, cluster, passes, fits))
    result = (train_and_refit if plan.recipe is None else train_members)(plan, passes)
    return calibrated(plan, result, passes.validated)


def _run_pass(
    plan: Plan,
    callbacks: Sequence[Callback],
    backend: Backend | None,
    cluster: Cluster | None,
    snapshot: Snapshot | None,
    fits: FitStore | None,
) -> TrainingResult:
    options = plan.options
    on_own_gpu = options.task_type == "GPU" and not cluster
    backend = backend or open_backend("gpu" if on_own_gpu else "cpu", options.thread_count)
    device = cluster.device if cluster else backend.name
    if options.task_type not in (None, device.upper()):
        raise DeviceUnavailable(f"task_type is {options.task_type}, but this trainer runs on the {device}.")
    for callback in callbacks:
        callback.on_start(plan)
    profiler = Profiler(backend) if options.detailed_profile else None
    stage = profiler.stage if profiler else nullcontext
    backend = profiler.as_backend() if profiler else backend

    data, shards, connection = load_shards(plan, backend, cluster, snapshot, fits, profiler)
    history = History(options, read_metric(options.eval_metric).larger_is_better)
    with stage("host_logic"):
        trees, stop_reason = _boost(new_booster(data, shards, connection), history, callbacks, snapshot)
    round_trips, traffic = take_traffic(connection) if connection else (None, ())
    del shards  # the model's tables need not share the memory with the score sets and caches
    with stage("model"):
        trees = shrunk_trees(trees[: history.kept_tree_count], options)
        tables = collect_ctr_tables(data, connection, trees) if connection else data.ctr_tables(trees)
        model = _build_model(plan, data, Stage(data.features.space.stored(), trees, tables, data.bias), history)
        eval_scores = None if plan.eval is None else score_rows(model, plan.eval)
    messages = data.features.warnings
    if options.begun_by_0_1_0 and any(each.kind in ("text", "embedding", "categorical") for each in plan.columns):
        messages += (_BEGUN_BY_0_1_0,)
    del data
    pa.default_memory_pool().release_unused()  # The system's pool then returns NumPy's freed memory too.
    profile = profiler.report() if profiler else None
    if profile and connection:
        exchanged = sum(each.sent_bytes for each in traffic)
        profile = replace(profile, round_trips=round_trips, bytes_exchanged=exchanged, traffic=traffic)
    return TrainingResult(model, history, stop_reason, eval_scores, device, messages, profile)


def load_shards(
    plan: Plan,
    backend: Backend,
    cluster: Cluster | None,
    snapshot: Snapshot | None,
    fits: FitStore | None,
    profiler: Profiler | None = None,
) -> tuple[Dataset, Shards, Connection | None]:
    """Read the plan's dataset, check any snapshot against it, and put its rows on the device or on the cluster."""
    stage = profiler.stage if profiler else nullcontext
    connection = Connection(cluster, profiler) if cluster else None
    with stage("quantization"):
        quantize = partial(quantize_on_shards, connection) if connection else quantize_features
        data = read_dataset(plan, quantize=quantize, fits=fits)
    with stage("set_up"):
        if snapshot is not None:
            snapshot.bind(data)
        shards = distribute(data, backend, connection) if connection else local_shards(data, backend)
    return data, shards, connection


def _boost(
    booster: Booster, history: History, callbacks: Sequence[Callback], snapshot: Snapshot | None
) -> tuple[list[Tree], StopReason]:
    """Replay any snapshot, then grow trees until the run or a callback ends it."""
    if snapshot is not None:
        for _ in booster.resume(history, snapshot):
            for callback in callbacks:
                callback.after_replayed_tree()
    for record in booster.boost(history, snapshot):
        stops = [callback.after_iteration(record) for callback in callbacks]
        if any(stops) and not history.overfitted:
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
