"""How good a model is on a dataset, and which columns it rests on."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from app.context import Context
from app.datasets import service as datasets
from app.datasets.stored import open_dataset
from app.models import service
from app.models.schemas import EvaluateRequest, FeatureImportance, Importance
from app.models.training_rows import UnknownTrainingRows, trained_on
from app.reading.accents import composed
from gpu_core.errors import InvalidInput, Problem
from gpu_core.explain import evaluation
from gpu_core.explain.importance import loss_change


class EvaluationRead(evaluation.Evaluation):
    model_id: str
    dataset_id: str
    training_rows: int | None = Field(
        description="How many of the dataset's rows the model trained on. Null if there is no telling."
    )


def evaluate(context: Context, reference: str, request: EvaluateRequest) -> EvaluationRead:
    version, model = service.load(context, reference)
    dataset = datasets.get(context, request.dataset)
    with open_dataset(context.storage, dataset.id) as table:
        try:
            seen = trained_on(context.storage, version.id, table)
        except UnknownTrainingRows as error:
            if request.unseen_only:
                message = f"The model's training rows cannot be left out: {error}. Evaluate on all the rows."
                raise InvalidInput(Problem(message, "unseen_only")) from None
            seen = None
        among = _unseen(seen) if request.unseen_only and seen is not None else None
        result = evaluation.evaluate(model, table, request.weight and composed(request.weight), among)
    training_rows = None if seen is None else int(seen.sum())
    return EvaluationRead(model_id=version.id, dataset_id=dataset.id, training_rows=training_rows, **dict(result))


def _unseen(seen: NDArray[np.bool_]) -> NDArray[np.int64]:
    if seen.all():
        message = "The model trained on every row of this dataset. Choose another, or keep the training rows in."
        raise InvalidInput(Problem(message, "unseen_only"))
    return np.flatnonzero(~seen)


def importance(context: Context, reference: str, dataset_reference: str | None, weight: str | None) -> Importance:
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
