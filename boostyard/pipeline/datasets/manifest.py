"""A version's manifest: its columns, and where each part of its rows is stored."""

import gzip
from base64 import b64decode, b64encode
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from boostyard.pipeline.storage import Storage
from gpu_core.api.tables import Spellings

MANIFEST = "manifest.json.gz"
TABLE = "table.parquet"  # All of a version's rows.
APPENDED = "appended.parquet"  # Only the rows that it added. The name keeps it from being taken for the whole table.
SPELLINGS_KEY = b"boostyard.spellings.1"
TEXTS_KEY = b"boostyard.texts.1"

_Schema = Annotated[
    pa.Schema,
    PlainValidator(lambda text: pa.ipc.read_schema(pa.py_buffer(b64decode(text)))),
    PlainSerializer(lambda schema: b64encode(schema.serialize()).decode()),
]


@dataclass(frozen=True)
class StoredPart:
    """A run of the rows of a Parquet file."""

    rows: int
    file: str = TABLE
    offset: int = 0
    folder: str | None = None  # The id of the version that wrote the file. None means the manifest's own.
    version: int | None = None  # The version that added the rows. None means the manifest's own.
    appended: bool = False


@dataclass(frozen=True)
class Manifest:
    parts: list[StoredPart]
    schema: _Schema  # A part's file may hold a narrower type.
    spellings: Spellings
    texts: list[str]
    identity_columns: list[str]

    @classmethod
    def of_file(cls, file: pq.ParquetFile) -> Self:
        """The manifest of a table that is this one file."""
        schema, metadata = file.schema_arrow.remove_metadata(), file.metadata.metadata or {}
        spellings = Spellings.model_validate_json(metadata.get(SPELLINGS_KEY, b"{}"))
        texts = _NAMES.validate_json(metadata.get(TEXTS_KEY, b"[]"))
        return cls([StoredPart(file.metadata.num_rows)], schema, spellings, texts, schema.names)

    @property
    def borrowed_folders(self) -> set[str]:
        return {part.folder for part in self.parts if part.folder}

    def borrowed(self, dataset_id: str, version: int) -> Self:
        """This manifest as a later version sees it, with each part's folder and version made explicit."""
        parts = [
            replace(part, folder=part.folder or dataset_id, version=part.version or version) for part in self.parts
        ]
        return replace(self, parts=parts)

    def save(self, path: Path) -> None:
        path.write_bytes(gzip.compress(_MANIFEST.dump_json(self), compresslevel=1))


_NAMES = TypeAdapter(list[str])
_MANIFEST = TypeAdapter(Manifest)


def dataset_folder(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


def load_manifest(storage: Storage, dataset_id: str) -> Manifest | None:
    """Read a version's manifest. None for a table that is one file and has no manifest."""
    try:
        with storage.open(f"{dataset_folder(dataset_id)}/{MANIFEST}") as file:
            return _MANIFEST.validate_json(gzip.decompress(file.read()))
    except FileNotFoundError:
        return None
