"""Objects of one kind, one for each shard, whose methods are called together wherever they live."""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class Communicator(Protocol):
    """A step is given as its class's function, such as `Shard.add_leaves`. Each member runs its own of that name."""

    def broadcast(self, step: Callable[Concatenate[Any, P], object], *arguments: P.args, **_: P.kwargs) -> None:
        """The step may wait for the next `gather`, and travel with it."""

    def gather(self, step: Callable[Concatenate[Any, P], R], *arguments: P.args, **_: P.kwargs) -> list[R]:
        """Each member's result, in order."""


class LocalCommunicator:
    """A team of one, in this process."""

    def __init__(self, member: object) -> None:
        self._member = member

    def broadcast(self, step: Callable[Concatenate[Any, P], object], *arguments: P.args, **_: P.kwargs) -> None:
        getattr(self._member, step.__name__)(*arguments)

    def gather(self, step: Callable[Concatenate[Any, P], R], *arguments: P.args, **_: P.kwargs) -> list[R]:
        return [getattr(self._member, step.__name__)(*arguments)]
