"""`boostyard monitor`."""

from pathlib import Path
from typing import Annotated

import typer

from boostyard.cli.files import check_output, existing
from boostyard.cli.monitor_reports import print_candidate, print_report, settings_in_words
from boostyard.cli.options import AsJson, Reading, Url, given, parse_reading
from boostyard.cli.remote import connect
from boostyard.cli.terminal import print_json, report, warn

commands = typer.Typer(help="Watch a served model's drift and live quality.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name, with no version or alias.")]
Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="As in 2026-03-01 or 2026-03-01T09:00, in UTC. By default, a week.")
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="By default, now.")]


@commands.command("report")
def show_report(
    name: Name,
    since: Since = None,
    until: Until = None,
    version: Annotated[
        int | None, typer.Option(metavar="N", help="Whose drift to show. By default, the one that serves most.")
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show the alarms, the drifted columns and the live quality of the rows that were served."""
    with connect(url) as client:
        found = client.monitor(name, since=since, until=until, version=version)
    warn(found.warnings)
    (print_json if as_json else print_report)(found)


@commands.command("set")
def change(
    name: Name,
    log: Annotated[bool | None, typer.Option("--log/--no-log", help="Keep each predicted row.")] = None,
    id_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help='By which labels find their rows. "" for none.')
    ] = None,
    keep_days: Annotated[int | None, typer.Option(metavar="N", help="How long counts, rows and labels stay.")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Change the settings that are given, and keep the others.

    \b
    Example:
      boostyard monitor set churn --log --id-column customer
    """
    changes = given(log=log, id_column=id_column, keep_days=keep_days)
    if not changes:
        raise typer.BadParameter("give --log, --no-log, --id-column or --keep-days.")
    if id_column == "":
        changes["id_column"] = None
    with connect(url) as client:
        settings = client.change_monitor(name, **changes)
    report(settings, settings_in_words(settings), as_json=as_json)


@commands.command()
def labels(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table with the id column and the target.")],
    served_before: Annotated[
        str | None, typer.Option(metavar="TIME", help="Label only rows that were served by then.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait/--no-wait", help="Wait until they are matched to rows.")] = True,
    read: Reading = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Say what came true. A label belongs to the last row that was served with its id."""
    from boostyard.client import TableFile

    table = TableFile(existing(file), **parse_reading(read))
    with connect(url) as client:
        upload = client.add_labels(name, table, served_before=served_before, wait=wait)
    warn(upload.warnings)
    if upload.matched is None:
        sentence = f"Stored {upload.labels:,} labels, which are yet to be matched."
    else:
        sentence = f"Matched {upload.matched:,} of {upload.labels:,} labels to logged rows."
    report(upload, sentence, as_json=as_json)


@commands.command()
def compare(
    name: Name,
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help="A name, name@3, name@alias or an id.")],
    since: Since = None,
    until: Until = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Score the logged rows with another model, and compare it with what was served."""
    with connect(url) as client:
        found = client.compare_candidate(name, candidate, since=since, until=until)
    warn(found.warnings)
    (print_json if as_json else print_candidate)(found)


@commands.command()
def rows(
    name: Name,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .parquet file.")],
    since: Since = None,
    until: Until = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Save the logged rows, with their times, versions and predictions."""
    check_output(output)
    with connect(url) as client:
        client.download_log(name, output, since=since, until=until)
    report({"path": str(output)}, f"Saved the logged rows as {output}", as_json=as_json)


@commands.command()
def delete(name: Name, url: Url = None, as_json: AsJson = False) -> None:
    """Delete the counts, the logged rows, the labels and the settings. The models stay."""
    with connect(url) as client:
        client.delete_monitor(name)
    report({"deleted": name}, f"Deleted the counts, log and labels of {name}. Its log is off.", as_json=as_json)
