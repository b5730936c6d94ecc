"""`--read` with no server."""

from collections.abc import Mapping
from typing import Any

from app.http.read_fields import parse_read_fields
from boostyard.cli.errors import CommandError
from boostyard.client.table_file import TableFile, read_fields
from gpu_core.api.tables import ReadOptions
from gpu_core.errors import InvalidInput


def read_here(reading: Mapping[str, Any]) -> ReadOptions:
    """By way of the text that a client would send, so that the same values are taken and refused."""
    try:
        return parse_read_fields(read_fields(TableFile("", **reading)))
    except InvalidInput as error:
        raise CommandError(str(error)) from None
