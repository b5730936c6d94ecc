"""Temporary files for bodies and replies, which are mostly short."""

from tempfile import SpooledTemporaryFile
from typing import IO

_IN_MEMORY_BYTES = 1 << 20


def spool() -> IO[bytes]:
    """A temporary file that stays in memory while it is short."""
    return SpooledTemporaryFile(_IN_MEMORY_BYTES)
