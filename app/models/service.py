from pathlib import Path
from typing import BinaryIO

import pyarrow.compute as pc
from sqlalchemy import delete, select

from app.context import Context
from app.datasets.files import read_file
from app.errors import Conflict
from app.jobs.tables import UNFINISHED, Job
from app.models import aliases
from app.models.inputs import file_reader, read_inputs, row_reader
from app.models.schemas import ModelRead, Predictions, PredictRequest
from app.models.stored import model_folder, model_key
from app.models.tables import ModelVersion
from app.paging import Page, PageRequest, newest_first
from app.versions import lock_name, resolve


def get(context: Context, reference: str) -> ModelRead:
    with context.database.read() as session:
        return _present(resolve(session, ModelVersion, reference))


def list_models(context: Context, page: PageRequest, name: str | None) -> Page[ModelRead]:
    with context.database.read() as session:
        rows, cursor = newest_first(session, ModelVersion, page, *([ModelVersion.name == name] if name else []))
    return Page(items=[_present(row) for row in rows], next=cursor)


def open_native_file(context: Context, model_id: str) -> BinaryIO:
    return context.storage.open(model_key(model_id))


def predict(
    context: Context, reference: str, source: PredictRequest | Path, *, with_raw: bool
) -> Predictions:
    version = get(context, reference)
    model = context.models.get(version.id)
    warnings = []
    if isinstance(source, Path):
        file = read_file(source)
        reader = file_reader(file)
        if file.is_text and (count := pc.sum(file.empty_rows()).as_py()):
            warnings.append(f"Rows with every cell empty were scored as missing values, to keep the order: {count}.")
    else:
        reader = row_reader(source.rows)
    raw = model.predict_raw(read_inputs(model, version.column_types, reader))
    predictions, probabilities = model.outputs(raw)
    # Unvalidated, because checking each number would take longer than predicting it.
    result = Predictions.model_construct(model_id=version.id, predictions=predictions.tolist(), warnings=warnings)
    if probabilities is not None:
        result.classes, result.probabilities = version.classes, probabilities.tolist()
    if with_raw:
        result.raw = raw.tolist()
    return result


def _present(row: ModelVersion) -> ModelRead:
    return ModelRead.model_validate(vars(row) | row.details)


def delete_model(context: Context, model_id: str) -> None:
    """Conflict, naming the holder, if an alias or an unfinished job needs the model."""
    with context.database.write() as session:
        model = resolve(session, ModelVersion, model_id)
        lock_name(session, ModelVersion, model.name)
        title = f"{model.name}@{model.version}"
        if held := aliases.holding(session, [model.id])[model.id]:
            raise Conflict(f"Model {title} is held by an alias; move or remove it first: {', '.join(held)}.")
        # Deleting first waits for the lock of a submission in progress, whose job the next query then sees.
        session.execute(delete(ModelVersion).filter_by(id=model.id))
        continuing = select(Job.id).where(Job.status.in_(UNFINISHED), Job.init_model_id == model.id)
        if job_id := session.scalar(continuing.limit(1)):
            raise Conflict(f"Job {job_id} continues model {title}; wait for the job to end, or cancel it.")
    context.storage.delete_folder(model_folder(model.id))
