"""`boostyard datasets`."""

from pathlib import Path
from typing import Annotated

import typer

from boostyard.cli.files import existing
from boostyard.cli.options import (
    SPELLING_OPTIONS,
    AsJson,
    ColumnTypes,
    Limit,
    NameFilter,
    Reading,
    Url,
    parse_column_types,
    parse_reading,
)
from boostyard.cli.remote import connect
from boostyard.cli.terminal import print_json, print_list, print_table, relative, report, say, warn

commands = typer.Typer(help="List, upload, view, retype and delete a service's datasets.")

Reference = Annotated[str, typer.Argument(metavar="DATASET", help="A name, name@3 or an id.")]


@commands.command("list")
def list_datasets(
    name: NameFilter = None,
    limit: Limit = 30,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List datasets, newest first."""
    with connect(url) as client:
        print_list(
            client.datasets(name),
            limit,
            {
                "DATASET": lambda dataset: f"{dataset.name}@{dataset.version}",
                "ROWS": lambda dataset: f"{dataset.rows:,}",
                "COLUMNS": lambda dataset: len(dataset.columns),
                "CREATED": lambda dataset: relative(dataset.created_at),
            },
            "No datasets. Add one with `boostyard datasets upload FILE`.",
            as_json=as_json,
        )


@commands.command()
def upload(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table: CSV, xlsx, Parquet, JSON Lines and others.")],
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="By default, the file's name.")] = None,
    append: Annotated[bool, typer.Option("--append", help="Add the rows to those of the latest version.")] = False,
    allow_duplicate: Annotated[
        bool, typer.Option("--allow-duplicate", help="Append rows that the dataset already has.")
    ] = False,
    column_type: ColumnTypes = None,
    read: Reading = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Store a file as a dataset's next version."""
    from boostyard.client import TableFile

    table, types = TableFile(existing(file), **parse_reading(read)), parse_column_types(column_type)
    with connect(url) as client:
        dataset = client.upload(table, name, column_types=types, append=append, allow_duplicate=allow_duplicate)
    warn(dataset.warnings)
    sentence = f"Stored {dataset.name}@{dataset.version}: {dataset.rows:,} rows, {len(dataset.columns):,} columns."
    report(dataset, sentence, as_json=as_json)


@commands.command()
def retype(
    reference: Reference,
    column_type: ColumnTypes,
    read: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help=f"One of {', '.join(SPELLING_OPTIONS)}. Repeatable.")
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Make the next version from a dataset's rows, with other types for some columns."""
    with connect(url) as client:
        dataset = client.retype(reference, parse_column_types(column_type), **parse_reading(read, SPELLING_OPTIONS))
    warn(dataset.warnings)
    report(dataset, f"Stored {dataset.name}@{dataset.version} with the new types.", as_json=as_json)


@commands.command()
def parts(
    reference: Reference,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the upload and the appends that make up a dataset's rows."""
    with connect(url) as client:
        found = list(client.parts(reference))
    if as_json:
        print_json(found)
        return
    rows = (
        [part.version, "append" if part.appended else "whole table", f"{part.first_row:,}", f"{part.rows:,}"]
        for part in found
    )
    print_table(["VERSION", "KIND", "FIRST ROW", "ROWS"], rows)


@commands.command("remove-part")
def remove_part(
    reference: Reference,
    version: Annotated[int, typer.Argument(metavar="VERSION", help="The version that added the rows.")],
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Make a dataset's next version without one of its parts."""
    with connect(url) as client:
        dataset = client.remove_part(reference, version)
    sentence = f"Stored {dataset.name}@{dataset.version}: {dataset.rows:,} rows, without those of version {version}."
    report(dataset, sentence, as_json=as_json)


@commands.command()
def sources(limit: Limit = 30, url: Url = None, as_json: AsJson = False) -> None:
    """List the sources that rows can be pulled from."""
    with connect(url) as client:
        print_list(
            client.sources(),
            limit,
            {"SOURCE": lambda source: source.name, "KIND": lambda source: source.kind},
            "No sources. The operator configures them in BOOSTYARD_SOURCES.",
            as_json=as_json,
        )


@commands.command()
def pull(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A source's name.")],
    name: Annotated[str, typer.Argument(metavar="NAME", help="The dataset to store its rows in.")],
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Store a source's rows as a dataset's next version, unless they are unchanged."""
    with connect(url) as client:
        dataset = client.pull(source, name)
    warn(dataset.warnings)
    report(dataset, f"{dataset.name}@{dataset.version} holds the source's {dataset.rows:,} rows.", as_json=as_json)


@commands.command()
def view(
    reference: Reference,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show a dataset's columns and their types."""
    with connect(url) as client:
        dataset = client.dataset(reference)
    warn(dataset.warnings)
    if as_json:
        print_json(dataset)
        return
    say(f"{dataset.name}@{dataset.version} ({dataset.id}): {dataset.rows:,} rows", bold=True)
    if dataset.format:
        found = {name: value for name, value in dataset.read_options.items() if value not in (None, [])}
        found.pop("column_description", None)
        say(", ".join([f"Read as {dataset.format}", *(f"{name}={value!r}" for name, value in found.items())]))
    rows = (
        [
            column.name,
            column.type,
            column.missing,
            f"about {column.distinct}" if column.distinct_is_estimate else column.distinct,
            column.reason,
        ]
        for column in dataset.columns
    )
    print_table(["COLUMN", "TYPE", "MISSING", "DISTINCT", "REASON"], rows)


@commands.command()
def delete(
    reference: Annotated[str, typer.Argument(metavar="DATASET", help="A name@3 or an id.")],
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Delete one version, unless a job or a schedule needs it."""
    with connect(url) as client:
        client.delete_dataset(reference)
    report({"deleted": reference}, f"Deleted {reference}.", as_json=as_json)
