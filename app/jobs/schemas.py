"""The replies of `/v1/jobs`."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from app.core.actors import ActorName
from app.core.paging import Page
from app.core.tags import TagsRead
from app.jobs.tables import Status
from app.models.schemas import Score
from boostyard.pipeline.devices import Device
from boostyard.pipeline.models.details import Label
from boostyard.pipeline.training.messages import ErrorCode
from gpu_core.api.options import Output


class DryRun(BaseModel):
    dataset_id: str
    eval_dataset_id: str | None
    pairs_dataset_id: str | None
    init_model_id: str | None
    model_name: str
    features: list[str]
    output: Output = Field(description="What the model's raw scores will stand for.")
    classes: list[Label] | None
    positive_label: Label | None
    learn_rows: int
    eval_rows: int
    refit: bool = Field(False, description="Whether the model will be trained again on the learn and eval rows.")
    resolved_params: dict[str, Any]
    members: int = Field(1, description="The models that the preset averages, each of up to `iterations` trees.")
    warnings: list[str]


class Progress(BaseModel):
    iteration: int = Field(description="Finished trees.")
    iterations: int = Field(description="The most trees that the job may grow, in all members of a preset.")
    elapsed_seconds: float
    remaining_seconds: float | None = Field(description="Null until the first tree is finished.")
    remaining_is_upper_bound: bool = Field(
        description="The job may stop early, and the time left is for all its trees."
    )


class JobError(BaseModel):
    code: ErrorCode
    message: str


class FoldRead(BaseModel):
    number: int = Field(description="Counted from 0.")
    of: int


class JobRead(TagsRead):
    id: str
    status: Status
    attempt: int = Field(description="How many times a worker has started the job.")
    resumed_from: int | None = Field(
        description="The finished trees that the latest attempt took from a snapshot. Null in the first attempt."
    )
    device: Device | None
    progress: Progress
    dataset_id: str
    eval_dataset_id: str | None
    pairs_dataset_id: str | None
    init_model_id: str | None
    target: str | list[str]
    model_name: str
    request: dict[str, Any] = Field(description="The body that was submitted.")
    resolved_params: dict[str, Any] = Field(description="Passed back with the same preset, they train the same model.")
    best_iteration: int | None = Field(description="Counted from 0.")
    stop_reason: Literal["iterations", "early_stopping", "time_limit", "pruned"] | None
    study_id: str | None
    fold: FoldRead | None = Field(description="The fold of its learn rows that a study's job is scored on.")
    model_id: str | None = Field(description="Of a study's jobs, only the refit of a tuning winner makes one.")
    error: JobError | None
    warnings: list[str]
    created_at: datetime
    created_by: ActorName
    started_at: datetime | None
    finished_at: datetime | None


class MetricRead(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    iteration: int = Field(description="Counted from 0.")
    elapsed_seconds: float
    remaining_seconds: float
    learn: dict[str, float | None]
    eval: dict[str, float | None]


class EvalPrediction(BaseModel):
    row: int = Field(description="Counted from 1, in the eval dataset if there is one, else in the job's dataset.")
    target: Label | list[float]
    prediction: Label | list[int | float]
    probabilities: list[float] | None = None
    raw: Score


class EvalPredictions(Page[EvalPrediction]):
    classes: list[Label] | None = Field(description="The order of `probabilities`.")


class StageTime(BaseModel):
    name: str
    seconds: float
    calls: int


class ProfileRead(BaseModel):
    seconds: float
    stages: list[StageTime] = Field(description="They do not overlap, and come slowest first.")
    peak_host_bytes: int = Field(
        description="Of the training process or its largest shard, libraries and kernels included."
    )
    peak_device_bytes: int | None = Field(description="Null on the CPU.")
    round_trips: int | None = Field(None, description="To the shards, while the trees grew. Null with one shard.")
    bytes_exchanged: int | None = Field(
        None, description="Sent by all the job's processes in that time. Null with one shard."
    )
