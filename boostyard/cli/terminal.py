"""Printing. Results go to standard output and all else to standard error, and text from users is only ever text."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import TypeVar

import typer

Item = TypeVar("Item")

# Control characters, those that break or reorder a line, and the stand-ins for bytes that are not UTF-8.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    "succeeded": "green",
    "promoted": "green",
    "running": "cyan",
    "pending": "cyan",
    "failed": "red",
    "rejected": "yellow",
    "paused": "yellow",
}
_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"))


def inert(text: str) -> str:
    """One line, with everything that a terminal would act on spelled out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "", *, bold: bool = False) -> None:
    typer.secho(inert(text), bold=bold or None)


def note(text: str) -> None:
    typer.echo(inert(text), err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        typer.echo(f"{typer.style('Warning:', fg='yellow')} {inert(warning)}", err=True)


def complain(message: str) -> None:
    typer.echo(f"{typer.style('Error:', fg='red')} {inert(message)}", err=True)


def print_json(result: object) -> None:
    """Print a result as JSON. It may hold the client's replies."""
    typer.echo(json.dumps(result, indent=2, default=lambda reply: reply.model_dump(mode="json")))


def report(result: object, sentence: str, *, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        say(sentence)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Nothing is cut to fit, so that an id can always be copied."""
    from rich.cells import cell_len

    lines = [header, *([inert("-" if cell is None else str(cell)) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width + 2 - cell_len(cell)) for cell, width in zip(line[:-1], widths, strict=False)]
        cells = [
            typer.style(cell, fg=_COLOURS.get(cell) if title == "STATUS" else None, dim=line is header or None)
            for title, cell in zip(header, line, strict=True)
        ]
        typer.echo("".join(cell + gap for cell, gap in zip(cells, [*gaps, ""], strict=True)))


def print_list(
    items: Iterable[Item], limit: int, columns: Mapping[str, Callable[[Item], object]], advice: str, *, as_json: bool
) -> None:
    """Print up to `limit` items as a table or as JSON. `advice` is what to do about an empty list."""
    found = list(islice(items, limit + 1))
    if as_json:
        print_json(found[:limit])
    elif found:
        print_table(list(columns), ([cell(item) for cell in columns.values()] for item in found[:limit]))
    else:
        note(advice)
    if len(found) > limit:
        note(f"These are the newest {limit:,}. --limit lists more.")


def number(value: float | None) -> str | None:
    return None if value is None else f"{value:.5g}"


def duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return next((f"{seconds / size:.0f} {unit}" for size, unit in _UNITS if seconds >= 1.5 * size), f"{seconds:.0f} s")


def time_left(seconds: float | None, is_upper_bound: bool) -> str | None:
    return f"at most {duration(seconds)}" if is_upper_bound and seconds is not None else duration(seconds)


def relative(time: datetime | None) -> str | None:
    """A time as `3 h ago` or `in 2 d`."""
    if time is None:
        return None
    seconds = (time - datetime.now(UTC)).total_seconds()
    return f"in {duration(seconds)}" if seconds > 0 else f"{duration(-seconds)} ago"


def listed(names: str | list[str]) -> str:
    return names if isinstance(names, str) else ", ".join(names)


class CommandError(typer.TyperException):
    """Ends the command with one line on standard error, and exit code 1."""


class Interrupted(CommandError):
    exit_code = 130  # What a shell reports for Ctrl-C.


def tags_text(tags: Mapping[str, str]) -> str | None:
    return ", ".join(f"{key}={value}" if value else key for key, value in tags.items()) or None
