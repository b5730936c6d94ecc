"""Categorical columns: their levels (the distinct categories), their codes, and matching new spellings to levels.

Categories are told apart by their canonical text, so a level does not depend on the column's Arrow type. 2, 2.0, " 2"
and "2.0" are the level "2", while "007" stays "007". Null, NaN and the empty string are the missing level, whose text
is empty; the word "nan" is a level like any other.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.arrays import Bytes, Longs
from gpu_core.jit import kernel, row_function
from gpu_core.suggestions import nearest
from gpu_core.tables.columns.words import split_missing_words
from gpu_core.tables.matching import as_values, caseless, spaced

_SAMPLED_LEVELS = 64  # Enough to show, for nearly any column of words, that it holds no numbers.
_COMPARED_LEVELS = 1000  # Comparing two spellings takes tens of microseconds.
WHOLE_NUMBER = re.compile(r"^(0|-?[1-9][0-9]*)\.0+$")  # Its canonical text is the group.
_SHORT_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,8}")  # `as_values` gives it back unchanged, in any spelling.


@dataclass(frozen=True)
class CategoryColumn:
    """A dictionary-encoded column, in which row r has the canonical text `texts[positions[r]]`.

    Every text occurs, and some may be listed twice.
    """

    texts: pa.LargeStringArray
    positions: NDArray[np.int32]

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "CategoryColumn":
        encoded = column.dictionary_encode(null_encoding="encode")
        encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
        return cls(_canonical_texts(encoded.dictionary), encoded.indices.to_numpy())

    def __getitem__(self, rows: slice) -> "CategoryColumn":
        used, positions = np.unique(self.positions[rows], return_inverse=True)
        return CategoryColumn(self.texts.take(used), positions.astype(np.int32))


Categories = CategoryColumn | list[str]  # A list has each row's canonical text.


@dataclass(frozen=True)
class Levels:
    """A feature's distinct canonical texts, sorted by their UTF-8 bytes. A level's code is its position."""

    texts: pa.LargeStringArray

    @classmethod
    def of(cls, column: CategoryColumn) -> "Levels":
        return cls(column.texts.unique().sort())

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def buffers(self) -> tuple[Longs, Bytes]:
        """The texts as `(offsets, data)`, where level k is `data[offsets[k] : offsets[k + 1]]`."""
        return _buffers(self.texts)

    @cached_property
    def codes(self) -> dict[str, int]:
        """Each level's code, by its text."""
        return {text: code for code, text in enumerate(self.texts.to_pylist())}

    def encode(self, column: Categories) -> NDArray[np.uint32]:
        """Each row's code, which for a text that is not a level is the number of levels."""
        if isinstance(column, list):
            codes, unseen = self.codes, len(self.texts)
            return np.array([codes.get(text, unseen) for text in column], np.uint32)
        return _find_texts(*self.buffers, *_buffers(column.texts)).take(column.positions)


class LevelMatcher:
    """Matches an unseen category to the one known level that differs from it only in spacing, case or notation.

    Its indexes are built when a category is first unseen, so rows that need none pay for none.
    """

    def __init__(self, known: Sequence[Levels], spelling: str | None) -> None:
        """`spelling` is the decimal mark or date order that the column was written with."""
        self._known, self._spelling = known, spelling
        self.level_count = sum(map(len, known))

    def matched(self, column: CategoryColumn, spelling: str | None) -> CategoryColumn:
        """The column with each unseen text replaced by its level, if it has one. `spelling` is the column's own."""

        def find(texts: pa.Array) -> list[pa.Array]:
            found = [self._by_spacing.find(spaced(texts)), self._by_caseless.find(caseless(texts))]
            if self._by_value:
                blank = pc.if_else(split_missing_words(texts)[0].is_null(), pa.scalar("", texts.type), None)
                found += [self._by_value.find(as_values(texts, spelling or self._spelling)), blank]
            return found

        return self._replaced(column, find)

    def by_value(self, column: CategoryColumn, spelling: str) -> CategoryColumn:
        """Like `matched`, but only where a text and a level spell the same number, date or boolean."""
        return self._replaced(
            column, lambda texts: [self._by_value.find(as_values(texts, spelling))] if self._by_value else []
        )

    def _replaced(self, column: CategoryColumn, find: Callable[[pa.Array], list[pa.Array]]) -> CategoryColumn:
        if not (unseen := self.unseen(column.texts)).any():
            return column
        others = column.texts.filter(unseen)
        texts = pc.replace_with_mask(column.texts, unseen, pc.coalesce(*find(others), others))
        return CategoryColumn(texts, column.positions)

    def unseen(self, texts: pa.LargeStringArray) -> NDArray[np.bool_]:
        """Which texts are neither a level nor missing."""
        distinct = CategoryColumn(texts, np.arange(len(texts), dtype=np.int32))
        unseen = np.diff(Levels(texts).buffers[0]) > 0
        for levels in self._known:
            unseen &= levels.encode(distinct) == len(levels)
        return unseen

    def nearest(self, text: str) -> str | None:
        """The level that is spelled most like a text, if any is near. Of very many, only those that sort beside it."""
        levels = self._levels.sort() if len(self._known) > 1 else self._levels
        place = bisect_left(levels, text, key=pa.LargeStringScalar.as_py)
        start = max(0, min(place - _COMPARED_LEVELS // 2, len(levels) - _COMPARED_LEVELS))
        return nearest(text, levels.slice(start, _COMPARED_LEVELS).to_pylist())

    @cached_property
    def known_texts(self) -> Collection[str]:
        """The levels' texts, for quick look-ups of one at a time."""
        return self._known[0].codes if len(self._known) == 1 else {text for each in self._known for text in each.codes}

    @cached_property
    def loose_test(self) -> Callable[[str], bool]:
        """A quick test of one unseen, printable text. If it is false, `matched` would leave the text as it is."""
        names = set(caseless(self._levels).to_pylist())
        values = set(self._by_value.keys.texts.to_pylist()) if self._by_value else None

        def may_match(text: str) -> bool:
            if not text.isascii() or " ".join(text.lower().split()) in names:
                return True
            return values is not None and (text in values or not _SHORT_INTEGER.fullmatch(text))

        return may_match

    @cached_property
    def _levels(self) -> pa.LargeStringArray:
        texts = pa.concat_arrays([levels.texts for levels in self._known]).unique()
        return texts.filter(pc.not_equal(texts, ""))

    @cached_property
    def _by_spacing(self) -> "_LevelIndex":
        return _LevelIndex(self._levels, spaced(self._levels))

    @cached_property
    def _by_caseless(self) -> "_LevelIndex":
        return _LevelIndex(self._levels, caseless(self._levels))

    @cached_property
    def _by_value(self) -> "_LevelIndex | None":
        """The levels by the number, date or boolean that they spell, or None unless most spell one."""
        key = partial(as_values, spelling=self._spelling if self._spelling not in (None, ",") else ".")
        first = self._levels[:_SAMPLED_LEVELS]
        if 2 * key(first).null_count >= len(first):
            return None
        keys = key(self._levels)
        return _LevelIndex(self._levels.filter(keys.is_valid()), keys.drop_null())


class _LevelIndex:
    """Finds levels by a looser form of their text, the key. Levels that share a key are left out."""

    def __init__(self, levels: pa.LargeStringArray, keys: pa.Array) -> None:
        counts = pc.value_counts(keys)
        unique = counts.field("values").filter(pc.equal(counts.field("counts"), 1)).sort()
        self.keys, self._levels = Levels(unique.cast(pa.large_string())), levels.take(pc.index_in(unique, keys))

    def find(self, keys: pa.Array) -> pa.LargeStringArray:
        """The level of each key, or null if it has none."""
        column = CategoryColumn(keys.fill_null("").cast(pa.large_string()), np.arange(len(keys), dtype=np.int32))
        codes = self.keys.encode(column)
        return self._levels.take(pa.array(codes, mask=codes == len(self.keys)))


def _canonical_texts(values: pa.Array) -> pa.LargeStringArray:
    texts = values.cast(pa.large_string())
    if pa.types.is_floating(values.type):
        # Arrow writes a large whole number with an exponent, which no integer's text has.
        numbers = np.asarray(values.to_numpy(zero_copy_only=False), np.float64)
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=~whole)
        texts = pc.if_else(pa.array(np.isnan(numbers)), None, pc.coalesce(integers.cast(pa.large_string()), texts))
    elif pa.types.is_decimal(values.type):
        texts = pc.replace_substring_regex(texts, r"(\.\d+?)0+$", r"\1")
    if texts.null_count:
        texts = texts.fill_null("")
    texts = pc.utf8_trim_whitespace(texts)
    # Compiling the pattern takes longer than scoring a row, and few columns need it.
    if b".0" in texts.buffers()[2].to_pybytes():
        texts = pc.replace_substring_regex(texts, WHOLE_NUMBER.pattern, r"\1")
    return texts


def _buffers(texts: pa.LargeStringArray) -> tuple[Longs, Bytes]:
    _, offsets, data = texts.buffers()
    # Always read-only, or Numba would compile the search again for each mix of read-only and writable buffers.
    return (
        np.frombuffer(memoryview(offsets).toreadonly(), np.int64, len(texts) + 1, 8 * texts.offset),
        np.frombuffer(memoryview(data).toreadonly(), np.uint8),
    )


@row_function
def _compare(left: Bytes, left_start: int, left_end: int, right: Bytes, right_start: int, right_end: int) -> int:
    """Negative, zero or positive as the left text sorts before, with or after the right."""
    for step in range(min(left_end - left_start, right_end - right_start)):
        if left[left_start + step] != right[right_start + step]:
            return -1 if left[left_start + step] < right[right_start + step] else 1
    return (left_end - left_start) - (right_end - right_start)


@kernel
def _find_texts(level_offsets: Longs, level_data: Bytes, offsets: Longs, data: Bytes) -> NDArray[np.uint32]:
    """Each text's position among the sorted levels, or their number if it is absent.

    Arrow's own look-up would hash all the levels on every call, even to score one row.
    """
    level_count = len(level_offsets) - 1
    codes = np.empty(len(offsets) - 1, np.uint32)
    for text in range(len(codes)):
        codes[text] = level_count
        low, high = 0, level_count
        while low < high:
            level = (low + high) // 2
            start, end = level_offsets[level], level_offsets[level + 1]
            order = _compare(level_data, start, end, data, offsets[text], offsets[text + 1])
            if order == 0:
                codes[text] = level
                break
            low, high = (level + 1, high) if order < 0 else (low, level)
    return codes
