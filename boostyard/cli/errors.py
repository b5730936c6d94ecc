"""The error that a command raises when the user can put things right."""

import typer


class CommandError(typer.TyperException):
    """Ends the command with one line on standard error, and exit code 1."""


class Interrupted(CommandError):
    exit_code = 130  # What a shell reports for Ctrl-C.
