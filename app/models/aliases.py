"""Aliases and their history, inside the caller's transaction.

While the database answers, every request asks it where an alias points, so a move is live everywhere as it commits.
"""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core import audit
from app.core.actors import current_actor
from app.core.database import now
from app.core.versions import lock_name
from app.models.tables import Alias, AliasMove, ModelVersion

_COLUMNS_NAMED = 10


def current(session: Session, name: str, alias: str) -> ModelVersion | None:
    return ModelVersion.behind_alias(session, name, alias)


def move(session: Session, name: str, alias: str, model: ModelVersion, reason: str) -> None:
    """Point the alias at the model. If it points there already nothing changes, so a retry keeps the rollback."""
    lock_name(session, ModelVersion, name)
    row = session.get(Alias, (name, alias), populate_existing=True) or Alias(name=name, alias=alias)
    if row.model_id != model.id:
        row.previous_model_id, row.model_id = row.model_id, model.id
        session.add(row)
        _record(session, row, reason, model)


def breakage(held: ModelVersion, model: ModelVersion) -> str | None:
    """What would go wrong for a program written for `held` if it were given `model`."""
    old, new = held.details, model.details
    if new["target"] != old["target"]:
        return f"it predicts {new['target']!r}, not {old['target']!r}"
    if (old["classes"] is None) != (new["classes"] is None) or new.get("output_names") != old.get("output_names"):
        return f"its replies have another form, those of {new['loss_function']} and not of {old['loss_function']}"
    if lost := [label for label in old["classes"] or () if label not in new["classes"]]:
        return f"it never predicts {', '.join(map(repr, lost[:_COLUMNS_NAMED]))}"
    sent = {*old["features"], *old["baseline"]}
    if further := [column for column in (*new["features"], *new["baseline"]) if column not in sent]:
        others = f" and {len(further) - _COLUMNS_NAMED} more" if len(further) > _COLUMNS_NAMED else ""
        return f"it also needs {', '.join(map(repr, further[:_COLUMNS_NAMED]))}{others}"
    return None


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
