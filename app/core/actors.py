"""On whose behalf the running code acts: a request's key, a schedule, or the operator."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, NamedTuple

from pydantic import Field


class Actor(NamedTuple):
    name: str | None  # The kind comes first, as in "key alice", so that no key can pass for a schedule.
    id: str | None = None


ANONYMOUS = Actor("anonymous")  # a request to a service that has no keys
OPERATOR = Actor("operator")  # a setting, or a command run on the database itself
_UNKNOWN = Actor(None)


ActorName = Annotated[
    str | None,
    Field(description="`key NAME`, `schedule NAME`, `operator` or `anonymous`. Null for what 0.1.0 stored."),
]


_current = ContextVar("actor", default=_UNKNOWN)


@contextmanager
def acting_as(actor: Actor) -> Iterator[None]:
    token = _current.set(actor)
    try:
        yield
    finally:
        _current.reset(token)


def current_actor() -> Actor:
    return _current.get()
