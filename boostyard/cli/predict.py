"""`boostyard predict` and `boostyard explain`."""

import shutil
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from boostyard.cli import options
from boostyard.cli.files import check_output, existing, replacing
from boostyard.cli.remote import connect, file_or_dataset
from boostyard.cli.terminal import CommandError, note, report, say, warn

_MEDIA_TYPES = {".csv": "text/csv", ".parquet": "application/vnd.apache.parquet", ".json": "application/json"}

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or a service's name@3 or name@alias.")]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="A .csv, .parquet or .json file. By default, print CSV."),
]
Keep = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Copy an input column to the output. Repeatable.")
]


def predict(
    model: Model,
    data: options.Data,
    output: Output = None,
    keep: Keep = None,
    raw: Annotated[bool, typer.Option("--raw", help="Add the scores before the link.")] = False,
    interval: Annotated[
        float | None, typer.Option(metavar="LEVEL", help="Add intervals that hold this share of targets, such as 0.9.")
    ] = None,
    corrected: Annotated[
        bool, typer.Option("--corrected", help="Add the probabilities with any class weights undone.")
    ] = False,
    monitor: Annotated[
        bool, typer.Option("--monitor/--no-monitor", help="Whether a service counts the rows as the model's traffic.")
    ] = True,
    read: options.Reading = None,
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
    added = {"raw": raw, "interval": interval, "corrected": corrected}
    _score(model, data, output, keep or (), options.parse_reading(read), url, added, as_json=as_json, monitor=monitor)


def explain(
    model: Model,
    data: options.Data,
    output: Output = None,
    keep: Keep = None,
    read: options.Reading = None,
    url: options.Url = None,
    as_json: options.AsJson = False,
) -> None:
    """Show what each column adds to each row's raw score.

    These are exact SHAP values. With `base_value` they add up to what `predict --raw` gives.
    """
    _score(model, data, output, keep or (), options.parse_reading(read), url, {}, as_json=as_json, explain=True)


def _score(
    model: str,
    data: str,
    output: Path | None,
    keep: Sequence[str],
    reading: Mapping[str, Any],
    url: str | None,
    added: Mapping[str, Any],
    *,
    as_json: bool,
    explain: bool = False,
    monitor: bool = True,
) -> None:
    def write(path: Path) -> list[str]:
        if url and not Path(model).is_file():
            return _score_there(url, model, data, path, keep, reading, added, explain=explain, monitor=monitor)
        if not Path(model).exists():
            raise CommandError(f"There is no file {model}. A model in a service needs --url or BOOSTYARD_URL.")
        model_file, data_file = existing(model), existing(data)
        if url:
            note(f"{model} is a file, so the rows are scored here and not by the service.")
        from boostyard.cli.local import read_here
        from boostyard.cli.local_prediction import score_here

        return score_here(
            model_file,
            data_file,
            path,
            _MEDIA_TYPES[path.suffix.lower()],
            keep,
            reading=read_here(reading),
            explain=explain,
            **added,
        )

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
    saved = "explanations" if explain else "predictions"
    report({"path": str(output), "warnings": doubts}, f"Saved the {saved} as {output}", as_json=as_json)


def _score_there(
    url: str,
    model: str,
    data: str,
    path: Path,
    keep: Sequence[str],
    reading: Mapping[str, Any],
    added: Mapping[str, Any],
    *,
    explain: bool,
    monitor: bool,
) -> list[str]:
    from boostyard.client import BoostyardWarning

    with connect(url) as client, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BoostyardWarning)
        version, rows = client.model(model), file_or_dataset(client, data, reading)
        if explain:
            version.explain_to_file(rows, path, keep=keep)
        else:
            version.predict_to_file(rows, path, keep=keep, monitor=monitor, **added)
    return [str(warning.message) for warning in caught if warning.category is BoostyardWarning]


def _print_file(path: Path) -> None:
    """Copy a file to standard output: the exact bytes to a pipe, and with escapes made harmless to a terminal."""
    with path.open("rb") as file:
        if sys.stdout.isatty():
            for line in file:
                say(line.decode().removesuffix("\n"))
        else:
            shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.flush()
