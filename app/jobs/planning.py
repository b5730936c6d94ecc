"""A job's request and its stored tables, as the engine's plan. The API plans as a check, and the trainer to train."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

from app.datasets.stored import open_dataset
from app.jobs.request import JobCreate, JobInputs, with_composed_names
from app.jobs.text_features import with_text_features
from app.jobs.yes_no_features import with_yes_no_features
from app.models.stored import model_key
from app.storage import Storage
from gpu_core.data.folds import Fold
from gpu_core.data.roles import as_target
from gpu_core.data.table import Table
from gpu_core.errors import InvalidInput, Problem
from gpu_core.model.file import load_model
from gpu_core.model.model import Model
from gpu_core.plan import Plan, Roles, plan_training

_DEFAULT_EVAL_FRACTION = 0.2


@contextmanager
def open_plan(storage: Storage, request: JobCreate, inputs: JobInputs, fold: Fold | None = None) -> Iterator[Plan]:
    """The plan reads its datasets lazily, so it can be used only inside the block."""
    fraction = request.eval_fraction
    if fraction is None:
        fraction = 0.0 if inputs.eval_dataset_id else _DEFAULT_EVAL_FRACTION
    init_model = _init_model(storage, inputs)
    with ExitStack() as files:
        learn, eval_set, params = files.enter_context(_open_tables(storage, request, inputs, init_model))
        pairs = files.enter_context(open_dataset(storage, inputs.pairs_dataset_id)) if inputs.pairs_dataset_id else None
        plan = plan_training(
            learn,
            _roles(request),
            params,
            eval_set=eval_set,
            eval_fraction=fraction,
            init_model=init_model,
            pairs=pairs,
            fold=fold,
            preset=request.preset,
        )
        if request.refit and (eval_set is not None or plan.eval is None):
            message = "`refit` adds the held-out rows to training, and there are none. Use an `eval_fraction` above 0."
            raise InvalidInput(Problem(message, "refit"))
        yield plan


@contextmanager
def open_tables(storage: Storage, request: JobCreate, inputs: JobInputs) -> Iterator[tuple[Table, Table | None]]:
    """The job's table and its eval set, as its plan reads them."""
    with _open_tables(storage, request, inputs, _init_model(storage, inputs)) as (table, eval_set, _):
        yield table, eval_set


@contextmanager
def _open_tables(
    storage: Storage, request: JobCreate, inputs: JobInputs, init_model: Model | None
) -> Iterator[tuple[Table, Table | None, Mapping[str, Any]]]:
    """The tables, and the options with what the dataset's types add to them."""
    with (
        open_dataset(storage, inputs.dataset_id) as table,
        open_dataset(storage, inputs.eval_dataset_id) if inputs.eval_dataset_id else nullcontext() as eval_set,
    ):
        roles = _roles(request)
        params = with_text_features(table, roles, with_composed_names(request.params), init_model)
        yield *with_yes_no_features(table, eval_set, roles, params, init_model), params


def _init_model(storage: Storage, inputs: JobInputs) -> Model | None:
    if not inputs.init_model_id:
        return None
    with storage.reading(model_key(inputs.init_model_id)) as path:
        return load_model(path)


def _roles(request: JobCreate) -> Roles:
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
