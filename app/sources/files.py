"""One table from a file, or from the files under a folder or an S3 prefix, in the order of their names."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path, PurePath, PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from obstore.store import S3Store

from app.core.context import Context
from app.core.settings import FileSource, S3Source
from app.sources.buffer import Deadline, RowBuffer
from boostyard.pipeline.storage import Storage
from boostyard.pipeline.storage.store import disk_failures
from gpu_core.api.tables import OpenTable, ReadOptions, open_table
from gpu_core.errors import InvalidInput, Problem, TooLarge

if TYPE_CHECKING:
    from obstore.store import S3Credential


def local_files(source: FileSource) -> list[Path]:
    root = Path(source.path)
    if not root.is_dir():
        return [root]
    return sorted(path for path in root.rglob("*") if path.is_file() and _is_data(path.relative_to(root)))


def downloaded_files(source: S3Source, storage: Storage, deadline: Deadline) -> Iterator[Path]:
    """Download the source's files one by one. Each lasts until the next is asked for."""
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


def read_parts(context: Context, paths: Iterable[Path], options: ReadOptions, buffer: RowBuffer) -> OpenTable:
    """Read the files as one table. Messages name a file by its place, because a path must not reach a client."""
    parts: list[OpenTable] = []
    warnings: list[str] = []
    for number, path in enumerate(paths, start=1):
        try:
            with open_table(path, options, context.settings, scratch=context.storage.scratch) as part:
                parts.append(part)
                _check_alike(parts[0], part)
                for batch in part.batches():
                    buffer.add(batch)
        except (InvalidInput, TooLarge) as error:
            raise InvalidInput(Problem(f"In file {number}, by order of name: {error}")) from error
        warnings += [f"In file {number}, by order of name: {warning}" for warning in part.warnings]
    if not parts:
        raise InvalidInput(Problem("It holds no files."))
    warnings = warnings if len(parts) > 1 else parts[0].warnings
    return replace(parts[0], schema=buffer.schema, batches=buffer.batches, warnings=warnings)


def _check_alike(first: OpenTable, part: OpenTable) -> None:
    if bool(part.text_columns) != bool(first.text_columns) and part.format != first.format:
        raise InvalidInput(Problem("Text files and files with types of their own, such as Parquet, cannot be mixed."))
    # Arrow would fill a column that one file lacks with missing values.
    if unshared := set(first.names) ^ set(part.names):
        names = ", ".join(map(repr, sorted(unshared)))
        raise InvalidInput(Problem(f"The columns differ from the first file's by {names}."))


def _is_data(path: PurePath) -> bool:
    """False for `_SUCCESS`, checksums and unfinished output, which Spark and others leave beside the data."""
    return not any(part.startswith(("_", ".")) for part in path.parts)


def open_store(source: S3Source) -> S3Store:
    """The objects under the source's prefix.

    obstore fills each setting that it is not given from an `AWS_*` variable, and those describe the service's own
    bucket. So a source's endpoint and keys each come with every setting that belongs to them.
    """
    config: Any = {"region": source.region} if source.region else {}
    credential = _credential(source)
    if source.endpoint:
        config |= {"aws_endpoint_url_s3": source.endpoint, "virtual_hosted_style_request": False, "s3_express": False}
    if credential:
        config |= {"skip_signature": False, "request_payer": False}
    if source.endpoint or credential:
        config["server_side_encryption"] = "AES256"  # It adds nothing to a read, where `sse-c` sends the service's key.
    url, timeout = urlsplit(source.url, allow_fragments=False), timedelta(seconds=source.timeout_seconds)
    return S3Store(  # `from_url` refuses `aws_endpoint_url_s3`.
        url.netloc,
        prefix=unquote(url.path).strip("/") or None,
        config=config,
        # Keys in `config` would be joined by the service's session token.
        credential_provider=(lambda: credential) if credential else None,
        # Plain HTTP is used only if the endpoint asks for it. A download may take all the source's time while it moves.
        client_options={"allow_http": True, "timeout": timeout, "read_timeout": "30s"},
        retry_config={"retry_timeout": timeout},
    )


def _credential(source: S3Source) -> "S3Credential | None":
    if not (source.access_key_id and source.secret_access_key):
        return None
    return {
        "access_key_id": source.access_key_id,
        "secret_access_key": source.secret_access_key.get_secret_value(),
        "token": source.session_token.get_secret_value() if source.session_token else None,
        "expires_at": None,
    }
