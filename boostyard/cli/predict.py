"""`boostyard predict`."""

import shutil
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from boostyard.cli import options
from boostyard.cli.errors import CommandError
from boostyard.cli.files import check_output, existing, replacing
from boostyard.cli.remote import connect, file_or_dataset
from boostyard.cli.terminal import note, report, say, warn

_MEDIA_TYPES = {".csv": "text/csv", ".parquet": "application/vnd.apache.parquet", ".json": "application/json"}


def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or a service's name@3 or name@alias.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="A CSV or Parquet file, or a service's dataset.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .csv, .parquet or .json file. By default, print CSV."),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy an input column to the output. Repeatable.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Add the scores before the link.")] = False,
    url: options.Url = None,
    as_json: options.AsJson = False,
) -> None:
    """Score rows with a model.

    Columns match by name, and rows keep their order.

    \b
    Examples:
      boostyard predict model.boostyard new.csv --keep customer -o scores.csv
      boostyard predict churn@champion new.csv --url http://127.0.0.1:8000
    """

    def write(path: Path) -> list[str]:
        if url and not Path(model).is_file():
            return _predict_there(url, model, data, path, keep or (), raw=raw)
        if not Path(model).exists():
            raise CommandError(f"There is no file {model}. A model in a service needs --url or BOOSTYARD_URL.")
        model_file, data_file = existing(model), existing(data)
        if url:
            note(f"{model} is a file, so the rows are scored here and not by the service.")
        from boostyard.cli.local_prediction import predict_here

        return predict_here(model_file, data_file, path, _MEDIA_TYPES[path.suffix.lower()], keep or (), raw=raw)

    if output is None:
        # By way of a file, so that a bad last row never leaves a script with half the predictions.
        with TemporaryDirectory(prefix="boostyard-") as folder:
            path = Path(folder, "predictions.json" if as_json else "predictions.csv")
            warn(write(path))
            _print_file(path)
        return
    check_output(output, model, data)
    if output.suffix.lower() not in _MEDIA_TYPES:
        raise typer.BadParameter("end its name in .csv, .parquet or .json.", param_hint="--output")
    with replacing(output) as draft:
        doubts = write(draft)
    warn(doubts)
    report({"path": str(output), "warnings": doubts}, f"Saved the predictions as {output}", as_json=as_json)


def _predict_there(url: str, model: str, data: str, path: Path, keep: Sequence[str], *, raw: bool) -> list[str]:
    from boostyard.client import BoostyardWarning

    with connect(url) as client, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BoostyardWarning)
        client.model(model).predict_to_file(file_or_dataset(client, data), path, keep=keep, raw=raw)
    return [str(warning.message) for warning in caught if warning.category is BoostyardWarning]


def _print_file(path: Path) -> None:
    """A pipe gets the exact bytes. A terminal would act on escapes in them."""
    with path.open("rb") as file:
        if sys.stdout.isatty():
            for line in file:
                say(line.decode().removesuffix("\n"))
        else:
            shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.flush()
