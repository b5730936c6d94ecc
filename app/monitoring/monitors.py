"""Finding, making and removing a model name's monitor."""

from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.orm import Session, defer

from app.core import audit, removals
from app.core.context import Context
from app.core.database import now
from app.core.errors import NotFound
from app.core.versions import lock_name, newest_version, resolve
from app.models.tables import ModelVersion
from app.monitoring.schemas import MonitorSettings
from app.monitoring.tables import KEEP_DAYS, Monitor
from boostyard.pipeline.names import new_id
from gpu_core.errors import InvalidInput, Problem


def find(session: Session, name: str) -> Monitor:
    """The name's monitor, or one with the default settings that is not stored."""
    if newest_version(session, ModelVersion, name) is None:
        raise NotFound(f"There is no model named {name!r}.")
    monitor = session.scalar(select(Monitor).filter_by(name=name))
    return monitor or Monitor(id=new_id("mon"), created_at=now(session), name=name, keep_days=KEEP_DAYS)


def versions(session: Session, name: str) -> dict[int, ModelVersion]:
    """The name's versions by their numbers, without their details."""
    named = select(ModelVersion).filter_by(name=name).options(defer(ModelVersion.details))
    return {version.version: version for version in session.scalars(named)}


def newest(session: Session, name: str) -> ModelVersion:
    """The name's highest version, whatever its gate decided."""
    return resolve(session, ModelVersion, f"{name}@{newest_version(session, ModelVersion, name)}")


def locked(session: Session, name: str) -> Monitor:
    """The name's monitor, stored if it is new. Other writers wait until the transaction ends."""
    lock_name(session, ModelVersion, name)
    session.add(monitor := find(session, name))
    session.flush()
    session.refresh(monitor, with_for_update=True)
    return monitor


def configure(context: Context, name: str, settings: MonitorSettings) -> MonitorSettings:
    with context.database.write(urgent=True) as session:
        monitor, moment = locked(session, name), datetime.now(UTC)  # By the clock that times the rows.
        target = newest(session, name).details["target"]
        if settings.id_column in ([target] if isinstance(target, str) else target):
            raise InvalidInput(Problem(f"{settings.id_column!r} is the model's target, not an id.", "id_column"))
        monitor.logged_since = (monitor.logged_since or moment) if settings.log else None
        monitor.id_column, monitor.keep_days = settings.id_column, settings.keep_days
        monitor.check_by(moment)
        audit.record(session, "monitor.changed", monitor.id, name)
    return MonitorSettings(**settings.model_dump())


def check_now(session: Session, name: str) -> None:
    """Make the name's monitor due, if it has one."""
    if monitor := session.scalar(select(Monitor).filter_by(name=name).with_for_update()):
        monitor.check_by(datetime.now(UTC))


def delete(context: Context, name: str) -> None:
    with removals.deleting(context) as session:
        audit.record(session, "monitor.deleted", locked(session, name).id, name)
        remove(session, name)


def remove(session: Session, name: str) -> None:
    """Delete a name's settings, counts, log and labels."""
    if monitor := session.scalar(select(Monitor).filter_by(name=name)):
        session.delete(monitor)
        removals.add(session, monitor.folder)
