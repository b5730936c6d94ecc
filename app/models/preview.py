"""What scoring a table would give: its first rows' scores, and the warnings about all of it."""

from pathlib import Path
from typing import IO

import pyarrow as pa
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from app.core.context import Context
from app.http.bodies import media_type, spooled_rows
from app.http.dependencies import AppContext, HeavyLane
from app.http.problems import documented
from app.http.read_fields import ReadFields
from app.models import service
from app.models.schemas import PredictRequest
from app.models.scoring import open_rows
from app.models.scoring_routes import ROWS_BODY, Corrected, Interval, saved_table
from boostyard.pipeline.datasets.read_fields import parse_read_fields
from boostyard.pipeline.models.outputs import PredictedBatch, as_text
from boostyard.pipeline.models.scoring import ReplyOptions, batch_rows, check_options
from boostyard.pipeline.validation import parse_json
from gpu_core import Model
from gpu_core.api.scoring import DriftCheck, Inputs, unseen_categories
from gpu_core.api.tables import ReadOptions, refuse_unused

_FIRST_ROWS = 10

router = APIRouter(prefix="/models", tags=["models"])


class PreviewColumn(BaseModel):
    name: str
    cells: list[str | None] = Field(description="Those of the first rows, as text.")


class UnseenValue(BaseModel):
    column: str
    value: str
    nearest: str | None = Field(description="The category of the training rows that is most like it, if any is.")


class Preview(BaseModel):
    model_id: str
    rows: int = Field(description="How many the whole table has.")
    columns: list[PreviewColumn] = Field(description="The table's own. Of JSON rows, only those that the model reads.")
    scores: list[PreviewColumn] = Field(description="The columns that `predict` would write to CSV or Parquet.")
    unseen: list[UnseenValue] = Field(description="The first rows' categories that the model never saw.")
    warnings: list[str] = Field(description="About the whole table.")


@router.post("/{reference}/preview", responses=documented(404), openapi_extra=ROWS_BODY)
async def preview_scores(
    request: Request,
    context: AppContext,
    lane: HeavyLane,
    reference: str,
    read_fields: ReadFields,
    interval: Interval = None,
    corrected: Corrected = False,
) -> Preview:
    """Read and check all the rows that `predict` would, but score only the first few. They are not monitored."""
    reading = parse_read_fields(read_fields)
    options = ReplyOptions("text/csv", [], interval=interval, corrected=corrected)
    if media_type(request) != "application/json":
        async with saved_table(request, context) as path:
            return await lane.run_on_table(request, preview, path, reference, reading, options)
    refuse_unused(reading, "JSON")
    async with spooled_rows(request) as body:
        body.seek(0)
        return await lane.run(request, preview_json, body, reference, reading, options)


def preview_json(
    context: Context, body: IO[bytes], reference: str, reading: ReadOptions, options: ReplyOptions
) -> Preview:
    return preview(context, parse_json(PredictRequest, body.read()), reference, reading, options)


def preview(
    context: Context, source: PredictRequest | Path, reference: str, reading: ReadOptions, options: ReplyOptions
) -> Preview:
    version, model = service.load(context, reference)
    warnings, drift, row_count = check_options(model, options), DriftCheck(model), 0
    tables, scores, unseen = list[pa.Table](), list[pa.Table](), list[tuple[str, str, str | None]]()
    with open_rows(context, model, source, reading) as table:
        for rows, inputs in model.reader.batches(table, batch_rows(model, options), warnings):
            if (wanted := _FIRST_ROWS - row_count) > 0:
                first = inputs.take(slice(wanted))
                tables.append(rows.slice(0, wanted))
                scores.append(_scores(model, first, options))
                unseen += unseen_categories(model, first)
            drift.add(inputs)
            row_count += len(rows)
        return Preview(
            model_id=version.id,
            rows=row_count,
            columns=_columns(tables),
            scores=_columns(scores),
            unseen=[UnseenValue(column=name, value=text, nearest=near) for name, text, near in dict.fromkeys(unseen)],
            warnings=warnings + drift.warnings(),
        )


def _scores(model: Model, inputs: Inputs, options: ReplyOptions) -> pa.Table:
    raw = model.score(inputs)
    batch = PredictedBatch(model, raw, with_raw=False, interval=options.interval, corrected=options.corrected)
    return pa.table(dict(batch.columns()))


def _columns(pieces: list[pa.Table]) -> list[PreviewColumn]:
    table = pa.concat_tables(pieces)
    return [PreviewColumn(name=name, cells=as_text(table[name]).to_pylist()) for name in table.column_names]
