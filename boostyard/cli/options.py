"""The flags that several commands share, and parsing their values. Those that describe a job are in `job_flags`."""

import csv
import json
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer

from boostyard.cli.files import existing

SPELLING_OPTIONS = ("decimal_mark", "date_order", "first_year", "missing_values")
_READ_OPTIONS = ("separator", "quoting", "encoding", "sheet", "header", *SPELLING_OPTIONS, "column_description")
_TYPES = ("numeric", "categorical", "datetime", "text", "embedding")

Url = Annotated[str | None, typer.Option("--url", metavar="URL", envvar="BOOSTYARD_URL", help="The service's address.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Search = Annotated[str | None, typer.Option(metavar="TEXT", help="Part of an id, name, target, description or tag.")]
Tags = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="The tags to set.")]
RemovedTags = Annotated[list[str] | None, typer.Option("--remove", metavar="KEY", help="A tag to remove. Repeatable.")]
Description = Annotated[str | None, typer.Option(metavar="TEXT", help="Replaces the description.")]
NameFilter = Annotated[str | None, typer.Option("--name", metavar="NAME", help="Only this name's versions.")]
Limit = Annotated[int, typer.Option("--limit", "-L", metavar="N", min=1, help="List at most this many.")]
ColumnTypes = Annotated[
    list[str] | None,
    typer.Option("--type", metavar="COLUMN=TYPE", help=f"Read a column as one of {', '.join(_TYPES)}. Repeatable."),
]
Reading = Annotated[
    list[str] | None,
    typer.Option(
        "--read",
        metavar="NAME=VALUE",
        help=f"How to read the file: {', '.join(_READ_OPTIONS)}. Repeatable.",
    ),
]
Target = Annotated[
    list[str], typer.Option("--target", "-t", metavar="COLUMN", help="The column to predict. Repeat it for several.")
]
Data = Annotated[str, typer.Argument(metavar="DATA", help="A table's file, or a service's dataset.")]


def given(**fields: object) -> dict[str, Any]:
    """The fields that are not None. Flags that were left out are not sent, so each default is declared once."""
    return {name: value for name, value in fields.items() if value is not None}


def parse_column_types(pairs: Sequence[str] | None) -> dict[str, Any]:
    types = {}
    for pair in pairs or ():
        column, _, kind = pair.rpartition("=")
        if not column or kind not in _TYPES:
            message = f"write COLUMN=TYPE with one of {', '.join(_TYPES)}, not {pair!r}."
            raise typer.BadParameter(message, param_hint="--type")
        if column in types:
            raise typer.BadParameter(f"{column!r} is given twice; give it one type.", param_hint="--type")
        types[column] = kind
    return types


def parse_reading(pairs: Sequence[str] | None, known: Sequence[str] = _READ_OPTIONS) -> dict[str, Any]:
    """Parse `--read` into the keywords of a `TableFile`."""
    reading: dict[str, Any] = {}
    for pair in pairs or ():
        name, _, value = pair.partition("=")
        if name not in known or not value:
            message = f"write NAME=VALUE with one of {', '.join(known)}, not {pair!r}."
            raise typer.BadParameter(message, param_hint="--read")
        if name in reading:
            raise typer.BadParameter(f"{name} is set twice; give it one value.", param_hint="--read")
        if name == "missing_values":
            reading[name] = csv_items(value)
        else:
            reading[name] = existing(value) if name == "column_description" else value
    return reading


def csv_items(text: str) -> list[str]:
    return [item for line in csv.reader(text.splitlines(), skipinitialspace=True) for item in line]


def json_or_text(value: str) -> Any:
    try:
        return json.loads(value.lower() if value in ("True", "False") else value, parse_constant=_not_json)
    except ValueError:
        return value


def _not_json(constant: str) -> NoReturn:
    """Refuse NaN and Infinity, which Python's parser would take and no request can carry."""
    raise ValueError(constant)


def parse_tags(pairs: Sequence[str] | None, removed: Sequence[str] | None = None) -> dict[str, str | None]:
    """Tags from `KEY=VALUE`, or from a key alone. Those that are `removed` are None."""
    tags: dict[str, str | None] = dict.fromkeys(removed or ())
    return tags | {key: value for key, _, value in (pair.partition("=") for pair in pairs or ())}
