"""Drift warnings: that the rows being scored are unlike the rows that a model learned from."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.features.categories import Categories
from gpu_core.features.dates import SECONDS_PER_DAY
from gpu_core.features.estimator import estimators_of
from gpu_core.features.profiles import ColumnProfile
from gpu_core.features.terms import Terms
from gpu_core.features.text_estimators import known_words
from gpu_core.model.ensemble import Ensemble
from gpu_core.model.scorer import Inputs
from gpu_core.tables.rows import InputColumn

# A share may always exceed the usual one by this much.
_SLACK = 0.02
# A warning needs a share that rows within the tolerance would reach less than once in 100,000 batches.
_SURPRISE = math.log(100_000)
# Fewer rows than this cannot be that surprising, whatever they hold.
_FEWEST_ROWS = math.ceil(_SURPRISE / -math.log(_SLACK))
_LARGEST = float(np.finfo(np.float64).max)
_YEAR = 366 * SECONDS_PER_DAY


class DriftCheck:
    """Counts missing, unseen and out-of-range values over the batches of one request."""

    def __init__(self, model: Ensemble) -> None:
        self._model = model
        self._row_count = 0
        self._uncounted: list[Inputs] = []
        self._missing: Counter[str] = Counter()
        self._novel: Counter[str] = Counter()

    def add(self, inputs: Inputs) -> None:
        """Take in a batch. Nothing is counted until there are enough rows to warn about."""
        self._row_count += inputs.row_count
        self._uncounted.append(inputs)
        while self._uncounted and self._row_count >= _FEWEST_ROWS:
            self._count(self._uncounted.pop())

    def warnings(self) -> list[str]:
        if self._row_count < _FEWEST_ROWS:
            return []
        return [warning for column in self._columns() for warning in self._column_warnings(column)]

    def _columns(self) -> list[InputColumn]:
        return [column for column in self._model.columns if column.name in self._model.profile]

    def _count(self, inputs: Inputs) -> None:
        for column in self._columns() if inputs.row_count else ():
            name = column.name
            if column.kind == "categorical":
                missing, novel = self._count_categories(name, inputs.categories[name])
            elif isinstance(values := inputs.estimator_inputs.get(name), Terms):
                missing, novel = self._count_texts(name, values)
            else:
                numbers = inputs.numbers[name] if values is None else values.norms()
                missing, novel = _count_numbers(numbers, column, self._model.profile[name])
            self._missing[name] += missing
            self._novel[name] += novel

    def _count_categories(self, name: str, column: Categories) -> tuple[int, int]:
        matcher = self._model.reader.matchers.get(name)
        if isinstance(column, list):
            return column.count(""), sum(text not in matcher.known_texts for text in column if text) if matcher else 0
        counts = np.bincount(column.positions, minlength=len(column.texts))
        blank = pc.binary_length(column.texts).to_numpy() == 0
        return int(counts[blank].sum()), int(counts[matcher.unseen(column.texts)].sum()) if matcher else 0

    def _count_texts(self, name: str, terms: Terms) -> tuple[int, int]:
        """Count missing and novel texts. As in the profile, the last stage that read the column knows the words."""
        estimators = (each for stage in reversed(self._model.stages) for each in estimators_of(stage.space))
        known = known_words(each for each in estimators if each.column.name == name)
        return int((~terms.present).sum()), 0 if known is None else int(terms.mostly_unknown(known).sum())

    def _column_warnings(self, column: InputColumn) -> Iterator[str]:
        name, profile, rows = column.name, self._model.profile[column.name], self._row_count
        missing, novel = self._missing[name], self._novel[name]
        if _is_unusual(missing, rows, profile.missing, profile.rows):
            usual = profile.missing / profile.rows
            yield f"Column {name!r} is missing in {_share(missing, rows)}, against {usual:.0%} in training."
        if _is_unusual(novel, rows, profile.novel, profile.rows):
            if column.kind in ("categorical", "text"):
                usual, what = profile.novel / profile.rows, "mostly words" if column.kind == "text" else "values"
                yield f"Column {name!r} has {what} unseen in training in {_share(novel, rows)}; {usual:.0%} is usual."
            else:
                yield f"Column {name!r} is out of range in {_share(novel, rows)}: {_range_text(column, profile)}."


def unseen_categories(model: Ensemble, inputs: Inputs) -> Iterator[tuple[str, str, str | None]]:
    """The column, the text and the nearest level of each category that the model never saw. It is for a few rows."""
    for name, matcher in model.reader.matchers.items():
        column = inputs.categories[name]
        texts = pa.array(column, pa.large_string()) if isinstance(column, list) else column.texts
        for text in texts.filter(matcher.unseen(texts)).unique().to_pylist():
            yield name, text, matcher.nearest(text)


def _count_numbers(numbers: NDArray[np.float64], column: InputColumn, profile: ColumnProfile) -> tuple[int, int]:
    """How many of the numbers are missing, and how many are out of the training range."""
    missing = int(np.count_nonzero(np.isnan(numbers)))
    if profile.bounds is None:
        return missing, len(numbers) - missing
    low, high = profile.bounds
    if column.kind == "datetime":
        high += max(high - low, _YEAR)  # New rows are later than old ones as a matter of course.
    # A bound at the largest number stands for an infinity.
    below = np.count_nonzero(numbers < low) if low > -_LARGEST else 0
    above = np.count_nonzero(numbers > high) if high < _LARGEST else 0
    return missing, int(below + above)


def _is_unusual(count: int, rows: int, usual_count: int, usual_rows: int) -> bool:
    """Whether a share exceeds the usual one by enough to matter, and by more than chance explains."""
    share, usual = count / rows, usual_count / usual_rows
    variance = usual * (1 - usual)
    uncertainty = 3 * math.sqrt((variance + 1 / usual_rows) / usual_rows)
    tolerated = usual + _SLACK + variance / 2 + uncertainty
    if share <= tolerated:
        return False
    # Chernoff's bound on the chance of so large a share is exp(-rows * divergence).
    divergence = share * math.log(share / tolerated)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - tolerated))
    return rows * divergence > _SURPRISE


def _share(count: int, rows: int) -> str:
    return f"{count / rows:.0%} of the rows ({count} of {rows})"


def _range_text(column: InputColumn, profile: ColumnProfile) -> str:
    if profile.bounds is None:
        return "it had no values in training"
    low, high = (_day(bound) if column.kind == "datetime" else f"{bound:.12g}" for bound in profile.bounds)
    return f"in training {'its norm' if column.kind == 'embedding' else 'it'} ran from {low} to {high}"


def _day(seconds: float) -> str:
    # NumPy's calendar, unlike Python's, goes on past the year 9999.
    return str(np.datetime64(int(np.clip(seconds // SECONDS_PER_DAY, -(2**62), 2**62)), "D"))
