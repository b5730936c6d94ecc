"""Evaluating a model on a dataset, and its feature importance."""

from typing import Any

import numpy as np
from pydantic import Field

from app.core.context import Context
from app.datasets import service as datasets
from app.datasets.tables import Dataset
from app.models import service
from app.models.schemas import EvaluateRequest, FeatureImportance, Importance
from app.models.tables import ModelVersion
from boostyard.pipeline.datasets.stored import open_dataset
from boostyard.pipeline.models.stored import read_model
from boostyard.pipeline.models.training_rows import UnknownTrainingRows, trained_on
from gpu_core.api.scoring import Evaluation, loss_change, read_labelled
from gpu_core.api.scoring import evaluate as evaluate_on_table
from gpu_core.api.tables import composed
from gpu_core.errors import InvalidInput, Problem


class EvaluationRead(Evaluation):
    model_id: str
    dataset_id: str
    training_rows: int | None = Field(
        description="How many of the dataset's rows the model trained on. Null if there is no telling."
    )


def evaluate(context: Context, reference: str, request: EvaluateRequest) -> EvaluationRead:
    version, model = service.load(context, reference)
    if request.before_refit:
        if not version.details["refit"]:
            message = f"{version.name}@{version.version} is no refit, so there is no model from before one."
            raise InvalidInput(Problem(message, "before_refit"))
        model = read_model(context.storage, version.id, holdout_model=True)
    dataset = datasets.get(context, request.dataset)
    same_dataset = _is_training_dataset(context, version, dataset)
    among, training_rows, warnings = None, None, []
    with open_dataset(context.storage, dataset.id) as table:
        try:
            seen = trained_on(
                context.storage, version.id, table, holdout_model=request.before_refit, same_dataset=same_dataset
            )
        except UnknownTrainingRows as error:
            doubt = f"The model's training rows cannot be left out: {error}."
            if request.unseen_only:
                raise InvalidInput(Problem(f"{doubt} Evaluate on all the rows.", "unseen_only")) from None
            warnings.append(f"{doubt} If it trained on any of these, the figures flatter it.")
        else:
            training_rows = int(seen.sum())
            if training_rows and request.unseen_only is False:
                warnings.append(
                    f"The model trained on {training_rows:,} of these {len(seen):,} rows, so the figures are better "
                    "than it will do on new ones."
                )
            elif training_rows:
                among = np.flatnonzero(~seen)
                if not len(read_labelled(model, table, among=among).rows):
                    raise InvalidInput(Problem(_none_left(version, request.before_refit), "unseen_only"))
        weight, group_weight = (name and composed(name) for name in (request.weight, request.group_weight))
        result = evaluate_on_table(model, table, weight, among, group_weight)
    fields: dict[str, Any] = {**dict(result), "warnings": [*warnings, *result.warnings]}
    return EvaluationRead(model_id=version.id, dataset_id=dataset.id, training_rows=training_rows, **fields)


def _is_training_dataset(context: Context, version: ModelVersion, dataset: Dataset) -> bool:
    """Whether a dataset is a version of the one that the model trained on, or the same rows under another name."""
    with context.database.read() as session:
        own = session.get(Dataset, version.dataset_id) if version.dataset_id else None
        return own is not None and (own.name == dataset.name or own.digest == dataset.digest)


def _none_left(version: ModelVersion, before_refit: bool) -> str:
    """The message for a dataset all of whose rows the model trained on."""
    sentences = ["The model trained on every labelled row of this dataset."]
    metrics = version.details["metrics"].get("eval", {})
    if scores := ", ".join(f"{name} {value:.4g}" for name, value in metrics.items() if value is not None):
        sentences.append(f"Its `metrics.eval` has the scores on the rows that its job held out: {scores}.")
    if version.details["refit"] and not before_refit:
        sentences.append("They are from before its refit, and `before_refit` evaluates that model in full.")
    return " ".join([*sentences, "Choose other rows, or turn `unseen_only` off to keep the training rows in."])


def importance(context: Context, reference: str, dataset_reference: str | None, weight: str | None) -> Importance:
    """Rank the columns by their change in predictions, or with a dataset by the change in loss."""
    version, model = service.load(context, reference)
    if dataset_reference is None:
        if weight is not None:
            raise InvalidInput(Problem("`weight` names a column of `dataset`; give that too.", "weight"))
        features = _ranked(model.importance())
        return Importance(model_id=version.id, type="prediction_change", dataset_id=None, features=features)
    dataset = datasets.get(context, dataset_reference)
    with open_dataset(context.storage, dataset.id) as table:
        features = _ranked(loss_change(model, table, weight and composed(weight)))
    return Importance(model_id=version.id, type="loss_change", dataset_id=dataset.id, features=features)


def _ranked(values: dict[str, float]) -> list[FeatureImportance]:
    ordered = sorted(values.items(), key=lambda item: -item[1])
    return [FeatureImportance(column=column, importance=value) for column, value in ordered]
