"""From an open table to a typed Parquet file, in bounded memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from app.core.limits import Limits
from app.datasets.stored import TableWriter
from gpu_core.api.tables import Inferred, OpenTable, SettableType, Settled, type_table
from gpu_core.errors import InvalidInput, Problem


@dataclass(frozen=True)
class TypedFile(Inferred):
    path: Path
    format: str | None


def write_typed(
    table: OpenTable, path: Path, chosen: Mapping[str, SettableType], last: Settled, limits: Limits | None = None
) -> TypedFile:
    with TableWriter(path, limits) as writer:
        inferred = type_table(table, writer, chosen, last)
        writer.spellings, writer.texts = inferred.spellings, inferred.texts
    if not inferred.rows:
        raise InvalidInput(Problem("The file names its columns but has no rows."))
    return TypedFile(**vars(inferred), path=path, format=table.format)
