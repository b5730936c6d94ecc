"""How good a model is on a dataset, and which columns it rests on."""

from app.context import Context
from app.datasets import service as datasets
from app.datasets.stored import open_dataset
from app.models import service
from app.models.schemas import EvaluateRequest, FeatureImportance, Importance
from gpu_core.errors import InvalidInput, Problem
from gpu_core.explain import evaluation
from gpu_core.explain.importance import loss_change


class EvaluationRead(evaluation.Evaluation):
    model_id: str
    dataset_id: str


def evaluate(context: Context, reference: str, request: EvaluateRequest) -> EvaluationRead:
    version, model = service.load(context, reference)
    dataset = datasets.get(context, request.dataset)
    with open_dataset(context.storage, dataset.id) as table:
        result = evaluation.evaluate(model, table, request.weight)
    return EvaluationRead(model_id=version.id, dataset_id=dataset.id, **dict(result))


def importance(context: Context, reference: str, dataset_reference: str | None, weight: str | None) -> Importance:
    version, model = service.load(context, reference)
    if dataset_reference is None:
        if weight is not None:
            raise InvalidInput(Problem("`weight` names a column of `dataset`; give that too.", "weight"))
        features = _ranked(model.importance())
        return Importance(model_id=version.id, type="prediction_change", dataset_id=None, features=features)
    dataset = datasets.get(context, dataset_reference)
    with open_dataset(context.storage, dataset.id) as table:
        features = _ranked(loss_change(model, table, weight))
    return Importance(model_id=version.id, type="loss_change", dataset_id=dataset.id, features=features)


def _ranked(values: dict[str, float]) -> list[FeatureImportance]:
    ordered = sorted(values.items(), key=lambda item: -item[1])
    return [FeatureImportance(column=column, importance=value) for column, value in ordered]
