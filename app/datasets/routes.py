"""The routes under `/v1/datasets`."""

import asyncio
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any
from weakref import WeakValueDictionary

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from app.core.limits import Limits
from app.core.paging import Page
from app.datasets import creation, service
from app.datasets.schemas import DatasetRead, Distribution, PartRead, Retype, UploadOptions
from app.http.bodies import FILE_SCHEMA, limit_body, media_type, save
from app.http.dependencies import AppContext, HeavyLane, IdempotencyKey, Paging
from app.http.problems import documented
from app.http.read_fields import FORM_PROPERTIES, ReadFields
from boostyard.pipeline.datasets.read_fields import parse_read_fields
from boostyard.pipeline.names import Name
from boostyard.pipeline.validation import parse, refuse_unstorable, repeated_fields, unknown_field
from gpu_core.api.tables import ReadOptions
from gpu_core.errors import InvalidInput, Problem, TooLarge

_name_locks = WeakValueDictionary[str, asyncio.Lock]()

router = APIRouter(prefix="/datasets", tags=["datasets"])

_NAME_HELP = "An existing name gets a new version, which inherits the last one's types. By default, the file's name."
_TYPES_HELP = 'JSON such as {"zip": "categorical"}. The types are numeric, categorical, datetime, text and embedding.'
_APPEND_HELP = "Add the file's rows to the name's latest version, as a new version. The columns must be the same."
_DUPLICATE_HELP = "Append the rows even though an earlier upload or append gave the dataset the same ones."
_UNRELATED_HELP = "If false, a file that has none of the columns of the name's latest version is refused."
_FORM: dict[str, Any] = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": FILE_SCHEMA,
        "name": {"type": "string", "description": _NAME_HELP},
        "column_types": {"type": "string", "description": _TYPES_HELP},
        "append": {"type": "boolean", "description": _APPEND_HELP},
        "allow_duplicate": {"type": "boolean", "description": _DUPLICATE_HELP},
        "allow_unrelated": {"type": "boolean", "description": _UNRELATED_HELP},
        **FORM_PROPERTIES,
    },
}
_BODY = {"multipart/form-data": {"schema": _FORM}, "application/octet-stream": {"schema": FILE_SCHEMA}}


@router.post(
    "",
    status_code=201,
    responses=documented(404, 409),
    openapi_extra={"requestBody": {"required": True, "content": _BODY}},
)
async def upload_dataset(
    request: Request,
    response: Response,
    context: AppContext,
    lane: HeavyLane,
    read_fields: ReadFields,
    name: Annotated[str | None, Query(description=_NAME_HELP)] = None,
    column_types: Annotated[str | None, Query(description=_TYPES_HELP)] = None,
    append: Annotated[bool, Query(description=_APPEND_HELP)] = False,
    allow_duplicate: Annotated[bool, Query(description=_DUPLICATE_HELP)] = False,
    allow_unrelated: Annotated[bool, Query(description=_UNRELATED_HELP)] = True,
    idempotency_key: IdempotencyKey = None,
) -> DatasetRead:
    """Upload a table, as a form's `file` or as the whole body. The format is told from the content.

    It may be CSV or TSV, xlsx, Parquet, Arrow IPC, JSON Lines or LibSVM, and may be inside gzip, zstd or zip.
    """
    fields: dict[str, Any] = {
        "name": name,
        "column_types": column_types,
        "append": append,
        "allow_duplicate": allow_duplicate,
        "allow_unrelated": allow_unrelated,
    }
    with context.storage.scratch() as upload:
        if media_type(request) == "multipart/form-data":
            filename, form_fields = await _receive_form(request, upload, context.settings)
            options, reading = _parse_options(fields | read_fields | form_fields)
        else:
            filename, (options, reading) = "", _parse_options(fields | read_fields)
            await save(request, upload)
        name = options.name or (filename and creation.name_after(filename))
        async with _turn_to_change(name) if options.append else nullcontext():
            dataset = await lane.run_on_table(
                request, creation.from_upload, upload, filename, options, idempotency_key, reading
            )
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return DatasetRead.model_validate(dataset)


@router.get("")
def list_datasets(
    context: AppContext,
    page: Paging,
    name: Name | None = None,
    filename: Annotated[str | None, Query(description="For the name that an upload of this file would get.")] = None,
) -> Page[DatasetRead]:
    """Every version of every dataset, or of one name, newest first."""
    if name and filename:
        raise InvalidInput(Problem("Give `name` or `filename`, not both.", "filename"))
    return service.list_datasets(context, page, creation.name_after(filename) if filename else name)


@router.get("/{reference}", responses=documented(404))
def get_dataset(context: AppContext, reference: str) -> DatasetRead:
    """A dataset by id, by `name@3`, or by name alone for the latest version."""
    return DatasetRead.model_validate(service.get(context, reference))


@router.get("/{reference}/rows", responses=documented(404))
def list_rows(
    context: AppContext,
    reference: str,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    after: Annotated[int, Query(ge=0, lt=2**31, description="A row number, counted from 1.")] = 0,
) -> Page[dict[str, Any]]:
    """The rows as they were typed."""
    return service.read_rows(context, reference, after, limit)


@router.get("/{reference}/distributions", responses=documented(404))
async def list_distributions(
    request: Request,
    lane: HeavyLane,
    reference: str,
    limit: Annotated[int, Query(ge=1, le=100)] = 50,
    after: Annotated[int, Query(ge=0, lt=2**31, description="A column number, counted from 1.")] = 0,
) -> Page[Distribution]:
    """Each column's histogram or commonest values."""
    return await lane.run(request, service.list_distributions, reference, after, limit)


@router.get("/{reference}/parts", responses=documented(404))
def list_parts(
    context: AppContext,
    reference: str,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    after: Annotated[int, Query(ge=0, lt=2**31, description="A part's version.")] = 0,
) -> Page[PartRead]:
    """The upload and the appends that make up the rows, in their order."""
    return service.list_parts(context, reference, after, limit)


@router.delete("/{reference}/parts/{version}", status_code=201, responses=documented(404, 409))
async def remove_part(
    request: Request, context: AppContext, lane: HeavyLane, reference: str, version: int, response: Response
) -> DatasetRead:
    """Make the name's next version from the latest one, without the rows that `version` added."""
    async with _turn_to_change((await run_in_threadpool(service.get, context, reference)).name):
        dataset = await lane.run(request, creation.remove_part, reference, version)
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return DatasetRead.model_validate(dataset)


@router.post("/{reference}/retype", status_code=201, responses=documented(404, 409))
async def retype_dataset(
    request: Request, context: AppContext, lane: HeavyLane, reference: str, body: Retype, response: Response
) -> DatasetRead:
    """Make the name's next version with other types for some columns. Refused if rows have come or gone since."""
    reading = ReadOptions(**body.model_dump(exclude={"column_types"}))
    async with _turn_to_change((await run_in_threadpool(service.get, context, reference)).name):
        dataset = await lane.run(request, creation.retype, reference, body.column_types, reading)
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return DatasetRead.model_validate(dataset)


def _parse_options(fields: dict[str, Any]) -> tuple[UploadOptions, ReadOptions]:
    known = _FORM["properties"]
    problems = [unknown_field(name, known) for name in fields if name not in known]
    try:
        options = parse(UploadOptions, {name: fields[name] for name in UploadOptions.model_fields})
    except InvalidInput as error:
        problems += error.problems
    try:
        reading = parse_read_fields({name: fields[name] for name in FORM_PROPERTIES if name in fields})
    except InvalidInput as error:
        problems += error.problems
    if problems:
        raise InvalidInput(*problems)
    return options, reading


def _turn_to_change(name: str) -> asyncio.Lock:
    """The lock on which changes to one dataset queue, or quick ones would overtake a slow one again and again."""
    return _name_locks.setdefault(name, asyncio.Lock())


async def _receive_form(request: Request, upload: Path, limits: Limits) -> tuple[str, dict[str, Any]]:
    """Save the form's file at `upload`, and give its name and the other fields."""
    limit_body(request, "max_upload_bytes")
    async with request.form() as form:
        file = form.get("file")
        if not isinstance(file, UploadFile):
            raise InvalidInput(Problem("Send one file in the field `file`, as in `curl -F file=@data.csv`.", "file"))
        # A browser's form sends the fields that were left blank.
        given = [(name, value) for name, value in form.multi_items() if value != ""]
        if problems := repeated_fields([*request.query_params, *(name for name, _ in given)]):
            raise InvalidInput(*problems)
        refuse_unstorable((name, value if isinstance(value, str) else value.filename or "") for name, value in given)
        with upload.open("wb") as destination:
            await run_in_threadpool(shutil.copyfileobj, file.file, destination)
        return file.filename or "", {name: await _text_of(value, limits) for name, value in given if name != "file"}


async def _text_of(value: UploadFile | str, limits: Limits) -> str:
    """A form field's text. An option may come as a file, as in `curl -F column_types=@types.json`."""
    if isinstance(value, str):
        return value
    if (value.size or 0) > limits.max_json_bytes:
        raise TooLarge(f"An option is over {limits.stated('max_json_bytes')}. The data goes in the field `file`.")
    text = (await value.read()).decode("utf-8-sig", errors="replace")
    refuse_unstorable([(value.filename or "", text)])
    return text
