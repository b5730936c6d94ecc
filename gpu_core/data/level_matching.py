"""Matching an unseen category to the only level that it can stand for: `NEW YORK` to `New York`, or 42 to `42,0`."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.data.categories import CategoryColumn, Levels
from gpu_core.tables.columns.words import split_missing_words
from gpu_core.tables.matching import as_values, caseless, spaced

_FIRST_LEVELS = 64  # They show that nearly any column of words holds no numbers.


class LevelMatcher:
    """Its indexes are built when a category is first unseen, so rows that need none pay for none."""

    def __init__(self, known: Sequence[Levels], spelling: str | None) -> None:
        """`spelling` is the decimal mark or date order that the column was written with."""
        self._known, self._spelling = known, spelling

    def matched(self, column: CategoryColumn, spelling: str | None) -> CategoryColumn:
        """The column with each unseen text replaced by its level, if it has one. `spelling` is the column's own."""

        def find(texts: pa.Array) -> list[pa.Array]:
            found = [self._by_spacing.find(spaced(texts)), self._by_letters.find(caseless(texts))]
            if self._by_value:
                blank = pc.if_else(split_missing_words(texts)[0].is_null(), pa.scalar("", texts.type), None)
                found += [self._by_value.find(as_values(texts, spelling or self._spelling)), blank]
            return found

        return self._replaced(column, find)

    def by_value(self, column: CategoryColumn, spelling: str) -> CategoryColumn:
        """Only where a text and a level spell the same number, date or boolean."""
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

    @cached_property
    def _levels(self) -> pa.LargeStringArray:
        texts = pa.concat_arrays([levels.texts for levels in self._known]).unique()
        return texts.filter(pc.not_equal(texts, ""))

    @cached_property
    def _by_spacing(self) -> "_Index":
        return _Index(self._levels, spaced(self._levels))

    @cached_property
    def _by_letters(self) -> "_Index":
        return _Index(self._levels, caseless(self._levels))

    @cached_property
    def _by_value(self) -> "_Index | None":
        """Only if most levels are numbers, dates or booleans."""
        key = partial(as_values, spelling=self._spelling if self._spelling not in (None, ",") else ".")
        first = self._levels[:_FIRST_LEVELS]
        if 2 * key(first).null_count >= len(first):
            return None
        keys = key(self._levels)
        return _Index(self._levels.filter(keys.is_valid()), keys.drop_null())


class _Index:
    """Levels by a key that no other level has."""

    def __init__(self, levels: pa.LargeStringArray, keys: pa.Array) -> None:
        counts = pc.value_counts(keys)
        unique = counts.field("values").filter(pc.equal(counts.field("counts"), 1)).sort()
        self._keys, self._levels = Levels(unique.cast(pa.large_string())), levels.take(pc.index_in(unique, keys))

    def find(self, keys: pa.Array) -> pa.LargeStringArray:
        """Null for a key that is not there."""
        column = CategoryColumn(keys.fill_null("").cast(pa.large_string()), np.arange(len(keys), dtype=np.int32))
        codes = self._keys.encode(column)
        return self._levels.take(pa.array(codes, mask=codes == len(self._keys)))
