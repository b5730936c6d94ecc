"""A job's request and its stored tables, as the engine's plan. The API plans as a check, and the trainer to train."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from boostyard.pipeline.datasets.stored import StoredTable, open_dataset
from boostyard.pipeline.jobs.request import JobCreate, JobInputs
from boostyard.pipeline.models.stored import read_model
from boostyard.pipeline.models.training_rows import UnknownTrainingRows, trained_on
from boostyard.pipeline.storage import Storage
from gpu_core import Model
from gpu_core.api.planning import Fold, Plan, ReadTable, Roles, SplitRules, as_target, plan_training, with_feature_kinds
from gpu_core.api.tables import Mask, Table, with_composed_names
from gpu_core.errors import InvalidInput, Problem

_DEFAULT_EVAL_FRACTION = 0.2


@contextmanager
def open_plan(
    storage: Storage, request: JobCreate, inputs: JobInputs, fold: Fold | None = None, left_out: Mask | None = None
) -> Iterator[Plan]:
    """The plan of the job's first pass. It reads its datasets lazily, so it can be used only inside the block.

    `left_out` marks the dataset's rows that the job is not to use at all.
    """
    fraction = request.eval_fraction
    if fraction is None:
        fraction = 0.0 if inputs.eval_dataset_id else _DEFAULT_EVAL_FRACTION
    # A refit has learned the rows that would be held out, so a first pass continues the model from before it.
    may_refit = fraction > 0 and request.refit is not False
    init_model = load_init_model(storage, inputs, holdout_model=may_refit)
    with ExitStack() as files:
        dataset, learn, eval_set, params = files.enter_context(_open_tables(storage, request, inputs, init_model))
        pairs = files.enter_context(open_dataset(storage, inputs.pairs_dataset_id)) if inputs.pairs_dataset_id else None
        learned, warnings = _learned(storage, inputs, dataset, may_refit)
        plan = plan_training(
            learn,
            job_roles(request),
            params,
            eval_set=eval_set,
            eval_fraction=fraction,
            init_model=init_model,
            pairs=pairs,
            fold=fold,
            preset=request.preset,
            split_rules=SplitRules(dataset.identity_columns(), left_out, learned),
        )
        if request.refit and not plan.has_holdout:
            advice = " ".join(plan.warnings) if fraction else "Use an `eval_fraction` above 0."
            message = f"`refit` adds the held-out rows to training, and there are none. {advice}"
            raise InvalidInput(Problem(message, "refit"))
        if may_refit and not plan.has_holdout:  # The first pass is then the only one.
            plan = replace(plan, init_model=load_init_model(storage, inputs))
        yield replace(plan, warnings=(*plan.warnings, *(warnings if plan.has_holdout else ())))


def refits(request: JobCreate, plan: Plan) -> bool:
    """Whether a job that makes a model trains it again on every row."""
    return plan.has_holdout and request.refit is not False


def load_init_model(storage: Storage, inputs: JobInputs, *, holdout_model: bool = False) -> Model | None:
    return read_model(storage, inputs.init_model_id, holdout_model=holdout_model) if inputs.init_model_id else None


@contextmanager
def open_tables(storage: Storage, request: JobCreate, inputs: JobInputs) -> Iterator[tuple[Table, Table | None]]:
    """The job's table and its eval set, as its plan reads them."""
    with _open_tables(storage, request, inputs, load_init_model(storage, inputs)) as (_, table, eval_set, _):
        yield table, eval_set


@contextmanager
def _open_tables(
    storage: Storage, request: JobCreate, inputs: JobInputs, init_model: Model | None
) -> Iterator[tuple[StoredTable, Table, Table | None, Mapping[str, Any]]]:
    """The dataset as stored, the tables as the job reads them, and the options with what their types add."""
    with (
        open_dataset(storage, inputs.dataset_id) as table,
        open_dataset(storage, inputs.eval_dataset_id) if inputs.eval_dataset_id else nullcontext() as eval_set,
    ):
        roles, params = job_roles(request), with_composed_names(request.params)
        held_out = _as_read(eval_set) if eval_set else None
        yield table, *with_feature_kinds(_as_read(table), held_out, roles, params, init_model)


def _as_read(table: StoredTable) -> ReadTable:
    return ReadTable(table, table.texts(), table.spellings().yes_no_columns)


def _learned(
    storage: Storage, inputs: JobInputs, dataset: Table, holdout_model: bool
) -> tuple[Mask | None, tuple[str, ...]]:
    """The rows that `init_model` was trained on, or else a warning that they are unknown."""
    if not inputs.init_model_id:
        return None, ()
    try:
        return trained_on(storage, inputs.init_model_id, dataset, holdout_model=holdout_model), ()
    except UnknownTrainingRows as error:
        return None, (f"If `init_model` was trained on any held-out rows, the eval metrics flatter it: {error}.",)


def job_roles(request: JobCreate) -> Roles:
    baseline = (request.baseline,) if isinstance(request.baseline, str) else tuple(request.baseline or ())
    return Roles(
        as_target(request.target),
        request.weight,
        baseline,
        request.time_column,
        request.id_column,
        request.positive_label,
        request.group_id,
        request.group_weight,
    )
