"""A version whose files are written, but not yet stored."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from app.datasets.summaries import SUMMARY, SavedSummary, Summary, summarize
from app.datasets.tables import Dataset
from boostyard.pipeline.datasets.manifest import MANIFEST, TABLE, Manifest, StoredPart, load_manifest
from boostyard.pipeline.datasets.stored import ORIGINAL, StoredTable, TypedFile, open_draft
from boostyard.pipeline.storage import Storage
from gpu_core.api.tables import ReadOptions
from gpu_core.formatting import listed


class ScratchFiles(ExitStack):
    """Scratch paths that last until the block ends. Each call gives a new one."""

    def __init__(self, storage: Storage) -> None:
        super().__init__()
        self._storage = storage

    def __call__(self) -> Path:
        return self.enter_context(self._storage.scratch())


@dataclass(frozen=True)
class Draft:
    manifest: Manifest
    summary: Summary
    files: Mapping[str, Path]  # Scratch files, by the names that they will have in the version's folder.
    reasons: Mapping[str, str | None]
    warnings: list[str]
    read_options: ReadOptions
    format: str | None = None


def summarized(
    table: StoredTable, scratch: ScratchFiles, earlier: SavedSummary | None = None
) -> tuple[Summary, dict[str, Path]]:
    """A new version's summary, and the files that describe it."""
    table.manifest.save(manifest := scratch())
    summary = summarize(table, path := scratch(), earlier)
    return summary, {MANIFEST: manifest} | ({SUMMARY: path} if summary.is_worth_storing else {})


def whole_table(
    storage: Storage,
    scratch: ScratchFiles,
    last: Dataset | None,
    typed: TypedFile,
    original: Path | None,
    parts: list[StoredPart] | None = None,
) -> Draft:
    """A version that has all its rows in one file. They are one part, unless `parts` divides them."""
    with open_draft(storage, typed.path) as own:
        identity_columns = _identity_columns(storage, last, own.schema.names)
        manifest = replace(own.manifest, parts=parts or own.manifest.parts, identity_columns=identity_columns)
        summary, files = summarized(StoredTable(own.files, manifest), scratch)
    files |= {TABLE: typed.path} | ({ORIGINAL: original} if original else {})
    warnings = [*_lost_columns(last, [column.name for column in summary.columns]), *typed.warnings]
    return Draft(manifest, summary, files, typed.reasons, warnings, typed.options, typed.format)


def _lost_columns(last: Dataset | None, names: list[str]) -> list[str]:
    """A warning if the last version has columns that are not among `names`."""
    kept = set(names)
    if last is None or not (lost := [column["name"] for column in last.columns if column["name"] not in kept]):
        return []
    if len(lost) == len(last.columns):
        return [
            f"This version has none of the columns of {last.reference}. If it is another table, delete this version "
            "and upload the file under another name."
        ]
    return [f"This version lacks columns that {last.reference} has: {listed(map(repr, lost))}."]


def _identity_columns(storage: Storage, last: Dataset | None, names: list[str]) -> list[str]:
    """The last version's if all are still there, so that a new column does not move the holdout."""
    if last is None:
        return names
    manifest = load_manifest(storage, last.id)
    earlier = manifest.identity_columns if manifest else [column["name"] for column in last.columns]
    return earlier if set(earlier) <= set(names) else names
