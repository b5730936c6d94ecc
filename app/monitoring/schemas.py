"""The requests and replies of `/v1/models/{name}/monitor` and `/labels`."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from app.monitoring.tables import KEEP_DAYS
from boostyard.pipeline.validation import RequestBody
from gpu_core.api.tables import composed

Metrics = dict[str, float | None]
Change = Literal["missing", "novel", "distribution"]


class MonitorSettings(BaseModel):
    log: bool = Field(False, description="Keep each predicted row, with its version, time and prediction.")
    id_column: Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(composed)] | None = Field(
        None, description="The column of requests by which labels find their rows."
    )
    keep_days: int = Field(KEEP_DAYS, ge=1, le=3650, description="How long counts, logged rows and labels are kept.")


class MonitorUpdate(MonitorSettings, RequestBody):
    """A field that is left out takes its default."""


class LabelsRequest(RequestBody):
    rows: list[dict[str, Any]] = Field(min_length=1, description="Each has the id column and the target.")


class LabelsRead(BaseModel):
    id: str
    labels: int
    matched: int | None = Field(description="The labels that found a logged row. Null until they have been matched.")
    unmatched: int | None
    warnings: list[str]


class DriftBin(BaseModel):
    label: str
    kind: Literal["values", "missing", "novel"] = Field(description="A novel value is unseen, or out of range.")
    share: float = Field(description="Of the served rows.")
    training_share: float | None = Field(description="Null if the training rows are not known.")


class ColumnDrift(BaseModel):
    name: str
    drifted: bool
    change: Change | None = Field(description="What has drifted.")
    reason: str | None
    distance: float = Field(description="Hellinger's, from the training rows: 0 if they are alike, 1 if disjoint.")
    impact: float = Field(description="An estimate of how far it moves the score, relative to the other columns.")
    always_moves: bool = Field(description="It is a date or an id, so only its share of missing values is judged.")
    bins: list[DriftBin]


class ScoreDrift(BaseModel):
    drifted: bool
    reason: str | None
    output: str = Field(description="What the means are of: of several outputs, the one that has moved most.")
    mean: float
    training_mean: float | None
    bins: list[DriftBin]


class Drift(BaseModel):
    """Drift that is going on now."""

    since: datetime
    version: int
    columns: list[str] = Field(description="The one to act on is first.")
    reasons: list[str]


class Degradation(BaseModel):
    """That the latest labelled rows are clearly worse than the holdout promised."""

    since: datetime
    version: int
    metric: str
    value: float
    holdout: float
    labelled_rows: int


class Period(BaseModel):
    """An hour of a short window, or a day of a longer one."""

    start: datetime
    rows: int
    labelled_rows: int
    metrics: Metrics


class VersionTraffic(BaseModel):
    version: int
    model_id: str | None = Field(description="Null if it was deleted.")
    rows: int
    labelled_rows: int
    metrics: Metrics
    holdout_metrics: Metrics


class MonitorRead(BaseModel):
    """The settings, the alarms that are on now, and a report on the rows served in a window."""

    name: str
    log: bool
    id_column: str | None
    keep_days: int
    drift: Drift | None
    degradation: Degradation | None
    last_served_at: datetime | None
    last_labelled_at: datetime | None = Field(description="When the latest row that has a label was served.")

    since: datetime
    until: datetime
    rows: int
    lost_rows: int = Field(description="Those of `rows` that could not be counted or logged.")
    logged_rows: int
    labelled_rows: int
    unmatched_labels: int = Field(description="Of the labels that came in the window, those that found no row.")

    version: int | None = Field(description="The one that `score`, `columns` and `holdout_metrics` are about.")
    score: ScoreDrift | None
    columns: list[ColumnDrift] = Field(description="Drifted ones first, and then by `impact`.")

    metric: str | None = Field(description="The one that quality is judged by.")
    larger_is_better: bool | None
    metrics: Metrics = Field(description="Of what was served, on the labelled rows.")
    holdout_metrics: Metrics
    estimated_metrics: Metrics = Field(description="Only an estimate: what a classifier's own probabilities imply.")
    periods: list[Period]
    versions: list[VersionTraffic]
    warnings: list[str]


class CandidateRead(BaseModel):
    """How another model does on the logged rows, beside what was served."""

    model_id: str
    since: datetime
    until: datetime
    rows: int
    mean_difference: float | None = Field(description="The mean absolute difference of probabilities or values.")
    changed_labels: float | None = Field(description="For classifiers, the share of rows that get another label.")
    labelled_rows: int = Field(description="Those that the metrics are of.")
    training_rows: int = Field(description="Labelled rows that are left out, since the candidate trained on them.")
    metric: str | None
    larger_is_better: bool | None
    metrics: Metrics
    served_metrics: Metrics
    warnings: list[str]
