"""What is recorded of a trained model."""

from typing import Any

from pydantic import BaseModel, Field

from gpu_core.api.options import Output
from gpu_core.api.tables import ColumnKind

Label = bool | int | float | str


class ModelDetails(BaseModel):
    """What the trainer reports of a model, so that describing one never loads it."""

    target: str | list[str]
    loss_function: str
    output: Output = Field(description="What the raw scores stand for.")
    output_names: list[str] | None = Field(description="Where a row's prediction is a list: what each entry is of.")
    tree_count: int
    features: list[str]
    column_order: list[str] = Field([], description="The training table's columns but for those with a role, if known.")
    column_types: dict[str, ColumnKind] = Field(
        description="Each feature's type. One that `cat_features` named has its dataset's."
    )
    baseline: list[str] = Field(description="Columns that prediction needs besides the features.")
    identity_columns: list[str] = Field(description="The columns by which it recognises the rows it trained on.")
    refit: bool = Field(description="Whether it was trained again on every row. Its eval metrics are from before that.")
    classes: list[Label] | None
    positive_label: Label | None
    threshold: float | None = Field(
        None, description="A row gets the positive label if its probability is above this. Null stands for 0.5."
    )
    max_interval: float | None = Field(
        None, description="The highest `interval` that `predict` takes. Null if the model has no intervals."
    )
    metrics: dict[str, dict[str, float | None]] = Field(
        description="On the `learn` rows, and on the `eval` rows, which a refit is scored on before it learns them."
    )
    params: dict[str, Any]
    fingerprint: str = Field(description="A SHA-256 of what the model computes, free of ids, times and device.")
