"""Aliases and their history. Functions that take a session work inside the caller's transaction.

While the database answers, every request asks it where an alias points, so a move is live everywhere as it commits.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session, aliased

from app.core import audit
from app.core.actors import current_actor
from app.core.context import Context
from app.core.database import now
from app.core.errors import Conflict, NotFound
from app.core.paging import Page
from app.core.versions import lock_name, newest_version, resolve
from app.models.cache import KnownReferences
from app.models.schemas import AliasConditions, AliasHistory, AliasMoveRead, AliasRead, AliasUpdate
from app.models.tables import Alias, AliasMove, ModelVersion
from gpu_core.api.scoring import PROBABILITY_LINKS, UNNAMED_TARGET
from gpu_core.formatting import listed


def list_aliases(context: Context, name: str, after: str, limit: int) -> Page[AliasRead]:
    with context.database.read() as session:
        _require_name(session, name)
        items = _read(session, Alias.name == name, Alias.alias > after, limit=limit + 1)
    return Page(items=items[:limit], next=items[limit - 1].alias if len(items) > limit else None)


def list_moves(context: Context, name: str, after: int | None, limit: int) -> Page[AliasMoveRead]:
    """The history of all the name's aliases, removed ones included, newest first."""
    with context.database.read() as session:
        _require_name(session, name)
        moves = select(AliasMove).filter_by(name=name).order_by(AliasMove.number.desc()).limit(limit + 1)
        rows = session.scalars(moves.where(AliasMove.number < after) if after else moves).all()
    items = [AliasMoveRead.model_validate(vars(row)) for row in rows[:limit]]
    return Page(items=items, next=str(rows[limit - 1].number) if len(rows) > limit else None)


def get_alias(context: Context, name: str, alias: str) -> AliasHistory:
    with context.database.read() as session:
        return _history(session, name, alias)


def move_alias(context: Context, name: str, alias: str, update: AliasUpdate) -> AliasHistory:
    with _changing(context, name) as session:
        lock_name(session, ModelVersion, name)
        model, held = resolve(session, ModelVersion, f"{name}@{update.version}"), current(session, name, alias)
        _check_expected(f"{name}@{alias}", held, update.expected_version)
        _check_callers(f"{name}@{alias}", held, model, update)
        move(session, name, alias, model, update.reason)
        return _history(session, name, alias)


def roll_back_alias(context: Context, name: str, alias: str, conditions: AliasConditions) -> AliasHistory:
    with _changing(context, name) as session:
        previous_id, held = _locked(session, name, alias).previous_model_id, current(session, name, alias)
        _check_expected(f"{name}@{alias}", held, conditions.expected_version)
        if previous_id is None or (previous := session.get(ModelVersion, previous_id)) is None:
            cause = "has held no other version" if previous_id is None else f"held {previous_id}, which was deleted"
            raise Conflict(f"Alias {name}@{alias} {cause}; promote the version that it should hold.")
        _check_callers(f"{name}@{alias}", held, previous, conditions)
        move(session, name, alias, previous, "Rolled back.")
        return _history(session, name, alias)


def remove_alias(context: Context, name: str, alias: str, expected_version: int | None) -> None:
    with _changing(context, name) as session:
        row = _locked(session, name, alias)
        _check_expected(f"{name}@{alias}", current(session, name, alias), expected_version)
        remove(session, row)


@contextmanager
def _changing(context: Context, name: str) -> Iterator[Session]:
    with context.database.write(urgent=True) as session:
        yield session
    context.shared(KnownReferences).refresh(name)


def _require_name(session: Session, name: str) -> None:
    if not newest_version(session, ModelVersion, name):
        resolve(session, ModelVersion, name)


def _check_expected(reference: str, held: ModelVersion | None, expected: int | None) -> None:
    if expected not in (None, held.version if held else 0):
        found = f"holds version {held.version}" if held else "does not exist"
        wanted = f"version {expected}" if expected else "no such alias"
        raise Conflict(f"Alias {reference} has moved: it {found}, where {wanted} was expected. Look at it again.")


def _check_callers(reference: str, held: ModelVersion | None, model: ModelVersion, conditions: AliasConditions) -> None:
    if held and not conditions.force and (why := breakage(held, model)):
        raise Conflict(
            f"Moving {reference} from version {held.version} to {model.version} would break its callers: {why}. "
            "Change them first, and then set `force`."
        )


def _locked(session: Session, name: str, alias: str) -> Alias:
    lock_name(session, ModelVersion, name)
    if row := session.get(Alias, (name, alias)):
        return row
    raise _no_alias(name, alias)


def _read(session: Session, *which: ColumnElement[bool], limit: int) -> list[AliasRead]:
    previous = aliased(ModelVersion)
    query = (
        select(
            Alias.name, Alias.alias, Alias.model_id, ModelVersion.version, previous.version.label("rollback_version")
        )
        .join(ModelVersion, ModelVersion.id == Alias.model_id)
        .outerjoin(previous, previous.id == Alias.previous_model_id)
    )
    rows = session.execute(query.where(*which).order_by(Alias.alias).limit(limit)).mappings()
    return [AliasRead.model_validate(dict(row)) for row in rows]


def _history(session: Session, name: str, alias: str) -> AliasHistory:
    if not (found := _read(session, Alias.name == name, Alias.alias == alias, limit=1)):
        raise _no_alias(name, alias)
    moves = session.scalars(select(AliasMove).filter_by(name=name, alias=alias).order_by(AliasMove.number.desc()))
    history = [AliasMoveRead.model_validate(entry, from_attributes=True) for entry in moves]
    return AliasHistory(**found[0].model_dump(), history=history)


def _no_alias(name: str, alias: str) -> NotFound:
    return NotFound(f"Model {name!r} has no alias {alias!r}.")


def current(session: Session, name: str, alias: str) -> ModelVersion | None:
    return session.scalar(ModelVersion.behind_alias(name, alias))


def move(session: Session, name: str, alias: str, model: ModelVersion, reason: str) -> None:
    """Point the alias at the model. If it points there already nothing changes, so a retry keeps the rollback."""
    lock_name(session, ModelVersion, name)
    row = session.get(Alias, (name, alias), populate_existing=True) or Alias(name=name, alias=alias)
    if row.model_id != model.id:
        row.previous_model_id, row.model_id = row.model_id, model.id
        session.add(row)
        _record(session, row, reason, model)


def breakage(held: ModelVersion, model: ModelVersion) -> str | None:
    """What would go wrong for a program written for `held` if it were given `model`, or None."""
    old, new = held.details, model.details
    if new["target"] != old["target"] and UNNAMED_TARGET not in (new["target"], old["target"]):
        return f"it predicts {new['target']!r}, not {old['target']!r}"
    if _reply_form(new) != _reply_form(old):
        return f"its replies have another form, those of {new['loss_function']} and not of {old['loss_function']}"
    before, after = old["classes"] or [], new["classes"] or []
    if len(before) == 2 and after == before[::-1]:
        return f"its `positive_label` is {after[1]!r}, not {before[1]!r}"
    shared = [label for label in before if label in after]  # A class may come or go.
    if before and (len(shared) < 2 or shared != [label for label in after if label in before]):
        return f"its classes are {after!r:.200}, not {before!r:.200}"
    sent = {*old["features"], *old["baseline"]}
    if further := [column for column in (*new["features"], *new["baseline"]) if column not in sent]:
        return f"it also needs {listed(map(repr, further))}"
    return None


def _reply_form(details: dict[str, Any]) -> tuple[object, ...]:
    return details["classes"] is None, details["output"] in PROBABILITY_LINKS, details["output_names"]


def remove(session: Session, row: Alias) -> None:
    session.delete(row)
    _record(session, row, "Removed.", None)


def protected_ids(session: Session, name: str) -> set[str]:
    """The models that an alias of this name holds, or held before its last move."""
    rows = session.scalars(select(Alias).filter_by(name=name))
    return {model_id for row in rows for model_id in (row.model_id, row.previous_model_id) if model_id}


def holding(session: Session, model_ids: Collection[str]) -> dict[str, list[str]]:
    """For each model, the aliases that point at it."""
    found: dict[str, list[str]] = {model_id: [] for model_id in model_ids}
    for row in session.scalars(select(Alias).where(Alias.model_id.in_(model_ids)).order_by(Alias.alias)):
        found[row.model_id].append(row.alias)
    return found


def _record(session: Session, row: Alias, reason: str, model: ModelVersion | None) -> None:
    entry = AliasMove(
        name=row.name, alias=row.alias, reason=reason, moved_at=now(session), moved_by=current_actor().name
    )
    if model:
        entry.model_id, entry.version = model.id, model.version
    session.add(entry)
    audit.record(session, "alias.moved" if model else "alias.removed", row.model_id, f"{row.name}@{row.alias}")
