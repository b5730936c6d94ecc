"""Reads dicts of plain Python values without Arrow, whose calls would cost one row twenty times what its trees do.

It reads only cells that mean the same in any column and any locale, and knows no errors and no warnings. One cell of
another kind leaves all the rows to the general reader, so the result is always the general reader's.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, date, datetime, time
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from gpu_core.features.categories import WHOLE_NUMBER, LevelMatcher
from gpu_core.features.dates import SECONDS_PER_DAY
from gpu_core.features.hashed_categories import HashedLevels
from gpu_core.model.scorer import Inputs
from gpu_core.tables.columns.words import TRUE_FALSE_WORDS, YES_NO_WORDS, marker_value, without_words
from gpu_core.tables.rows import InputColumn
from gpu_core.tables.unicode import composed_cells

_LARGEST_INTEGER = 10**15  # Below it, an integer and the equal float are written alike.
_TRUTHS = {word: float(truth) for word, truth in (TRUE_FALSE_WORDS | YES_NO_WORDS).items()}
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:[0-5]\d)?)?", re.ASCII)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# As Python objects a column's levels take about 400 bytes each, so one with more is left to the general reader.
_MOST_LEVELS = 50_000


class _NotPlain(Exception):
    """A cell needs the general reader."""


class PlainRowReader:
    """Turns a list of dicts into `Inputs`, if all its cells are plain."""

    def __init__(
        self,
        columns: Sequence[InputColumn],
        baseline: Collection[str],
        matchers: Mapping[str, LevelMatcher],
        markers: Sequence[str],
        hashed: Mapping[str, HashedLevels],
    ) -> None:
        """`markers` are the training table's own words for a missing value. No cell that may be one is plain."""
        marked = frozenset(
            value[0].as_py()
            for word in markers
            for kind in (pa.int64(), pa.float64())
            if (value := marker_value(word.strip(), kind)) is not None
        )
        self._numbers: dict[str, Callable[[Any], float]] = {}
        self._categories: dict[str, Callable[[Any], str]] = {}
        for column in columns:
            if column.kind == "numeric":
                self._numbers[column.name] = partial(_unmarked_number, marked) if markers else _number
            elif column.kind == "datetime" and not markers:
                self._numbers[column.name] = _seconds
            elif column.kind == "categorical":
                matcher = matchers.get(column.name)
                if not matcher or matcher.level_count <= _MOST_LEVELS:
                    self._categories[column.name] = _CategoryReader(matcher, markers).read
        self._baseline, self._hashed = baseline, hashed
        self._reads_all = len(self._numbers) + len(self._categories) == len({column.name for column in columns})

    def read(self, rows: object) -> Inputs | None:
        """The rows' inputs, or None if they need the general reader."""
        if not (self._reads_all and type(rows) is list and rows and all(map(_is_plain_dict, rows))):
            return None
        try:
            numbers = np.array([[read(row[name]) for row in rows] for name, read in self._numbers.items()])
            categories = {name: [read(row[name]) for row in rows] for name, read in self._categories.items()}
            hashes = {name: each.encode_cells(_exact(rows, name)) for name, each in self._hashed.items()}
        except (KeyError, _NotPlain):
            return None
        inputs = Inputs(len(rows), dict(zip(self._numbers, numbers, strict=True)), {**categories}, hashes=hashes)
        return inputs if all(np.isfinite(inputs.numbers[name]).all() for name in self._baseline) else None


def _is_plain_dict(row: object) -> bool:
    return type(row) is dict and set(map(type, row)) == {str}


def _exact(rows: list[dict[str, Any]], name: str) -> list[object]:
    """A column's cells, to be hashed. The general reader gives cells of several types one type, and so another text."""
    cells = [row[name] for row in rows]
    if len({type(cell) for cell in cells if cell is not None}) > 1:
        raise _NotPlain
    return cells


def _number(cell: Any) -> float:
    kind = type(cell)
    if kind is float or kind is np.float64 or kind is bool or (kind is int and abs(cell) < _LARGEST_INTEGER):
        return float(cell)
    if cell is None:
        return math.nan
    if kind is str and (truth := _TRUTHS.get(cell.lower())) is not None:
        return truth
    raise _NotPlain


def _unmarked_number(marked: Collection[float], cell: Any) -> float:
    if type(cell) is str or (number := _number(cell)) in marked:
        raise _NotPlain
    return number


def _seconds(cell: Any) -> float:
    if cell is None:
        return math.nan
    if type(cell) is str and _ISO_TIME.fullmatch(cell):
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            raise _NotPlain from None
    elif type(cell) is date:
        moment = datetime.combine(cell, time())
    elif type(cell) is datetime and cell.tzinfo in (None, UTC):
        moment = cell
    else:
        raise _NotPlain
    elapsed = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    return elapsed.days * SECONDS_PER_DAY + elapsed.seconds + elapsed.microseconds / 10**6


class _CategoryReader:
    """Gives a cell's canonical text, if that is a level, or surely matches none."""

    def __init__(self, matcher: LevelMatcher | None, markers: Sequence[str]) -> None:
        """There is no `matcher` for a column that no tree reads."""
        self._has_markers = bool(markers)
        self._may_match = matcher.loose_test if matcher else lambda _: False
        self._levels: Collection[str] = matcher.known_texts if matcher else ()
        if markers:
            texts = pa.array(list(self._levels), pa.string())
            kept = without_words(composed_cells(texts), markers)
            self._levels = {text for text, same in zip(self._levels, kept.to_pylist(), strict=True) if text == same}

    def read(self, cell: Any) -> str:
        text = cell if type(cell) is str else _text(cell)
        if text in self._levels:
            return text
        text = text.strip(" ")
        if whole := WHOLE_NUMBER.fullmatch(text):
            text = whole[1]
        if text and text not in self._levels and (self._has_markers or not text.isprintable() or self._may_match(text)):
            raise _NotPlain
        return text


def _text(cell: Any) -> str:
    kind = type(cell)
    if cell is None or (kind is float and cell != cell):
        return ""
    if kind is bool:
        return "true" if cell else "false"
    if (kind is int or (kind is float and cell and cell.is_integer())) and abs(cell) < _LARGEST_INTEGER:
        return str(int(cell))
    raise _NotPlain
