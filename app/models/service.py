"""Finding, loading, tagging, importing and downloading models."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError
from sqlalchemy.orm import Session

from app.core import audit, removals
from app.core.context import Context
from app.core.database import json_text, now
from app.core.paging import Page, PageRequest, newest_first
from app.core.tags import TagChanges
from app.core.versions import next_version, resolve
from app.models import aliases
from app.models.cache import KnownReferences, ModelCache
from app.models.schemas import ExportFormat, FileFormat, ModelRead
from app.models.tables import ModelVersion
from boostyard.pipeline.models.stored import describe_model, model_folder, model_key
from boostyard.pipeline.names import new_id
from gpu_core import Model, load_model
from gpu_core.api.scoring import EXPORTS, ExpectedInput, is_catboost_file
from gpu_core.api.tables import composed
from gpu_core.errors import InvalidInput, Problem


@dataclass(frozen=True)
class Download:
    file: BinaryIO  # The caller closes it.
    filename: str
    media_type: str


def get(context: Context, reference: str) -> ModelRead:
    with context.database.read() as session:
        return _present(session, [resolve(session, ModelVersion, reference)])[0]


def list_models(context: Context, page: PageRequest, name: str | None, search: str | None) -> Page[ModelRead]:
    filters = [ModelVersion.name == name] if name else []
    if search:
        texts = (ModelVersion.id, ModelVersion.name, json_text(ModelVersion.details, "target"))
        filters += ModelVersion.search_filters(search, *texts)
    with context.database.read() as session:
        rows, cursor = newest_first(session, ModelVersion, page, *filters)
        return Page(items=_present(session, rows), next=cursor)


def change_tags(context: Context, reference: str, changes: TagChanges) -> ModelRead:
    with context.database.write() as session:
        session.refresh(model := resolve(session, ModelVersion, reference), with_for_update=True)
        model.change_tags(changes)
        audit.record(session, "model.tagged", model.id, model.reference)
        return _present(session, [model])[0]


def load(context: Context, reference: str) -> tuple[ModelVersion, Model]:
    """Find and load a model. While the database is down, it is the one that the reference last meant."""
    version = context.shared(KnownReferences).resolve(reference)
    try:
        return version, context.shared(ModelCache).get(version.id)
    except FileNotFoundError:
        # It was deleted since it was found, so the reference now means another model, or none.
        version = _find(context, reference)
        return version, context.shared(ModelCache).get(version.id)


def import_file(
    context: Context, name: str, upload: Path, target: list[str] | None = None, group_id: str | None = None
) -> ModelRead:
    loaded = load_model(upload, target=[*map(composed, target or ())], group_id=group_id and composed(group_id))
    if is_catboost_file(upload):
        loaded.save(upload)  # Stored as a native file, it needs no CatBoost again.
    try:
        details = describe_model(loaded)
    except ValidationError as error:
        raise InvalidInput(
            Problem(f"The model file is damaged: its {error.errors()[0]['loc'][0]} are wrong.")
        ) from None
    # By way of text, because Postgres refuses JSON that holds a NaN.
    model = ModelVersion(id=new_id("mdl"), name=name, details=json.loads(details.model_dump_json()))
    return add_version(context, model, "model.imported", lambda: context.storage.put(model_key(model.id), upload))


def add_version(context: Context, model: ModelVersion, action: audit.Action, store: Callable[[], None]) -> ModelRead:
    """Have `store` write a model's files, and then make its row the next version of its name."""
    with context.database.write() as session:
        removals.begin_writing(session, model_folder(model.id))
    store()
    with context.database.write() as session:
        model.version, model.created_at = next_version(session, ModelVersion, model.name), now(session)
        session.add(model)
        removals.keep(session, model_folder(model.id))
        audit.record(session, action, model.id, model.reference)
    return get(context, model.id)


def download(context: Context, reference: str, format: FileFormat) -> Download:
    version, model = load(context, reference)
    stem = f"{version.name}-{version.version}"
    if format == "native":
        return Download(context.storage.open(model_key(version.id)), f"{stem}.boostyard", "application/octet-stream")
    export = EXPORTS[format]
    with context.storage.scratch() as path:
        export.write(model, path)
        return Download(path.open("rb"), stem + export.suffix, export.media_type)  # An open file outlives its name.


def expected_input(context: Context, reference: str, format: ExportFormat) -> ExpectedInput:
    return EXPORTS[format].expected_input(load(context, reference)[1])


def _find(context: Context, reference: str) -> ModelVersion:
    with context.database.read() as session:
        return resolve(session, ModelVersion, reference)


def _present(session: Session, rows: Sequence[ModelVersion]) -> list[ModelRead]:
    held = aliases.holding(session, [row.id for row in rows])
    return [ModelRead.model_validate(vars(row) | row.details | {"aliases": held[row.id]}) for row in rows]
