"""The two threads, in every API process and worker, that fire ticks and carry runs through their steps."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import select

from app.core.actors import Actor, acting_as
from app.core.context import Context
from app.core.database import DATABASE_OUTAGE
from app.core.errors import ServiceError
from app.core.leases import MOST_TAKEOVERS
from app.core.logs import Redactor
from app.core.periodic import every
from app.core.storage import StorageError
from app.schedules import runs
from app.schedules.judging import judge
from app.schedules.starting import start
from app.schedules.tables import RUN_LEASE, Run, Schedule
from app.schedules.ticks import fire_due
from app.sources.service import SourceFailed
from gpu_core.errors import InvalidInput, PluginError, TooLarge

_TICK_SECONDS = 1.0
_STEP_SECONDS = 0.5

AfterStep = Callable[[Context, str], None]  # It is given the schedule's id, and acts as that schedule.

log = logging.getLogger(__name__)


@contextmanager
def scheduling(context: Context, after_step: AfterStep) -> Iterator[None]:
    # Apart, so that a slow source delays no tick.
    with (
        every(_TICK_SECONDS, lambda: fire_due(context)),
        every(_STEP_SECONDS, lambda: advance_runs(context, after_step)),
    ):
        yield


def advance_runs(context: Context, after_step: AfterStep) -> None:
    """Do every step of a run that is ready."""
    while run := runs.claim(context):
        with context.database.read() as session:
            name = session.scalar(select(Schedule.name).filter_by(id=run.schedule_id))
        with acting_as(Actor(f"schedule {name}", run.schedule_id)):
            _hold_and_step(context, run)
            after_step(context, run.schedule_id)


def _hold_and_step(context: Context, run: Run) -> None:
    with suppress(runs.LeaseLost), RUN_LEASE.renewing(context, run):
        if cause := _step(context, run):
            with context.database.write() as session:
                runs.finish(session, run, "failed", cause)


def _step(context: Context, run: Run) -> str | None:
    """Why the run has failed, if it has."""
    if run.takeovers >= MOST_TAKEOVERS:
        return f"The process working on this run stopped answering {run.takeovers} times. It may lack memory."
    try:
        (judge if run.job_id else start)(context, run)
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
