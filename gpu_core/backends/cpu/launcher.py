"""Launching kernels on the CPU: at once, or into a recording that later runs with no Python between its kernels."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpu_core.arrays import Longs
from gpu_core.backends.cpu.calls import CALL_WORDS, write_call
from gpu_core.backends.cpu.threads import ThreadPool

R = TypeVar("R")


class _Recording(NamedTuple):
    """The kernels that a function launched, and what it returned."""

    calls: Longs
    arguments: list[Any]  # which the calls point into
    result: Any


class Launcher:
    """Runs kernels on a pool of threads, or records them."""

    def __init__(self, thread_count: int) -> None:
        self.pool = ThreadPool(thread_count)
        self._calls = np.empty((1, CALL_WORDS), np.int64)
        self._call = self._calls[0]
        self._recorded: list[tuple[Longs, Any]] | None = None

    def launch(self, kernel: Callable[..., None], *arguments: Any, parts: int = 0) -> None:
        """Run a `kernel`, or a `parallel_kernel` in so many `parts`."""
        if parts:
            arguments = 0, parts, *arguments
        write_call(self._call, kernel, parts or 1, arguments)
        if self._recorded is None:
            self.pool.run(self._calls)
        else:
            self._recorded.append((self._call.copy(), arguments))

    def bind(self, kernel: Callable[..., None], *arguments: Any) -> Callable[[], None]:
        """A function that runs the kernel on these arguments, without the cost of unpacking them each time."""
        return partial(self._replay, self.record(self.launch, (kernel, *arguments)))

    def _replay(self, recording: _Recording) -> None:
        self.pool.run(recording.calls)

    def record(self, function: Callable[..., Any], arguments: tuple[Hashable, ...]) -> _Recording:
        """Call the function, and keep the kernels that it launches without running them."""
        self._recorded = recorded = list[tuple[Longs, Any]]()
        try:
            result = function(*arguments)
        finally:
            self._recorded = None
        calls = np.array([call for call, _ in recorded], np.int64).reshape(-1, CALL_WORDS)
        return _Recording(calls, [kept for _, kept in recorded], result)


class CpuRecorder:
    """The `Recorder` of this back end."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        # By name, since a bound method would make a cycle, and keep the rows alive after training.
        self._recordings: dict[Hashable, _Recording] = {}

    def __call__(self, function: Callable[..., R], /, *arguments: Hashable) -> R:
        key = function.__name__, arguments
        recording = self._recordings.get(key)
        if recording is None:
            recording = self._recordings[key] = self._launcher.record(function, arguments)
        self._launcher.pool.run(recording.calls)
        result: R = recording.result
        return result
