"""Doing a stage of a tree again and again without Python between its kernels.

A stage launches the same kernels on the same arrays for every tree. What differs is in those arrays, and the decisions
between kernels are compiled functions too. So a back end may record the launches once, and then only replay them.
"""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

R = TypeVar("R")


class Recorder(Protocol):
    """Calls functions whose launches may be replayed."""

    def __call__(self, function: Callable[..., R], /, *arguments: Hashable) -> R:
        """Call the function, or replay what the one of this name launched for these arguments.

        The function must not read or write the contents of an array, except through the back end, since its kernels may
        not have run yet. A replay returns the very arrays that the first call did, filled again. A host
        array that it passes to the back end is read anew in each replay, and must be contiguous.
        """


class Recording(Protocol):
    """Records launches."""

    def new_recorder(self) -> Recorder:
        """A recorder with no recordings. It keeps their arrays alive."""

    def one_wait(self) -> AbstractContextManager[None]:
        """Inside this block, a recorder does not wait for its results. They may be read only after it."""

    def on_host(self, kernel: Callable[..., None], *arguments: Any) -> None:
        """Call a Numba kernel on host arrays, in order with the back end's own."""
