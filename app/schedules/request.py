"""What a user asks of a schedule, and when its cron expression fires."""

from datetime import UTC, datetime
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, FiniteFloat, JsonValue, WrapValidator
from pydantic.json_schema import SkipJsonSchema

from boostyard.pipeline.jobs.request import JobCreate
from boostyard.pipeline.names import Name
from boostyard.pipeline.validation import RequestBody, nested

_CRON_FORMAT = 'give minute, hour, day of month, month and day of week, as in "0 3 * * 1" for Mondays at 03:00'
_zones = cache(available_timezones)


def check_cron(cron: str) -> str:
    if len(cron.split()) != 5:
        raise ValueError(_CRON_FORMAT)
    try:
        next(CronSim(cron, datetime.now(UTC)))
    except CronSimError as error:
        raise ValueError(f"{error}; {_CRON_FORMAT}") from None
    except StopIteration:
        raise ValueError("no date ever matches it") from None
    return cron


def check_timezone(timezone: str) -> str:
    if timezone not in _zones():
        raise ValueError("give an IANA time zone, such as Europe/Berlin or UTC")
    return timezone


def next_tick(cron: str, timezone: str, after: datetime) -> datetime:
    """The first time after `after` at which the expression fires.

    A time of day that the clocks skip fires as they change, and one that they repeat fires the first time only.
    """
    ticks = (tick.astimezone(UTC) for tick in CronSim(cron, after.astimezone(ZoneInfo(timezone))))
    # From within a repeated hour, cronsim offers that hour's first pass, which is over.
    return next(tick for tick in ticks if tick > after)


def describe_cron(cron: str, timezone: str) -> str:
    return f"{CronSim(cron, datetime.now(UTC)).explain()} ({timezone})"


class Promotion(RequestBody):
    alias: Name = Field("champion", description="The alias that a model takes if it passes the gate.")
    metric: str | None = Field(None, description="By default, the job's loss function.")
    min_gain: FiniteFloat | SkipJsonSchema[None] = Field(
        None,
        exclude_if=lambda value: value is None,
        description="By how much the challenger must be better, in the metric's own units. Without it, the challenger "
        "wins unless it is clearly worse.",
    )
    min_rows: int = Field(50, ge=10, description="With fewer rows to judge on, the challenger is rejected.")
    dataset: str | None = Field(None, description="Trusted rows to judge on, in place of the job's holdout.")


class OnDrift(RequestBody):
    pause_hours: FiniteFloat = Field(24, ge=0.01, le=8760, description="The least time since the schedule's last run.")


class ScheduleCreate(RequestBody):
    name: Name
    cron: Annotated[str, AfterValidator(check_cron)] = Field(description='Five fields, as in "0 3 * * 1".')
    timezone: Annotated[str, AfterValidator(check_timezone)] = "UTC"
    paused: bool = False
    source: str | None = Field(
        None,
        description="Pulled into the job's dataset at the start of each run. "
        "`traffic:churn` appends the newly labelled rows that the model `churn` served.",
    )
    on_drift: Annotated[OnDrift, WrapValidator(nested)] | None = Field(
        None, description="Also run when the traffic of the job's model drifts."
    )
    keep_versions: int | None = Field(
        None, ge=1, lt=2**31, description="How many of the schedule's models and pulled datasets stay. By default, all."
    )
    job: Annotated[JobCreate, WrapValidator(nested)]
    promotion: Annotated[Promotion, WrapValidator(nested)] = Field(default_factory=lambda: Promotion.model_validate({}))


class ScheduleChanges(RequestBody):
    """Any of a schedule's fields. They are checked once they are merged with the others."""

    name: JsonValue = None
    cron: JsonValue = None
    timezone: JsonValue = None
    paused: JsonValue = None
    source: JsonValue = None
    on_drift: JsonValue = None
    keep_versions: JsonValue = None
    job: dict[str, JsonValue] = Field({}, description="The job's fields to replace. `params` is replaced whole.")
    promotion: dict[str, JsonValue] = Field({}, description="The promotion's fields to replace.")
    expected_revision: str | None = Field(None, description="A 409 unless this is the schedule's `revision` now.")
