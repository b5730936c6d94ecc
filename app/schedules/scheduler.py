"""The threads that turn due ticks into runs, and carry runs through their two steps.

Every API process and worker has them, and none needs to lead.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from sqlalchemy import exists, func, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.core.actors import Actor, acting_as
from app.core.context import Context
from app.core.database import DATABASE_OUTAGE, now
from app.core.errors import ServiceError
from app.core.leases import MOST_TAKEOVERS
from app.core.logs import Redactor
from app.core.periodic import every
from app.core.storage import StorageError
from app.core.versions import find
from app.datasets.tables import Dataset
from app.monitoring import training_data
from app.monitoring.tables import Monitor
from app.schedules import runs
from app.schedules.promotion import apply_gate
from app.schedules.request import next_tick
from app.schedules.start import start_run
from app.schedules.tables import RUN_LEASE, Run, Schedule
from app.sources.service import SourceFailed
from gpu_core.errors import InvalidInput, PluginError, TooLarge

_TICK_SECONDS = 1.0

AfterStep = Callable[[Context, str], None]  # It is given the schedule's id, and acts as that schedule.

log = logging.getLogger(__name__)


@contextmanager
def scheduling(context: Context, after_step: AfterStep) -> Iterator[None]:
    """Fire due ticks and advance runs while the block runs."""
    # Apart, so that a slow source delays no tick.
    with (
        every(_TICK_SECONDS, lambda: fire_due(context)),
        context.queue.on_each_change(lambda: advance_runs(context, after_step)),
    ):
        yield


def advance_runs(context: Context, after_step: AfterStep) -> None:
    """Do every step of a run that is ready."""
    while run := runs.claim(context):
        with context.database.read() as session:
            name = session.scalar(select(Schedule.name).filter_by(id=run.schedule_id))
        with acting_as(Actor(f"schedule {name}", run.schedule_id)):
            _step_under_lease(context, run)
            after_step(context, run.schedule_id)
        context.queue.announce()


def _step_under_lease(context: Context, run: Run) -> None:
    with suppress(runs.LeaseLost), RUN_LEASE.renewing(context, run):
        if cause := _step(context, run):
            with context.database.write() as session:
                runs.finish(session, run, "failed", cause)


def _step(context: Context, run: Run) -> str | None:
    """Do the run's next step. Return why the run has failed, if it has."""
    if run.takeovers >= MOST_TAKEOVERS:
        return f"The process working on this run stopped answering {run.takeovers} times. It may lack memory."
    try:
        (apply_gate if run.job_id else start_run)(context, run)
    except (InvalidInput, TooLarge, ServiceError, SourceFailed) as error:
        return str(error)
    except PluginError as error:
        return Redactor(os.environ).clean(str(error))
    except (runs.LeaseLost, *DATABASE_OUTAGE):
        raise  # Neither is the run's fault. After an outage its lease runs out, and it is taken over.
    except StorageError as error:
        if run.takeovers + 1 < MOST_TAKEOVERS:
            raise  # It is taken over in the same way, and the storage may be back by then.
        return str(error)
    except Exception as error:
        log.exception("Run %s failed", run.id)
        return f"The service failed unexpectedly with {type(error).__name__}; its log has the cause."
    return None


def fire_due(context: Context) -> None:
    """Start a run for each schedule whose tick is due.

    A tick that meets a pending run stays due, and fires once that run has ended. So does the start of a drift.
    """
    with context.database.read() as session:
        busy = exists().where(Run.schedule_id == Schedule.id, Run.outcome == "pending")
        due = session.scalars(select(Schedule).where(Schedule.next_run_at <= now(session), ~busy)).all()
        watching = select(Schedule).where(Schedule.on_drift.is_not(None), Schedule.next_run_at > now(session), ~busy)
        drifted = [each.id for each in session.scalars(watching).all() if _unanswered_drift(session, each)]
    for schedule_id in drifted:
        with suppress(IntegrityError), context.database.write() as session:
            if (schedule := session.get(Schedule, schedule_id, with_for_update=True)) and (
                since := _unanswered_drift(session, schedule)
            ):
                runs.add(session, schedule, None).drifting_since = since
        context.queue.announce()
    for seen in due:
        unchanged = update(Schedule).filter_by(
            id=seen.id, next_run_at=seen.next_run_at, cron=seen.cron, timezone=seen.timezone
        )
        # If a person started a run just now, the constraint undoes the whole tick.
        with suppress(IntegrityError), context.database.write() as session:
            # Counted from now, so that all the ticks missed in an outage make one run.
            advance = unchanged.values(next_run_at=next_tick(seen.cron, seen.timezone, now(session)))
            if schedule := session.scalar(advance.returning(Schedule)):
                runs.add(session, schedule, seen.next_run_at)
        context.queue.announce()


def _unanswered_drift(session: Session, schedule: Schedule) -> datetime | None:
    """Since when the schedule's model has drifted, if that is cause for a run now.

    Labels come after the drift that they would mend. So while it lasts, a schedule runs again after each pause, and a
    run that finds no new rows is skipped.
    """
    dataset = find(session, Dataset, schedule.job["dataset"])
    name = (
        training_data.model_name(schedule.source or "") or schedule.job.get("model_name") or (dataset and dataset.name)
    )
    since = session.scalar(select(Monitor.drifting_since).filter_by(name=name))
    if since is None or schedule.on_drift is None or schedule.paused:
        return None
    last = session.scalar(select(func.max(Run.created_at)).filter_by(schedule_id=schedule.id))
    return None if last and now(session) < last + timedelta(hours=schedule.on_drift["pause_hours"]) else since
