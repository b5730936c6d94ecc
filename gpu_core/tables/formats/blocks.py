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

_ADVICE = "The file may be cut short. If its quotes are only text, set `quoting` to `none`."
_QUOTE, _FEED, _RETURN = b'"\n\r'


def row_blocks(
    path: Path, offset: int, line: int, separator: str, size: int, *, has_quotes: bool
) -> Iterator[tuple[bytes, int]]:
    """Blocks of about `size` bytes from `offset`, which is on `line`, and the line that each starts on.

    Their quoting is standard, whatever the file's was.
    """
    quoting = _Quoting(separator, has_quotes)
    with path.open("rb") as file:
        file.seek(offset)
        rest = b""
        while True:
            more = file.read(max(size, len(rest)))
            is_last = not file.peek(1)
            text = rest + more
            if is_last:
                text = text.removesuffix(b"\x1a")  # The end mark of DOS.
            block, rest = quoting.whole_rows(text, line, is_last)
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
    def __init__(self, separator: str, has_quotes: bool) -> None:
        self._has_quotes = has_quotes
        bounds = re.escape(separator).encode() + rb"\r\n"
        padding = b"" if separator == " " else b" *+"
        start, end = rb"(?<![^%b])%b" % (bounds, padding), rb"(?=%b(?:[%b]|\Z))" % (padding, bounds)
        forms = (
            rb'(?P<standard>"[^"]*+(?:""[^"]*+)*+")' + end,
            rb'"(?P<escaped>(?:[^"\\]++|\\.)*+)"' + end,  # as in "a \"b\" c"
            rb'(?P<text>"[^"\r\n]*+(?:""[^"\r\n]*+)*+"[^%b]++)' % bounds,  # as in "big" one
            rb'(?P<open>"[^"]*+(?:""[^"]*+)*+)(?P<late>"?)',
        )
        self._cell = re.compile(
            start + (b"(?:%b)" % b"|".join(forms) if has_quotes else rb'(?P<text>"[^%b]*+)' % bounds)
        )
        self._may_touch_quote = np.zeros(256, bool)
        self._may_touch_quote[[ord(separator), _QUOTE, _FEED, _RETURN]] = True

    def whole_rows(self, text: bytes, line: int, is_last: bool) -> tuple[bytes, bytes]:
        """The whole rows with standard quoting, and what follows them as it was."""
        end = len(text) if is_last else _end_of_lines(text, len(text))
        if text.find(b'"', 0, end) < 0:
            return text[:end], text[end:]
        codes = np.frombuffer(text, np.uint8, end)
        quotes = np.flatnonzero(codes == _QUOTE)
        if not (self._has_quotes and self._all_pair_up(codes, quotes)):
            return self._requoted(text, end, line, is_last)
        if len(quotes) % 2 and not is_last:
            breaks = np.flatnonzero((codes == _FEED) | (codes == _RETURN))
            end = int(breaks[np.searchsorted(quotes, breaks) % 2 == 0].max(initial=-1)) + 1
        return self._requoted(text, end, line, is_last) if len(quotes) % 2 and is_last else (text[:end], text[end:])

    def _all_pair_up(self, codes: NDArray[np.uint8], quotes: NDArray[np.intp]) -> bool:
        """Whether every quote opens a cell, closes one or is doubled, as in any file that a program wrote."""
        before, after = codes.take(quotes[::2] - 1, mode="clip"), codes.take(quotes[1::2] + 1, mode="clip")
        return bool(self._may_touch_quote[before].all() and self._may_touch_quote[after].all())

    def _requoted(self, text: bytes, end: int, line: int, is_last: bool) -> tuple[bytes, bytes]:
        """A cell at a time. A quote that does not start its cell, as in `5" nail`, is only text."""
        pieces, done = list[bytes](), 0
        row_start, pieces_before_row, done_before_row = 0, 0, 0
        for cell in self._cell.finditer(text, 0, end):
            if (start := max(text.rfind(b"\n", done, cell.start()), text.rfind(b"\r", done, cell.start())) + 1) > 0:
                row_start, pieces_before_row, done_before_row = start, len(pieces), done
            if cell.lastgroup == "late":
                if is_last or cell["late"]:  # Else two stray quotes would join the rows between them into one cell.
                    raise _never_closed(text, cell.start("open"), line)
                return b"".join([*pieces[:pieces_before_row], text[done_before_row:row_start]]), text[row_start:]
            pieces += [text[done : cell.start()], _standard(cell)]
            done = cell.end()
        return b"".join([*pieces, text[done:end]]), text[end:]


def _standard(cell: re.Match[bytes]) -> bytes:
    assert cell.lastgroup
    value = cell[cell.lastgroup]
    if cell.lastgroup == "standard":
        return value
    if cell.lastgroup == "escaped":
        value = re.sub(rb'\\(["\\])', rb"\1", value)
    return b'"%b"' % value.replace(b'"', b'""')


def _end_of_lines(text: bytes, end: int) -> int:
    """A last carriage return is passed over, as it may be the first half of a line ending."""
    return max(text.rfind(b"\n", 0, end), text.rfind(b"\r", 0, end - 1)) + 1


def _never_closed(text: bytes, position: int, first_line: int) -> InvalidInput:
    line = first_line + count_lines(text[:position])
    return InvalidInput(Problem(f"Line {line} opens a quote that is never closed. {_ADVICE}", "quoting"))
