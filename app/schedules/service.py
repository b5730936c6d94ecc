"""Making, changing and reading schedules and their runs."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, get_args

from sqlalchemy import func, or_, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.core import audit, removals
from app.core.context import Context
from app.core.database import now
from app.core.errors import Conflict, NotFound
from app.core.idempotency import Idempotency
from app.core.paging import Page, PageRequest, newest_first
from app.jobs import service as jobs
from app.schedules import runs
from app.schedules.checks import check_schedule
from app.schedules.history import read_history
from app.schedules.request import ScheduleChanges, ScheduleCreate, describe_cron, next_tick
from app.schedules.schemas import BatchRead, HistoryEntry, RunRead, ScheduleRead
from app.schedules.set_aside import schedule_folder
from app.schedules.tables import Batch, Outcome, Run, Schedule
from boostyard.pipeline.names import is_valid_name, looks_like_id, new_id
from boostyard.pipeline.validation import parse


def create(context: Context, request: ScheduleCreate) -> ScheduleRead:
    warnings = check_schedule(context, request)
    with _unique(request.name), context.database.write() as session:
        schedule = Schedule(id=new_id("sch"), created_at=now(session), warnings=warnings, **_columns(request))
        schedule.next_run_at = _next_run_at(session, request)
        session.add(schedule)
        audit.record(session, "schedule.created", schedule.id, schedule.name)
        return _present(session, schedule)


def get(context: Context, reference: str) -> ScheduleRead:
    with context.database.read() as session:
        return _present(session, _find(session, reference))


def list_schedules(context: Context, page: PageRequest) -> Page[ScheduleRead]:
    with context.database.read() as session:
        rows, cursor = newest_first(session, Schedule, page)
        return Page(items=[_present(session, row) for row in rows], next=cursor)


def change(context: Context, reference: str, changes: ScheduleChanges) -> ScheduleRead:
    with context.database.read() as session:
        seen = _find(session, reference)
    if changes.expected_revision not in (None, _revision(seen)):
        raise Conflict(f"Schedule {seen.name} has been changed since it was read, so nothing was saved.")
    before, given = _fields(seen), changes.model_dump(exclude_unset=True, exclude={"expected_revision"})
    merged = {"job": seen.job | changes.job, "promotion": seen.promotion | changes.promotion}
    request = parse(ScheduleCreate, before | given | merged)
    values = _columns(request)
    # Only these are checked against the data, so that a schedule whose data is broken can still be paused.
    if any(values[name] != before[name] for name in ("source", "job", "promotion")):
        values["warnings"] = check_schedule(context, request)
    with _unique(request.name), context.database.write(urgent=True) as session:
        if _fields(_find(session, seen.id, lock=True)) != before:
            raise Conflict(f"Schedule {seen.name} was changed by another request meanwhile; send this one again.")
        if any(getattr(request, name) != before[name] for name in ("cron", "timezone", "paused")):
            values["next_run_at"] = _next_run_at(session, request)
        audit.record(session, "schedule.changed", seen.id, request.name)
        changed = update(Schedule).filter_by(id=seen.id).values(values).returning(Schedule)
        return _present(session, session.scalars(changed).one())


def delete(context: Context, reference: str) -> None:
    with removals.deleting(context) as session:
        schedule = _find(session, reference, lock=True)
        pending = select(Run.job_id).filter_by(schedule_id=schedule.id, outcome="pending")
        job_id = session.scalar(pending.with_for_update())
        session.delete(schedule)
        removals.add(session, schedule_folder(schedule.id))
        audit.record(session, "schedule.deleted", schedule.id, schedule.name)
    if job_id:
        with suppress(Conflict, NotFound):  # The job has ended already.
            jobs.cancel(context, job_id)


def run_now(context: Context, reference: str, key: str | None = None) -> RunRead:
    with context.database.read() as session:
        schedule_id = _find(session, reference).id
    idempotency = Idempotency.of(key, lambda: schedule_id)
    return RunRead.of(idempotency.create_once(context.database, Run, lambda: _begin(context, schedule_id, idempotency)))


def _begin(context: Context, schedule_id: str, idempotency: Idempotency) -> Run:
    with context.database.write() as session:
        schedule = _find(session, schedule_id, lock=True)
        if pending := session.scalar(select(Run).filter_by(schedule_id=schedule.id, outcome="pending")):
            if idempotency.key and pending.idempotency_key == idempotency.key:  # The same key, sent twice at once.
                return pending
            raise Conflict(f"A run of {schedule.name} is still pending; wait for it, or cancel its job.")
        run = runs.add(session, schedule, None)
        audit.record(session, "schedule.run", schedule.id, schedule.name)
        run.idempotency_key, run.request_digest = idempotency.key, idempotency.digest
    context.queue.announce()
    return run


def list_runs(context: Context, reference: str, page: PageRequest, judged: bool | None = None) -> Page[RunRead]:
    filters = [] if judged is None else [runs.IS_JUDGED if judged else ~runs.IS_JUDGED]
    with context.database.read() as session:
        rows, cursor = newest_first(session, Run, page, Run.schedule_id == _find(session, reference).id, *filters)
        return Page(items=[RunRead.of(row) for row in rows], next=cursor)


def list_history(context: Context, reference: str, page: PageRequest) -> Page[HistoryEntry]:
    with context.database.read() as session:
        return read_history(session, _find(session, reference).id, page)


def get_run(context: Context, reference: str, run_id: str) -> RunRead:
    with context.database.read() as session:
        schedule = _find(session, reference)
        if looks_like_id(run_id) and (run := session.get(Run, run_id)) and run.schedule_id == schedule.id:
            return RunRead.of(run)
    raise NotFound(f"Schedule {schedule.name} has no run {run_id!r}.")


def list_batches(context: Context, reference: str, page: PageRequest) -> Page[BatchRead]:
    with context.database.read() as session:
        rows, cursor = newest_first(session, Batch, page, Batch.schedule_id == _find(session, reference).id)
        return Page(items=[BatchRead.model_validate(vars(row)) for row in rows], next=cursor)


def accept_batch(context: Context, reference: str, batch_id: str) -> BatchRead:
    with context.database.write() as session:
        schedule = _find(session, reference)
        batch = session.get(Batch, batch_id, with_for_update=True) if looks_like_id(batch_id) else None
        if batch is None or batch.schedule_id != schedule.id:
            raise NotFound(f"Schedule {schedule.name} has no batch {batch_id!r}.")
        if batch.status == "gone":
            raise Conflict("The batch's rows have been removed or changed, so there is nothing to accept.")
        batch.status = "accepted"
        audit.record(session, "batch.accepted", batch.id, batch.dataset)
        return BatchRead.model_validate(vars(batch))


def _find(session: Session, reference: str, *, lock: bool = False) -> Schedule:
    query = select(Schedule).where(or_(Schedule.id == reference, Schedule.name == reference))
    well_formed = looks_like_id(reference) or is_valid_name(reference)
    if well_formed and (schedule := session.scalar(query.with_for_update() if lock else query)):
        return schedule
    raise NotFound(f"There is no schedule {reference!r}.")


@contextmanager
def _unique(name: str) -> Iterator[None]:
    try:
        yield
    except IntegrityError:
        raise Conflict(f"There is a schedule named {name} already; change that one, or choose another name.") from None


def _next_run_at(session: Session, request: ScheduleCreate) -> datetime | None:
    return None if request.paused else next_tick(request.cron, request.timezone, now(session))


def _columns(request: ScheduleCreate) -> dict[str, Any]:
    return request.model_dump(exclude={"paused", "job"}) | {"job": request.job.model_dump(exclude_unset=True)}


def _fields(schedule: Schedule) -> dict[str, Any]:
    """The body that would create this schedule."""
    return {name: getattr(schedule, name) for name in ScheduleCreate.model_fields}


def _revision(schedule: Schedule) -> str:
    """A digest of the settings. Pausing is left out, so that it does not stand in the way of an edit."""
    settings = _fields(schedule) | {"paused": None}
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def _present(session: Session, schedule: Schedule) -> ScheduleRead:
    last_run = session.scalar(select(Run).filter_by(schedule_id=schedule.id).order_by(Run.id.desc()).limit(1))
    counts = session.execute(select(Run.outcome, func.count()).filter_by(schedule_id=schedule.id).group_by(Run.outcome))
    derived = {
        "revision": _revision(schedule),
        "run_counts": dict.fromkeys(get_args(Outcome), 0) | dict(counts.all()),
        "description": describe_cron(schedule.cron, schedule.timezone),
        "last_run": RunRead.of(last_run) if last_run else None,
    }
    return ScheduleRead.model_validate(vars(schedule) | _fields(schedule) | derived)
