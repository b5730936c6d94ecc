"""Measuring JSON without parsing it, since Python's objects can take 25 times the room of their text."""

import numpy as np
from numpy.typing import NDArray

# An empty dict takes as much memory as this many entries of a list.
CONTAINER_VALUES = 8

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


class JsonSize:
    """The size of a JSON document so far, which is given to `add` in pieces that may be cut anywhere."""

    def __init__(self) -> None:
        self.depth = 0  # of the deepest list or object
        self.values = 0  # with each list and object counted as `CONTAINER_VALUES`
        self.rows = 0  # the most lists or objects side by side, as in `{"rows": [{}, {}]}` or `{"a": {"b": [[], []]}}`
        self._level = 0
        self._in_text = False
        self._backslash = b""
        self._siblings = {3: 0, 4: 0}  # by level, in the parent that is open

    def add(self, piece: bytes) -> None:
        piece = self._backslash + piece
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._backslash = b"\\" if piece.endswith(b"\\") else b""
        signs = np.frombuffer(piece.translate(None, _NOT_STRUCTURE), np.uint8)
        if not len(signs):
            return
        in_text = np.logical_xor.accumulate(signs == ord('"')) ^ self._in_text
        self._in_text = bool(in_text[-1])
        signs = signs[~in_text]
        steps = _STEPS[signs[signs != ord(",")]]
        opened = (self._level + steps.cumsum())[steps > 0]
        self._level += int(steps.sum())
        self.depth = int(opened.max(initial=self.depth))
        self.values += len(signs) - len(steps) + CONTAINER_VALUES * len(opened)
        for level in self._siblings:
            self._count_siblings(opened[(opened == level) | (opened == level - 1)], level)

    def _count_siblings(self, opened: NDArray[np.int64], level: int) -> None:
        parents = np.flatnonzero(opened < level)
        counts = np.diff(parents, prepend=-1 - self._siblings[level], append=len(opened)) - 1
        self.rows, self._siblings[level] = int(counts.max(initial=self.rows)), int(counts[-1])
