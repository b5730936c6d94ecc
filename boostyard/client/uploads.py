"""Storing the caller's data as datasets."""

import json
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike

from boostyard.client.connection import Connection, Request, idempotency_key, route
from boostyard.client.errors import BoostyardError, warn
from boostyard.client.files import Table, as_file, read_fields
from boostyard.client.replies import Dataset

Data = Table | Dataset

_REFUSED = (409, 413, 422, 429)


def upload(
    connection: Connection,
    table: Table,
    name: str | None = None,
    column_types: Mapping[str, str] | None = None,
    append: bool = False,
    allow_duplicate: bool = False,
) -> Dataset:
    types = json.dumps(dict(column_types)) if column_types else None
    query = {"name": name, "column_types": types, "append": append, "allow_duplicate": allow_duplicate or None}
    request = Request("POST", route("datasets"), query, idempotency_key(), form_fields=read_fields(table))
    # A form gives the file's name, and has room for a long column description. A whole body spares the service a copy.
    as_form = request.form_fields or (name is None and isinstance(table, str | PathLike))
    with as_file(table) as path:
        reply = connection.json(replace(request, form_file=path) if as_form else replace(request, file=path))
    dataset = Dataset(**reply)
    warn(dataset.warnings)
    return dataset


def stored(connection: Connection, data: Data) -> Dataset:
    return data if isinstance(data, Dataset) else upload(connection, data)


def stored_apart(connection: Connection, data: Data) -> Dataset:
    """Upload rows to evaluate on under a new name, so that they never become a training set's latest version."""
    return data if isinstance(data, Dataset) else upload(connection, data, f"eval-{secrets.token_hex(4)}")


@contextmanager
def deleted_if_refused(delete: Callable[[str], object]) -> Iterator[list[Dataset]]:
    """Gives a list for the uploads that were made for one request, and deletes them by id if the service refuses it.

    Or each misspelt option would leave another copy behind, as a latest version that a schedule then trains on.
    """
    made: list[Dataset] = []
    try:
        yield made
    except BoostyardError as error:
        for dataset in made if error.status in _REFUSED else ():
            with suppress(BoostyardError):  # It must not hide the refusal.
                delete(dataset.id)
        raise
