"""Unicode normalization, so that text which looks the same compares equal.

macOS saves é as e and a combining mark, and web pages hold no-break spaces.
"""

import re
import unicodedata
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_OTHER_SPACES = "[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
_INVISIBLE = "[\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}]"
# In UTF-8: a no-break space, or a character from U+0300 up. All text below that is composed already.
_MAY_CHANGE = re.compile(rb"\xc2\xa0|[\xcc-\xff]")


def composed(text: str) -> str:
    """The text in normal form C, with each accent joined to its letter."""
    return unicodedata.normalize("NFC", text)


def with_composed_names(value: Any) -> Any:
    """Apply `composed` to every string in nested options, so that the columns which they name are found."""
    if isinstance(value, dict):
        return {with_composed_names(name): with_composed_names(part) for name, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(with_composed_names, value))
    return composed(value) if type(value) is str else value


def composed_cells(cells: pa.Array) -> pa.Array:
    """The cells in normal form C, with plain spaces and no zero-width ones. Other types are left as they are."""
    if not pa.types.is_string(cells.type) or (text := text_of(cells)).isascii() or not _MAY_CHANGE.search(text):
        return cells
    encoded = cells.dictionary_encode()
    texts = pc.replace_substring_regex(pc.utf8_normalize(encoded.dictionary, "NFC"), _OTHER_SPACES, " ")
    return pc.replace_substring_regex(texts, _INVISIBLE, "").take(encoded.indices)


def text_of(cells: pa.Array) -> bytes:
    """The UTF-8 of all the cells, end to end. Searching it costs far less than a call to Arrow does."""
    cells = cells.drop_null() if cells.null_count else cells  # A null may have bytes of its own.
    _, offsets, data = cells.buffers()
    if not len(cells) or data is None:
        return b""
    bounds = memoryview(offsets)[: 4 * (cells.offset + len(cells) + 1)].cast("i")
    return bytes(data[bounds[cells.offset] : bounds[-1]])
