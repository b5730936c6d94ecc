"""Showing, moving, rolling back and removing aliases."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.context import Context
from app.core.errors import Conflict, NotFound
from app.core.paging import Page
from app.core.versions import lock_name, newest_version, resolve
from app.models import aliases
from app.models.references import KnownReferences
from app.models.schemas import AliasConditions, AliasHistory, AliasMoveRead, AliasRead, AliasUpdate
from app.models.tables import Alias, AliasMove, ModelVersion


def list_aliases(context: Context, name: str, after: str, limit: int) -> Page[AliasRead]:
    with context.database.read() as session:
        if not newest_version(session, ModelVersion, name):
            resolve(session, ModelVersion, name)
        query = select(Alias.alias, ModelVersion).join(ModelVersion).where(Alias.name == name, Alias.alias > after)
        rows = session.execute(query.order_by(Alias.alias).limit(limit + 1)).all()
    items = [AliasRead(name=name, alias=alias, version=model.version, model_id=model.id) for alias, model in rows]
    return Page(items=items[:limit], next=items[limit - 1].alias if len(items) > limit else None)


def get(context: Context, name: str, alias: str) -> AliasHistory:
    with context.database.read() as session:
        return _present(session, name, alias)


def move(context: Context, name: str, alias: str, update: AliasUpdate) -> AliasHistory:
    with _changing(context, name) as session:
        lock_name(session, ModelVersion, name)
        model, held = resolve(session, ModelVersion, f"{name}@{update.version}"), aliases.current(session, name, alias)
        _check_expected(f"{name}@{alias}", held, update)
        _check_callers(f"{name}@{alias}", held, model, update)
        aliases.move(session, name, alias, model, update.reason)
        return _present(session, name, alias)


def roll_back(context: Context, name: str, alias: str, conditions: AliasConditions) -> AliasHistory:
    with _changing(context, name) as session:
        previous_id, held = _locked(session, name, alias).previous_model_id, aliases.current(session, name, alias)
        _check_expected(f"{name}@{alias}", held, conditions)
        if previous_id is None or (previous := session.get(ModelVersion, previous_id)) is None:
            cause = "has held no other version" if previous_id is None else f"held {previous_id}, which was deleted"
            raise Conflict(f"Alias {name}@{alias} {cause}; PUT the version that it should hold.")
        _check_callers(f"{name}@{alias}", held, previous, conditions)
        aliases.move(session, name, alias, previous, "Rolled back.")
        return _present(session, name, alias)


def remove(context: Context, name: str, alias: str) -> None:
    with _changing(context, name) as session:
        aliases.remove(session, _locked(session, name, alias))


@contextmanager
def _changing(context: Context, name: str) -> Iterator[Session]:
    with context.database.write(urgent=True) as session:
        yield session
    context.shared(KnownReferences).refresh(name)


def _check_expected(reference: str, held: ModelVersion | None, conditions: AliasConditions) -> None:
    if conditions.expected_version not in (None, held.version if held else 0):
        found = f"holds version {held.version}" if held else "does not exist"
        raise Conflict(f"Alias {reference} {found}, but `expected_version` is {conditions.expected_version}.")


def _check_callers(reference: str, held: ModelVersion | None, model: ModelVersion, conditions: AliasConditions) -> None:
    if held and not conditions.force and (breakage := aliases.breakage(held, model)):
        raise Conflict(
            f"Moving {reference} from version {held.version} to {model.version} would break its callers: {breakage}. "
            "Change them first, and then give `force`."
        )


def _locked(session: Session, name: str, alias: str) -> Alias:
    lock_name(session, ModelVersion, name)
    if row := session.get(Alias, (name, alias)):
        return row
    raise _no_alias(name, alias)


def _present(session: Session, name: str, alias: str) -> AliasHistory:
    if (model := aliases.current(session, name, alias)) is None:
        raise _no_alias(name, alias)
    moves = session.scalars(select(AliasMove).filter_by(name=name, alias=alias).order_by(AliasMove.number.desc()))
    history = [AliasMoveRead.model_validate(entry, from_attributes=True) for entry in moves]
    return AliasHistory(name=name, alias=alias, version=model.version, model_id=model.id, history=history)


def _no_alias(name: str, alias: str) -> NotFound:
    return NotFound(f"Model {name!r} has no alias {alias!r}; GET /v1/models/{name}/aliases lists them.")
