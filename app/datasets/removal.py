"""A version's rows without one of its parts."""

from dataclasses import replace

import pyarrow as pa

from app.core.context import Context
from app.core.errors import Conflict, NotFound
from app.datasets.drafts import Draft, Scratch, summarized
from app.datasets.manifest import StoredPart
from app.datasets.stored import StoredTable, open_dataset
from app.datasets.tables import Dataset
from gpu_core.api.tables import ReadOptions, holds, wide_enough


def without_part(context: Context, scratch: Scratch, last: Dataset, version: int) -> Draft:
    """No rows are written, but the other parts are read, to count their values again."""
    reference = f"{last.name}@{last.version}"
    with open_dataset(context.storage, last.id) as earlier:
        manifest = earlier.manifest.borrowed(last.id, last.version)
        parts = [part for part in manifest.parts if part.version != version]
        if len(parts) == len(manifest.parts):
            listing = f"GET /v1/datasets/{reference}/parts lists its parts."
            raise NotFound(f"Dataset {reference} has no part that version {version} added. {listing}")
        if not parts:
            raise Conflict(f"That is the only part of {reference}. Upload the table again, or delete the version.")
        manifest = replace(manifest, parts=parts, schema=_narrowest_schema(earlier, parts))
        summary, files = summarized(StoredTable(earlier.files, manifest), scratch)
    reasons = {column["name"]: column.get("reason") for column in last.columns}
    return Draft(manifest, summary, files, reasons, [], ReadOptions.model_validate(last.read_options))


def _narrowest_schema(table: StoredTable, parts: list[StoredPart]) -> pa.Schema:
    """If only the removed part had fractions or times, the column is whole numbers or dates again."""
    schemas, kinds = [table.files.of(part).schema for part in parts], {}
    for name, wide in zip(table.schema.names, table.schema.types, strict=True):
        stored = {schema.field(name).type for schema in schemas}
        # A part with no values in the column may be stored with any type.
        narrower = [kind for kind in stored if holds(kind) == holds(wide) and wide_enough(kind, wide) == wide]
        kinds[name] = wide_enough(*narrower) if narrower else wide
    return pa.schema(kinds)
