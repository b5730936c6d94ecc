"""The replies of `/v1/schedules`."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from app.schedules.request import OnDrift, Promotion
from app.schedules.tables import BatchStatus, Outcome, Run


class Scores(BaseModel):
    """What the gate measured. A score is null if it was not measured, or is undefined on the rows."""

    metric: str | None = None
    rows: int | None = Field(default=None, description="How many rows were judged on. Neither model trained on them.")
    challenger_score: float | None = None
    champion_score: float | None = None
    constant_score: float | None = Field(
        default=None, description="Of the best prediction that is the same for every row."
    )
    gain: float | None = Field(default=None, description="Over the champion. Above 0 is better, whatever the metric.")
    gain_interval: tuple[float, float] | None = Field(default=None, description="A paired 95% confidence interval.")
    warnings: list[str] = []


class Screened(BaseModel):
    """What came of checking the new rows' labels."""

    set_aside: list[str] = Field(default=[], description="The ids of the batches that this run set aside.")
    left_out_rows: int = Field(default=0, description="The rows that it left out: of those batches and earlier ones.")
    warnings: list[str] = []


class BatchRead(BaseModel):
    """Rows whose labels a run found suspect."""

    id: str
    run_id: str
    dataset: str = Field(description="The version that brought them, as name@version.")
    rows: int
    reason: str
    status: BatchStatus = Field(description="`gone` once the dataset no longer has all of them as they were.")
    created_at: datetime


class RunSummary(BaseModel):
    id: str
    schedule_id: str
    outcome: Outcome
    reason: str | None = Field(description="Null while the run is pending.")
    scheduled_for: datetime | None = Field(description="The tick that it answers, if one started it.")
    drifting_since: datetime | None = Field(description="The start of the drift that it answers, if that started it.")
    dataset_id: str | None
    job_id: str | None
    model_id: str | None = Field(description="The challenger.")
    champion_id: str | None = Field(description="What the alias held when the run was judged.")
    created_at: datetime
    finished_at: datetime | None


class RunRead(Screened, Scores, RunSummary):
    @classmethod
    def of(cls, run: Run) -> Self:
        fields = {name: getattr(run, name) for name in RunSummary.model_fields}
        screened, scores = run.screening or {}, run.scores or {}
        warnings = [*screened.get("warnings", ()), *scores.get("warnings", ())]
        return cls.model_validate(fields | screened | scores | {"warnings": warnings})


class HistoryEntry(RunRead):
    """A run, or the last of several that were skipped in a row."""

    runs: int = Field(description="How many runs it stands for.")
    since: datetime = Field(description="When the first of them was made.")
    deleted: list[str] = Field(description="Those of its dataset's, job's and models' ids that are no longer there.")


class ScheduleRead(BaseModel):
    id: str
    name: str
    cron: str
    timezone: str
    description: str = Field(description="The cron expression and time zone in words.")
    paused: bool
    next_run_at: datetime | None = Field(description="Null while paused. Past while a tick waits for a run to end.")
    source: str | None
    on_drift: OnDrift | None
    keep_versions: int | None
    job: dict[str, Any]
    promotion: Promotion
    revision: str = Field(description="It changes with any setting but `paused`.")
    last_run: RunRead | None
    run_counts: dict[Outcome, int] = Field(description="Of all its runs, by outcome.")
    warnings: list[str]
    created_at: datetime
