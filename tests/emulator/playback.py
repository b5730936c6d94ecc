"""An emulator that can repeat a training without running its kernels, so that the host's time can be measured alone."""

import ctypes
from collections.abc import Iterator
from typing import Any

from tests.emulator.device import DEFAULT_LIMITS
from tests.emulator.driver import EmulatedDriver, Order


class PlaybackDriver(EmulatedDriver):
    """Keeps the bytes of every copy. After `rewind` it runs no kernel, and each copy gets those bytes again."""

    def __init__(self) -> None:
        super().__init__(DEFAULT_LIMITS, Order.FORWARD)
        self.erase()

    def erase(self) -> None:
        """Run kernels again, and keep the copies from now on."""
        self._copies: list[bytes] = []
        self._playing: Iterator[bytes] | None = None

    def rewind(self) -> None:
        self._playing = iter(self._copies)

    def _move(self, target: int, source: int, size: int) -> None:
        if self._playing is None:
            self._copies.append(content := ctypes.string_at(source, size))
        else:
            content = next(self._playing)
            assert len(content) == size, "This is not the training that was kept."
        ctypes.memmove(target, content, size)

    def _run_grid(self, *launch: Any) -> None:
        if self._playing is None:
            super()._run_grid(*launch)
