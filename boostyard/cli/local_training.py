"""Training with no server. An upload's and a worker's own code does the work, so the model is the service's."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console

from boostyard.cli.files import replacing
from boostyard.cli.local import naming, workspace
from boostyard.cli.service import require_service
from boostyard.cli.summary import TrainingSummary
from boostyard.pipeline.datasets.stored import TypedFile, open_dataset, store_dataset, write_typed
from boostyard.pipeline.devices import Device
from boostyard.pipeline.jobs.planning import open_plan
from boostyard.pipeline.jobs.request import JobCreate, JobInputs
from boostyard.pipeline.models.stored import model_key
from boostyard.pipeline.storage import Storage
from boostyard.pipeline.training.device_choice import choose_device
from boostyard.pipeline.training.errors import explain
from boostyard.pipeline.training.messages import Assignment, Busy, Failure, Send, Success, Update
from boostyard.pipeline.training.model import train_model
from boostyard.pipeline.training.opening import open_training
from boostyard.pipeline.validation import parse
from boostyard.progress import ProgressBar
from gpu_core import IterationRecord, load_model
from gpu_core.api.tables import ReadOptions, SettableType, SettledTypes, open_table, settled_for_eval_set


def train_here(
    fields: Mapping[str, Any],
    column_types: Mapping[str, SettableType],
    output: Path,
    reading: ReadOptions | None = None,
) -> TrainingSummary:
    """Train a model and save it at `output`. `fields` are those of a job, with files in place of references."""
    with workspace() as storage:
        request = parse(JobCreate, dict(fields))
        if request.shards > 1:
            require_service("--shards")
        with Console(stderr=True).status("Reading the data"):
            inputs, warnings = _store_inputs(storage, request, column_types, reading or ReadOptions())
            with open_plan(storage, request, inputs) as plan:
                options, params, most_trees = plan.options, plan.params, plan.most_trees
                warnings += plan.warnings
        device: Device = "gpu" if options.task_type == "GPU" else "cpu"
        assignment = Assignment(dict(fields), inputs, device, "trained", "results")
        with ProgressBar("Training", waiting="starting (a first run compiles for half a minute)") as bar:
            draw = partial(_draw, bar, most_trees, options.remaining_is_upper_bound)
            success = (_train if options.task_type else _train_anywhere)(assignment, storage, draw)
        with storage.reading(model_key(assignment.model_id)) as trained, replacing(output) as draft:
            shutil.copyfile(trained, draft)
        return _summary(success, load_model(output).importance(), params, warnings, output)


def _store_inputs(
    storage: Storage, request: JobCreate, column_types: Mapping[str, SettableType], reading: ReadOptions
) -> tuple[JobInputs, list[str]]:
    inputs = JobInputs(
        "learn", request.eval_dataset and "eval", request.init_model and "initial", request.pairs_dataset and "pairs"
    )
    learn = _store_table(storage, "learn", request.dataset, column_types, reading, SettledTypes())
    warnings = learn.warnings
    if request.eval_dataset:
        with open_dataset(storage, "learn") as table:
            settled = settled_for_eval_set(table.schema, learn)
        held_out = _store_table(storage, "eval", request.eval_dataset, column_types, reading, settled)
        warnings += [f"{request.eval_dataset}: {doubt}" for doubt in held_out.warnings]
    if request.pairs_dataset:
        _store_table(storage, "pairs", request.pairs_dataset, {}, ReadOptions(), SettledTypes())
    if request.init_model:
        with naming(request.init_model), storage.writing(model_key("initial")) as path:
            load_model(request.init_model).save(path)
    return inputs, warnings


def _store_table(
    storage: Storage,
    key: str,
    file: str,
    chosen: Mapping[str, SettableType],
    reading: ReadOptions,
    settled: SettledTypes,
) -> TypedFile:
    with naming(file), storage.scratch() as path, open_table(Path(file), reading, scratch=storage.scratch) as table:
        typed = write_typed(table, path, chosen, settled)
        store_dataset(storage, key, path, None)
    return typed


def _draw(bar: ProgressBar, iterations: int, may_stop_early: bool, record: Update | Busy) -> None:
    if not isinstance(record, IterationRecord):
        return
    part, values = ("eval", record.eval) if record.eval else ("learn", record.learn)
    metrics = {f"{part} {name}": value for name, value in values.items()}
    bar.update(record.iteration + 1, iterations, record.remaining_seconds, metrics, may_stop_early)


def _train(assignment: Assignment, storage: Storage, send: Send) -> Success:
    open_cluster = None
    if assignment.request.get("shards", 1) > 1:
        from workers.sharding import opening

        open_cluster = opening.open_cluster
    with open_training(assignment, storage, send, open_cluster) as training:
        return train_model(training)


def _train_anywhere(on_cpu: Assignment, storage: Storage, send: Send) -> Success:
    """Train on a GPU if there is one. If it cannot be used or fails, train on the CPU, and warn of the cause."""
    device, problem = choose_device(None)
    if device == "gpu":
        try:
            return _train(replace(on_cpu, device="gpu"), storage, send)
        except Exception as error:
            if not (isinstance(failure := explain(error), Failure) and failure.is_of_gpu):
                raise
            problem = failure.message
    success = _train(on_cpu, storage, send)
    warnings = [f"The model was trained on the CPU. {problem}"] if problem else []
    return replace(success, warnings=(*warnings, *success.warnings))


def _summary(
    success: Success, importance: dict[str, float], params: dict[str, Any], warnings: list[str], output: Path
) -> TrainingSummary:
    details = success.model_details
    assert details is not None  # Only a study's jobs make no model.
    return TrainingSummary(
        model=str(output),
        path=str(output),
        model_id=None,
        job_id=None,
        fingerprint=details["fingerprint"],
        target=details["target"],
        loss_function=details["loss_function"],
        tree_count=details["tree_count"],
        best_iteration=success.best_iteration,
        stop_reason=success.stop_reason,
        device=success.device,
        refit=details["refit"],
        metrics=details["metrics"],
        importance=importance,
        resolved_params=params,
        warnings=[*warnings, *success.warnings],
    )
