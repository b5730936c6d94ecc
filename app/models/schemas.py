"""The requests and replies of `/v1/models`."""

from collections import Counter
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from app.core.actors import ActorName
from app.core.tags import TagsRead
from boostyard.pipeline.models.details import Label, ModelDetails
from boostyard.pipeline.validation import RequestBody
from gpu_core.api.options import ThresholdRule
from gpu_core.api.tables import composed
from gpu_core.errors import InvalidInput, Problem

Score = float | list[float]
Gate = Literal["pending", "promoted", "rejected"]
ExportFormat = Literal["catboost", "onnx"]
FileFormat = Literal["native", ExportFormat]


class ModelOrigin(BaseModel):
    id: str
    name: str
    version: int
    job_id: str | None = Field(description="Null for an imported model, as is `dataset_id`.")
    dataset_id: str | None
    created_at: datetime
    created_by: ActorName


class ModelRead(TagsRead, ModelDetails, ModelOrigin):
    """A version of a named model."""

    aliases: list[str] = Field(description="The aliases that hold this version now.")
    gate: Gate | None = Field(
        description="What its schedule's gate decided; null if no schedule made it. A bare name never means a version "
        "that is pending or rejected."
    )


class ThresholdUpdate(RequestBody):
    threshold: ThresholdRule = Field(
        description="A probability; or a metric, or the costs of both mistakes, to choose it on the job's eval rows."
    )


class AliasConditions(RequestBody):
    expected_version: int | None = Field(
        None, ge=0, description="A 409 unless the alias holds this version now. 0 expects no such alias."
    )
    force: bool = Field(False, description="Move it even to a model that needs further columns or has another target.")


class AliasUpdate(AliasConditions):
    version: int = Field(ge=1)
    reason: str = Field("Set by request.", max_length=1000, pattern=r"^[^\x00]*$", description="For the history.")


class AliasRead(BaseModel):
    name: str
    alias: str
    version: int
    model_id: str
    rollback_version: int | None = Field(description="Where a rollback goes. Null if there is none, or it was deleted.")


class AliasMoveRead(BaseModel):
    alias: str
    version: int | None = Field(description="Null where the alias was removed, as is `model_id`.")
    model_id: str | None
    reason: str
    moved_at: datetime
    moved_by: ActorName


class AliasHistory(AliasRead):
    history: list[AliasMoveRead] = Field(description="Newest first.")


class SplitFrame(RequestBody):
    columns: list[str]
    data: list[list[Any]]
    index: list[Any] | None = Field(None, description="Row labels, as pandas writes them. Replies keep the order.")

    @model_validator(mode="after")
    def _is_rectangular(self) -> Self:
        if repeated := [name for name, count in Counter(map(composed, self.columns)).items() if count > 1]:
            raise InvalidInput(*(Problem(f"Several columns are named {name!r}.", column=name) for name in repeated))
        for number, row in enumerate(self.data, 1):
            if len(row) != len(self.columns):
                message = f"Row {number} has {len(row)} values, but `columns` names {len(self.columns)}."
                raise InvalidInput(Problem(message, "dataframe_split.data", row=number))
        return self


class PredictRequest(RequestBody):
    """Exactly one of these fields."""

    rows: list[dict[str, Any]] | None = Field(None, description="A missing value is an explicit null.")
    dataframe_records: list[dict[str, Any]] | None = Field(None, description="MLflow's name for `rows`.")
    dataframe_split: SplitFrame | None = Field(None, description="MLflow's columns and rows of values.")
    dataset: str | None = Field(None, description="A stored dataset's id, name or name@version.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise InvalidInput(Problem("Give one of `rows`, `dataframe_records`, `dataframe_split` and `dataset`."))
        return self

    def records(self) -> list[dict[str, Any]]:
        """The rows, in whichever of the three forms they came."""
        if frame := self.dataframe_split:
            return [dict(zip(frame.columns, row, strict=True)) for row in frame.data]
        return self.rows or self.dataframe_records or []


class Scored(BaseModel):
    model_id: str
    kept: dict[str, list[Any]] | None = Field(None, description="With `?keep=`: those input columns.")
    classes: list[Label] | None = Field(None, description="For classifiers: the order of the entries for each class.")
    output_names: list[str] | None = Field(
        None, description="With several targets, several quantiles or a standard deviation: the order of the entries."
    )
    warnings: list[str]


class Predictions(Scored):
    predictions: list[Label | list[int | float]]
    intervals: list[list[float] | list[list[float]]] | None = Field(
        None, description="With `?interval=`: each row's low and high end, or with several targets those of each."
    )
    probabilities: list[list[float]] | None = None
    corrected_probabilities: list[list[float]] | None = Field(
        None, description="With `?corrected=true`: the probabilities with any class weights undone."
    )
    raw: list[Score] | None = Field(None, description="With `?raw=true`: the scores before the link.")


class Explanations(Scored):
    base_value: Score
    base_prediction: Label | list[int | float] = Field(description="That of a row whose raw score is `base_value`.")
    base_probabilities: list[float] | None = Field(None, description="Likewise, for a classifier.")
    base_corrected_probabilities: list[float] | None = Field(None, description="Likewise, with class weights undone.")
    contributions: list[dict[str, Score]] = Field(description="With `base_value`, a row's add up to its raw score.")


class EvaluateRequest(RequestBody):
    dataset: str
    weight: str | None = Field(None, description="A column of row weights.")
    group_weight: str | None = Field(None, description="A column of group weights. By default, the model's own.")
    unseen_only: bool | None = Field(
        None,
        description="Leave out the rows that the model trained on. Row numbers in errors then count the rest. By "
        "default they are left out, or if they are unknown, as for an imported model, a warning says so.",
    )
    before_refit: bool = Field(
        False, description="Evaluate the model from before the refit, which did not train on the held-out rows."
    )


class FeatureImportance(BaseModel):
    column: str
    importance: float


class Importance(BaseModel):
    model_id: str
    type: Literal["prediction_change", "loss_change"]
    dataset_id: str | None
    features: list[FeatureImportance] = Field(description="The most important first.")
