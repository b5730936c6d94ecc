"""The `boostyard` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import sys

import typer

from boostyard.cli import (
    audit,
    datasets,
    jobs,
    keys,
    models,
    monitor,
    orphans,
    predict,
    processes,
    schedules,
    studies,
    train,
    webhooks,
)
from boostyard.cli.terminal import Interrupted, complain, note

__all__ = ["main"]

_OVERVIEW = """Train and serve gradient-boosted trees.

\b
Start here, with no server:
  boostyard train data.csv --target y

Commands use the service at --url or BOOSTYARD_URL, with the key in BOOSTYARD_API_KEY if it needs one.
A service's own settings are BOOSTYARD_* environment variables.
"""


def _help_if_alone(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def _commands() -> typer.Typer:
    cli = typer.Typer(
        help=_OVERVIEW,
        callback=_help_if_alone,
        invoke_without_command=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Rich's help takes longer to import than all the rest.
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    cli.command()(train.train)
    cli.command()(predict.predict)
    cli.command()(predict.explain)
    cli.command()(audit.audit)
    groups = {
        "datasets": datasets,
        "jobs": jobs,
        "studies": studies,
        "models": models,
        "monitor": monitor,
        "schedules": schedules,
        "webhooks": webhooks,
        "keys": keys,
        "orphans": orphans,
    }
    for name, group in groups.items():
        cli.add_typer(group.commands, name=name, callback=_help_if_alone, invoke_without_command=True)
    cli.add_typer(processes.commands)
    return cli


def main() -> None:
    """Run the command, and turn its errors into one line and an exit code.

    Typer itself ends quietly when standard output is closed, and turns Ctrl-C into a code.
    """
    try:
        code = _commands()(prog_name="boostyard", standalone_mode=False)
    except Interrupted as error:
        note(error.message)
        code = error.exit_code
    except typer.TyperException as error:
        complain(error.format_message())
        code = error.exit_code
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        code = 1
    else:
        if code == Interrupted.exit_code:
            note("Interrupted.")
    sys.exit(code)
