"""Columns of yes and no. They are stored as text, for a target's labels, and a job reads a feature as booleans."""

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.tables.columns.words import BOOLEAN_WORDS, MISSING_WORDS, split_missing_words

_ALLOWED = MISSING_WORDS.union(BOOLEAN_WORDS)
_WORDS = pa.array(list(BOOLEAN_WORDS))


class YesNoWatch:
    """Whether a column of text holds yes and no alone, as its cells go by."""

    def __init__(self, *, is_settled: bool) -> None:
        self._is_settled, self._fits = is_settled, True
        self._words: set[str] = set()
        self.has_missing_words = False

    @property
    def holds(self) -> bool:
        # With no other answer beside it, `NO` may be Norway.
        return self._fits and (self._is_settled or any(word.lower() in ("yes", "no") for word in self._words - {"NO"}))

    def add(self, texts: pa.Array) -> None:
        # The first cells rule out nearly every column.
        self._fits = self._fits and _ALLOWED.issuperset(text.lower() for text in texts[:8].to_pylist() if text)
        if self._fits:
            distinct = pc.unique(texts).drop_null()
            words = split_missing_words(distinct)[0].drop_null()
            self._fits = not pc.is_in(pc.ascii_lower(words), _WORDS).false_count
            self.has_missing_words |= len(words) < len(distinct)
            self._words.update(words.to_pylist() if self._fits else ())
