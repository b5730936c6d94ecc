"""Telling free text from categories: its values have several words, and they seldom repeat."""

import re

import pyarrow as pa

from gpu_core.tables.accents import text_of

_VALUES_READ = 10_000
_FEWEST_SENTENCES = 10
# Four words with spaces between, which an id or an address on the web lacks, or a run in a script that has no spaces.
_SENTENCE = re.compile(r"([^\W\d_]\S*+\s[\W\d_]*+){3}[^\W\d_]|[\u0e00-\u0e7f\u3005\u3041-\u30ff\u3400-\u9fff]{8}")
_ASCII_SIGNS = bytes(range(33, 128))  # Text of these alone has no sentence.
_LONGEST_LOOK = 1000  # characters


class SentenceWatch:
    """Whether a column's first values are sentences, however they are divided into batches."""

    def __init__(self) -> None:
        self._values = 0
        self._sentences: set[int] = set()

    @property
    def holds(self) -> bool:
        return len(self._sentences) >= max(_FEWEST_SENTENCES, self._values / 3)

    @property
    def reason(self) -> str:
        values = f"{'first ' * (self._values == _VALUES_READ)}{self._values:,} values"
        return f"Its {values} hold {len(self._sentences):,} different sentences, so a job reads their words."

    def add(self, cells: pa.Array) -> None:
        if room := _VALUES_READ - self._values:
            values = (cells.drop_null() if cells.null_count else cells)[:room]
            if text_of(values).translate(None, _ASCII_SIGNS):
                texts = [text for text in values.to_pylist() if text]
                self._values += len(texts)
                self._sentences.update(hash(text) for text in set(texts) if _SENTENCE.search(text, 0, _LONGEST_LOOK))
            else:
                self._values += len(values)
