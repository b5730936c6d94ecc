"""Listing the operator's sources, and pulling one into a dataset."""

import logging
from collections.abc import Collection
from typing import Literal

import pyarrow as pa
from obstore.exceptions import BaseError as ObjectStoreError
from pydantic import BaseModel
from sqlalchemy.exc import SQLAlchemyError

from app.core.context import Context
from app.core.errors import ServiceError
from app.core.paging import Page
from app.core.settings import FileSource, S3Source, Settings, Source, SqlSource
from app.datasets import creation
from app.datasets.tables import Dataset
from app.sources.buffer import Deadline, RowBuffer
from app.sources.files import downloaded_files, local_files, read_parts
from app.sources.sql import read_query
from boostyard.pipeline.names import Name
from boostyard.pipeline.storage import StorageError
from boostyard.pipeline.validation import RequestBody
from gpu_core.api.tables import OpenTable
from gpu_core.errors import InvalidInput, TooLarge

log = logging.getLogger(__name__)


class SourceFailed(ServiceError):
    """A source gave no usable rows. Clients read the message, so it holds no path, query or secret."""

    status = 502


class UnknownSource(SourceFailed):
    """No source has that name. It is a failure too, because a schedule's source may have left the settings."""

    status = 404

    def __init__(self, name: str) -> None:
        super().__init__(f"The operator has configured no source {name!r}.")


class SourceRead(BaseModel):
    name: str
    kind: Literal["sql", "file", "s3"]


class PullRequest(RequestBody):
    dataset: Name


def known(settings: Settings) -> Collection[str]:
    return settings.sources.keys()


def list_sources(settings: Settings, after: str, limit: int) -> Page[SourceRead]:
    names = sorted(name for name in settings.sources if name > after)
    items = [SourceRead(name=name, kind=settings.sources[name].kind) for name in names[:limit]]
    return Page(items=items, next=items[-1].name if len(names) > limit else None)


def pull(context: Context, source_name: str, dataset_name: str) -> Dataset:
    """The source's rows as the dataset's next version, or its latest version if that holds the same rows."""
    source = context.settings.sources.get(source_name)
    if source is None:
        raise UnknownSource(source_name)
    deadline = Deadline(source.timeout_seconds)
    try:
        with context.storage.scratch() as path:
            buffer = RowBuffer(path, context.settings, deadline)
            rows = deadline.run(lambda: _read(context, source_name, source, buffer, deadline))
            return creation.unless_unchanged(context, dataset_name, rows, source.column_types)
    except (InvalidInput, TooLarge) as error:
        raise SourceFailed(f"Source {source_name!r} cannot be used. {error}") from error


def _read(context: Context, name: str, source: Source, buffer: RowBuffer, deadline: Deadline) -> OpenTable:
    try:
        match source:
            case SqlSource():
                return read_query(source, buffer, deadline)
            case FileSource():
                return read_parts(context, local_files(source), source.read_options, buffer)
            case S3Source():
                files = downloaded_files(source, context.storage, deadline)
                return read_parts(context, files, source.read_options, buffer)
    except StorageError:
        raise  # It is our own storage that failed, not the source.
    except (SQLAlchemyError, ObjectStoreError, OSError, ImportError, pa.ArrowException) as error:
        # These libraries' messages quote paths, hosts and queries, so only the log has them.
        log.warning("Source %s failed: %s", name, error)
        kind = type(error).__name__
        raise SourceFailed(f"Source {name!r} could not be read ({kind}); the service's log has the cause.") from error
