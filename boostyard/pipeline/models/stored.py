"""A model's files, and what is said of it without loading them."""

from collections.abc import Callable
from contextlib import suppress

from boostyard.pipeline.models.details import ModelDetails
from boostyard.pipeline.models.training_rows import copy_training_rows, store_training_rows
from boostyard.pipeline.storage import Storage
from gpu_core import Model, load_model
from gpu_core.api.planning import Plan, identity_columns
from gpu_core.api.tables import kind_of


def model_folder(model_id: str) -> str:
    return f"models/{model_id}"


def model_key(model_id: str) -> str:
    return f"{model_folder(model_id)}/model.boostyard"


def holdout_model_key(model_id: str) -> str:
    """The key of the model that chose a refit's tree count, which can still be evaluated on the held-out rows."""
    return f"{model_folder(model_id)}/holdout-model.boostyard"


def random_holdout_model_key(model_id: str) -> str:
    """With a time column, the key of the model whose holdout came from all times. It checks later rows' labels."""
    return f"{model_folder(model_id)}/random-holdout-model.boostyard"


def comparison_model_key(model_id: str) -> str:
    """The key of the refit without some recent rows, on which a schedule compares it with the champion."""
    return f"{model_folder(model_id)}/comparison-model.boostyard"


def read_model(storage: Storage, model_id: str, *, holdout_model: bool = False) -> Model:
    """Load a model from the storage.

    With `holdout_model`, the model that a refit took its tree count from, or the model itself if it is no refit.
    """
    if holdout_model:
        with suppress(FileNotFoundError), storage.reading(holdout_model_key(model_id)) as path:
            return load_model(path)
    with storage.reading(model_key(model_id)) as path:
        return load_model(path)


def store_model(
    storage: Storage, model_id: str, model: Model, plan: Plan, init_model_id: str | None, *, holdout_model: bool = False
) -> None:
    with storage.writing(holdout_model_key(model_id) if holdout_model else model_key(model_id)) as path:
        model.save(path)
    store_training_rows(storage, model_id, plan, init_model_id, holdout_model=holdout_model)


def store_changed_copy(storage: Storage, source_id: str, model_id: str, change: Callable[[Model], Model]) -> None:
    """Store another model's files under `model_id`, with the same change to it and to those from before its refit."""
    for key in (model_key, holdout_model_key, random_holdout_model_key):
        try:
            with storage.reading(key(source_id)) as path:
                model = load_model(path)
        except FileNotFoundError:
            if key is model_key:
                raise
            continue
        with storage.writing(key(model_id)) as path:
            change(model).save(path)
    copy_training_rows(storage, source_id, model_id)


def describe_model(model: Model, plan: Plan | None = None, *, refit: bool = False) -> ModelDetails:
    """The details that are stored in a model's row. An imported model has no plan."""
    kinds: dict[str, object] = {column.name: column.kind for column in model.columns}
    if plan is not None:
        categories = [name for name, kind in kinds.items() if kind == "categorical"]
        kinds |= {name: kind_of(plan.learn.table.schema.field(name).type) for name in categories}
    return ModelDetails.model_validate(
        {
            "target": model.target,
            "loss_function": model.loss,
            "output": model.output,
            "output_names": model.output_names,
            "tree_count": model.tree_count,
            "features": model.features,
            "column_order": model.column_order,
            "column_types": kinds,
            "baseline": model.baseline,
            "identity_columns": identity_columns(plan) if plan else [],
            "refit": refit,
            "classes": model.classes,
            "positive_label": model.positive_label,
            "threshold": model.threshold,
            "max_interval": min((each.max_level for each in model.calibration.residuals), default=None),
            "metrics": model.metrics,
            "params": model.params,
            "fingerprint": model.fingerprint,
        }
    )
