"""Cutting delimited text into blocks of whole rows, each of which Arrow can parse alone.

Arrow's own streaming reader holds dozens of blocks ahead, accepts a quote that is never closed, and does not see a
quote after a padding space.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.formats.text import LONGEST_ROW, check_text, count_lines

_QUOTE, _FEED, _RETURN = b'"\n\r'


def row_blocks(path: Path, offset: int, line: int, separator: str, size: int) -> Iterator[tuple[bytes, int]]:
    """Blocks of about `size` bytes from `offset`, which is on `line`, and the line that each starts on."""
    quoting = _Quoting(separator)
    with path.open("rb") as file:
        file.seek(offset)
        rest = b""
        while True:
            more = file.read(max(size, len(rest)))
            is_last = not file.peek(1)
            text = rest + more
            if is_last:
                text = text.removesuffix(b"\x1a")  # The end mark of DOS.
            text, end = quoting.whole_rows(text, line, is_last)
            block, rest = text[:end], text[end:]
            if block:
                check_text(block, line)
                yield block, line
            if is_last:
                return
            line += count_lines(block)
            if len(rest) > LONGEST_ROW:
                message = f"The row on line {line} is over {LONGEST_ROW >> 20} MiB long, or its quote is never closed."
                raise InvalidInput(Problem(message))


class _Quoting:
    def __init__(self, separator: str) -> None:
        bounds = re.escape(separator).encode() + rb"\r\n"
        padding = b"" if separator == " " else b" *+"
        # A cell that opens with a quote, as far as its closing quote or the end of the text.
        self._cell = re.compile(rb'(?<![^%b])%b("[^"]*+(?:""[^"]*+)*+)("?)' % (bounds, padding))
        self._cell_end = re.compile(rb"%b(?:[%b]|\Z)" % (padding, bounds))
        self._may_touch_quote = np.zeros(256, bool)
        self._may_touch_quote[[ord(separator), _QUOTE, _FEED, _RETURN]] = True

    def whole_rows(self, text: bytes, line: int, is_last: bool) -> tuple[bytes, int]:
        """The text without spaces before opening quotes, and where its last whole row ends."""
        quotes = np.empty(0, np.intp)
        if b'"' in text:
            quotes = np.flatnonzero(np.frombuffer(text, np.uint8) == _QUOTE)
            if not self._all_pair_up(text, quotes):
                text = self._cell.sub(rb"\1\2", text)
                quotes = self._cell_quotes(text, line)
        if is_last:
            if len(quotes) % 2:
                raise _never_closed(text, int(quotes[-1]), line)
            return text, len(text)
        # The last byte is passed over, as it may be the first half of a line ending.
        end = len(text) - 1
        if not len(quotes):
            return text, max(text.rfind(b"\n", 0, end + 1), text.rfind(b"\r", 0, end)) + 1
        codes = np.frombuffer(text, np.uint8)
        breaks = np.flatnonzero((codes == _FEED) | (codes == _RETURN))
        ends = breaks[(np.searchsorted(quotes, breaks) % 2 == 0) & ((breaks < end) | (codes[breaks] == _FEED))]
        return text, int(ends[-1]) + 1 if len(ends) else 0

    def _all_pair_up(self, text: bytes, quotes: NDArray[np.intp]) -> bool:
        """Whether every quote opens a cell, closes one or is doubled, as in any file that a program wrote."""
        codes = np.frombuffer(text, np.uint8)
        before, after = codes.take(quotes[::2] - 1, mode="clip"), codes.take(quotes[1::2] + 1, mode="clip")
        return bool(self._may_touch_quote[before].all() and self._may_touch_quote[after].all())

    def _cell_quotes(self, text: bytes, line: int) -> NDArray[np.intp]:
        """The positions of the quotes around cells, without those that are only text, as in `5" nail`."""
        quotes = []
        for cell in self._cell.finditer(text):
            quotes.append(cell.start(1))
            if cell[2]:
                quotes.append(cell.start(2))
                # Else two stray quotes would join the rows between them into one cell.
                if not self._cell_end.match(text, cell.end()) and count_lines(cell[1]):
                    raise _never_closed(text, cell.start(1), line)
        return np.array(quotes, np.intp)


def _never_closed(text: bytes, position: int, first_line: int) -> InvalidInput:
    line = first_line + count_lines(text[:position])
    return InvalidInput(Problem(f"Line {line} opens a quote that is never closed. The file may be cut short."))
