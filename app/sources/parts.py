"""One table from a file, or from the files under a folder or an S3 prefix, in the order of their names."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath

from app.core.context import Context
from app.core.settings import FileSource, S3Source
from app.core.storage import Storage
from app.core.storage.errors import disk_failures
from app.sources.deadline import Deadline
from app.sources.s3 import open_store
from app.sources.spool import Spool
from gpu_core.api.tables import OpenTable, ReadOptions, open_table
from gpu_core.errors import InvalidInput, Problem, TooLarge


def local_files(source: FileSource) -> list[Path]:
    root = Path(source.path)
    if not root.is_dir():
        return [root]
    return sorted(path for path in root.rglob("*") if path.is_file() and _is_data(path.relative_to(root)))


def downloaded_files(source: S3Source, storage: Storage, deadline: Deadline) -> Iterator[Path]:
    """Each file lasts until the next is asked for."""
    store = open_store(source)
    # An empty object is how S3's tools mark a folder.
    keys = [item["path"] for page in store.list() for item in page if item["size"]]
    for key in sorted(filter(_is_data, map(PurePosixPath, keys))):
        with storage.scratch() as path:
            for chunk in store.get(str(key)).stream():
                deadline.check()
                with disk_failures(), path.open("ab") as file:
                    file.write(chunk)
            yield path


def read_parts(context: Context, paths: Iterable[Path], options: ReadOptions, spool: Spool) -> OpenTable:
    """Files are named by their place in the order, because a path must not reach a client."""
    parts: list[OpenTable] = []
    warnings: list[str] = []
    for number, path in enumerate(paths, start=1):
        try:
            with open_table(path, options, context.settings, scratch=context.storage.scratch) as part:
                parts.append(part)
                _check_alike(parts[0], part)
                for batch in part.batches():
                    spool.add(batch)
        except (InvalidInput, TooLarge) as error:
            raise InvalidInput(Problem(f"In file {number}, by order of name: {error}")) from error
        warnings += [f"In file {number}, by order of name: {warning}" for warning in part.warnings]
    if not parts:
        raise InvalidInput(Problem("It holds no files."))
    warnings = warnings if len(parts) > 1 else parts[0].warnings
    return replace(parts[0], schema=spool.schema, batches=spool.batches, warnings=warnings)


def _check_alike(first: OpenTable, part: OpenTable) -> None:
    if bool(part.text_columns) != bool(first.text_columns) and part.format != first.format:
        raise InvalidInput(Problem("Text files and files with types of their own, such as Parquet, cannot be mixed."))
    # Arrow would fill a column that one file lacks with missing values.
    if unshared := set(first.names) ^ set(part.names):
        names = ", ".join(map(repr, sorted(unshared)))
        raise InvalidInput(Problem(f"The columns differ from the first file's by {names}."))


def _is_data(path: PurePath) -> bool:
    """Spark and others leave `_SUCCESS`, checksums and unfinished output beside the data."""
    return not any(part.startswith(("_", ".")) for part in path.parts)
