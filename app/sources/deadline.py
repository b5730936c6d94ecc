"""A source's time limit. Runs take turns on one thread, so a source that never answers would stall every schedule."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from threading import Event, Thread
from typing import TypeVar

from gpu_core.errors import InvalidInput, Problem

Result = TypeVar("Result")


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._passed = Event()
        self.interrupt: Callable[[], None] | None = None  # A reader sets it while it waits on something that can stop.

    def check(self) -> None:
        """Readers call this between pieces, so that they stop once nobody waits for them."""
        if self._passed.is_set():
            message = f"It took more than {self._seconds:g} s. The operator can raise its `timeout_seconds`."
            raise InvalidInput(Problem(message))

    def run(self, read: Callable[[], Result]) -> Result:
        """On a thread of its own, because nothing interrupts a read from a dead mount or a silent host."""
        outcome: Future[Result] = Future()

        def work() -> None:
            try:
                outcome.set_result(read())
            except BaseException as error:
                outcome.set_exception(error)

        Thread(target=copy_context().run, args=[work], daemon=True).start()
        if not wait([outcome], self._seconds).done:
            self._passed.set()
            if interrupt := self.interrupt:
                Thread(target=interrupt, daemon=True).start()
            self.check()
        return outcome.result()
