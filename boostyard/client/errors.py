"""How the service's refusals and doubts reach the caller."""

import contextlib
import inspect
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from boostyard.client.replies import Reply

_PACKAGE = Path(__file__).parent


class Problem(Reply):
    """One thing that is wrong, with the request's `field`, or the data's `column` and `row` (from 1)."""

    message: str
    field: str | None = None
    column: str | None = None
    row: int | None = None
    value: bool | int | float | str | None = None


class BoostyardError(Exception):
    """The service refused a request or could not be reached, or a job made no model.

    `status` is the HTTP status of a refusal, else None. `errors` lists every problem that the service found.
    """

    def __init__(self, message: str, status: int | None = None, errors: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.errors = list(errors)


class BoostyardWarning(UserWarning):
    """The service did what was asked, but has a doubt about the data or the options."""


def warn(messages: Iterable[str]) -> None:
    """Issue each message as a BoostyardWarning at the first line outside this package, however deep the call."""
    level, frame = 1, inspect.currentframe()
    while frame and _is_ours(frame.f_code.co_filename):
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(message, BoostyardWarning, stacklevel=level)


def _is_ours(file: str) -> bool:
    """Whether the file is in this package, or is `contextlib`, which runs its context managers."""
    return Path(file).parent == _PACKAGE or file == contextlib.__file__
