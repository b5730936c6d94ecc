"""Telling free text from categories: its values have several words, and they seldom repeat."""

import pyarrow as pa
import pyarrow.compute as pc

_VALUES_READ = 10_000
_FEWEST_SENTENCES = 10
# Four words with spaces between, which an id or an address on the web lacks, or a run in a script that has no spaces.
_SENTENCE = r"(\pL\S*\s\PL*){3}\pL|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\x{30FC}]{8}"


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
            values = cells.drop_null()[:room]
            values = values.filter(pc.not_equal(values, ""))
            self._values += len(values)
            distinct = pc.unique(values)
            self._sentences.update(
                map(hash, distinct.filter(pc.match_substring_regex(distinct, _SENTENCE)).to_pylist())
            )
