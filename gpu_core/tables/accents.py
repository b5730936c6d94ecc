"""One spelling for each accented letter. macOS often saves é as e and a combining mark, and others as one character."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_FIRST_BYTE_OF_A_MARK = 0xCC  # In UTF-8. Text below U+0300 is composed already.


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def composed_cells(cells: pa.Array) -> pa.Array:
    """Cells that are not text stay as they are."""
    if not pa.types.is_string(cells.type) or not (data := cells.buffers()[2]):
        return cells
    if np.frombuffer(data, np.uint8).max(initial=0) < _FIRST_BYTE_OF_A_MARK:
        return cells
    encoded = cells.dictionary_encode()
    return pc.utf8_normalize(encoded.dictionary, "NFC").take(encoded.indices)
