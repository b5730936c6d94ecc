from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from app.validation import RequestBody
from gpu_core.data.table import ColumnKind

Label = bool | int | float | str
Score = float | list[float]


class ModelDetails(BaseModel):
    """What the trainer reports of a model, so that describing one never loads it."""

    target: str
    loss_function: str
    tree_count: int
    features: list[str]
    column_types: dict[str, ColumnKind] = Field(description="Each feature's type in the dataset it was trained on.")
    baseline: list[str] = Field(description="Columns that prediction needs besides the features.")
    identity_columns: list[str] = Field(description="The columns by which it recognises the rows it trained on.")
    refit: bool = Field(description="Whether it was trained again on every row. Its eval metrics are from before that.")
    classes: list[Label] | None
    positive_label: Label | None
    metrics: dict[str, dict[str, float | None]] = Field(description="Of the model as kept, on `learn` and `eval` rows.")
    params: dict[str, Any]
    fingerprint: str = Field(description="A SHA-256 of what the model computes, free of ids, times and device.")


class ModelOrigin(BaseModel):
    id: str
    name: str
    version: int
    job_id: str | None = Field(description="Null for an imported model, as is `dataset_id`.")
    dataset_id: str | None
    created_at: datetime


class ModelRead(ModelDetails, ModelOrigin):
    """A version of a named model."""


class PredictRequest(RequestBody):
    rows: list[dict[str, Any]] = Field(description="A missing value is an explicit null. Extra keys are ignored.")


class Predictions(BaseModel):
    model_id: str
    predictions: list[Label]
    classes: list[Label] | None = Field(None, description="For classifiers: the order of `probabilities`.")
    probabilities: list[list[float]] | None = None
    raw: list[Score] | None = Field(None, description="With `?raw=true`: the scores before the link.")
    warnings: list[str]
