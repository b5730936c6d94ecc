"""The flags that several commands share, and how they become the API's fields."""

import csv
import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NoReturn

import typer

from boostyard.cli.files import existing

SPELLING_OPTIONS = ("decimal_mark", "date_order", "first_year", "missing_values")
_READ_OPTIONS = ("separator", "quoting", "encoding", "sheet", "header", *SPELLING_OPTIONS, "column_description")
_TYPES = ("numeric", "categorical", "datetime", "text", "embedding")

Url = Annotated[str | None, typer.Option("--url", metavar="URL", envvar="BOOSTYARD_URL", help="The service's address.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Limit = Annotated[int, typer.Option("--limit", "-L", metavar="N", min=1, help="List at most this many.")]
Params = Annotated[
    list[str] | None,
    typer.Option("--param", "-p", metavar="NAME=VALUE", help="Any training option, by CatBoost's name. Repeatable."),
]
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
Iterations = Annotated[int | None, typer.Option(metavar="N", help="The most trees to grow.")]
Loss = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="As in MAE or Quantile:alpha=0.9. By default, the target decides."),
]
Seed = Annotated[int | None, typer.Option(metavar="N", help="The random seed.")]
Ignore = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave a column out. Repeatable.")]
EvalData = Annotated[str | None, typer.Option(metavar="DATA", help="Rows to evaluate on.")]
EvalFraction = Annotated[
    float | None, typer.Option(metavar="SHARE", help="The share of rows to hold out: 0.2 by default, 0 for none.")
]
Baseline = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Raw scores to start from, one column for each output.")
]
PositiveLabel = Annotated[
    str | None, typer.Option(metavar="LABEL", help="Of two classes, the one that a high score stands for.")
]
Device = Annotated[Literal["cpu", "gpu"] | None, typer.Option(help="By default, a GPU if there is one.")]
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="A column of row weights.")]
TimeColumn = Annotated[str | None, typer.Option(metavar="COLUMN", help="Orders the rows. The latest are held out.")]
IdColumn = Annotated[str | None, typer.Option(metavar="COLUMN", help="Identifies a row. It is not a feature.")]
GroupId = Annotated[str | None, typer.Option(metavar="COLUMN", help="Groups the rows, as a query does its results.")]
GroupWeight = Annotated[str | None, typer.Option(metavar="COLUMN", help="A column of group weights.")]
Pairs = Annotated[str | None, typer.Option(metavar="DATA", help="For PairLogit: a table of winners and losers.")]
Refit = Annotated[
    bool | None,
    typer.Option("--refit/--no-refit", help="Once it is scored, train again on the held-out rows too. On by default."),
]
TimeLimit = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Stop a job after this long, and keep the best model so far.")
]
InitModel = Annotated[str | None, typer.Option(metavar="MODEL", help="A model to add the new trees to.")]
Preset = Annotated[
    Literal["default", "best"] | None,
    typer.Option(help="best averages several varied models into one, for a lower error in more time."),
]
Shards = Annotated[int | None, typer.Option(metavar="N", help="Train the same model in this many Dask workers.")]
ModelName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The model's name in the service. By default, the dataset's.")
]


def given(**fields: object) -> dict[str, Any]:
    """Flags that were left out are not sent, so that each default is declared in one place."""
    return {name: value for name, value in fields.items() if value is not None}


def one_or_several(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names


def parse_params(pairs: Sequence[str] | None, flags: Mapping[str, object]) -> dict[str, Any]:
    """`flags` are the options that were set by flags of their own."""
    params = dict(flags)
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise typer.BadParameter(f"write NAME=VALUE, as in l2_leaf_reg=5, not {pair!r}.", param_hint="-p")
        if name in params:
            raise typer.BadParameter(f"{name} is set twice; give it one value.", param_hint="-p")
        params[name] = json_or_text(value)
    return params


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
    """The keywords of a `TableFile`."""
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


def json_or_text(value: str) -> object:
    try:
        return json.loads(value.lower() if value in ("True", "False") else value, parse_constant=_not_json)
    except ValueError:
        return value


def _not_json(constant: str) -> NoReturn:
    """Python's parser would take NaN and Infinity, which no request can carry."""
    raise ValueError(constant)
