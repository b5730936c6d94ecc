"""A table cut into weeks, as they reach a scheduled dataset: sound, from a changed world, or with spoiled labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TIME_COLUMN = "recorded_at"
FIRST_WEEKS = 4  # The first upload has so many weeks' rows.
SPOILS = ("shuffled", "flipped", "constant", "misjoined")

_START = datetime(2024, 1, 1)


@dataclass(frozen=True)
class Week:
    rows: pa.Table
    following: pa.Table | None = None  # the next week's rows, if the served model is to be scored on them
    spoiled: bool = False
    replaces: bool = False  # whether `rows` are uploaded in place of the dataset, and not appended


class Weeks:
    """The rows in the order given, with a time column added."""

    def __init__(self, table: pa.Table, target: str, week_rows: int, count: int, seed: int) -> None:
        minutes = 7 * 24 * 60 / week_rows
        times = [_START + timedelta(minutes=round(row * minutes)) for row in range(len(table))]
        self._table = table.append_column(TIME_COLUMN, pa.array(times, pa.timestamp("us")))
        self._target, self._week_rows, self._count = target, week_rows, count
        self._random = np.random.default_rng(seed)

    def sound(self, change: Callable[[pa.Table], pa.Table] = lambda rows: rows) -> Iterator[Week]:
        """The first upload, and then weeks to which `change` has happened."""
        yield Week(self._first())
        for number in range(self._count):
            yield Week(change(self._week(number)), change(self._week(number + 1)))

    def shifted(self) -> Iterator[Week]:
        return self.sound(partial(self._changed, lambda labels: labels + 2 * self._labels(self._table).std()))

    def scaled(self) -> Iterator[Week]:
        return self.sound(partial(self._changed, lambda labels: labels * 1.3))

    def rebalanced(self) -> Iterator[Week]:
        """Two in three rows of the commonest class no longer come."""
        commonest = self._commonest()
        return self.sound(lambda rows: rows.filter((self._labels(rows) != commonest) | (np.arange(len(rows)) % 3 == 0)))

    def spoiled(self, has_classes: bool) -> Iterator[Week]:
        """Each of `SPOILS`, then an upload of it all with the oldest week's labels shuffled, then a sound week."""
        spoils: dict[str, Callable[[np.ndarray], np.ndarray]] = {
            "shuffled": self._random.permutation,
            "flipped": self._next_class if has_classes else lambda labels: labels.max() + labels.min() - labels,
            "constant": lambda labels: np.full_like(labels, self._commonest()),
            "misjoined": lambda labels: self._labels(self._table)[-len(labels) :],
        }
        appended = [self._changed(spoils[kind], self._week(number)) for number, kind in enumerate(SPOILS)]
        yield Week(self._first())
        yield from (Week(rows, spoiled=True) for rows in appended)
        oldest = self._changed(self._random.permutation, self._week(-FIRST_WEEKS))
        rewritten = pa.concat_tables([oldest, self._first().slice(len(oldest)), *appended])
        yield Week(rewritten, spoiled=True, replaces=True)
        yield Week(self._week(len(SPOILS)), self._week(len(SPOILS) + 1))

    def _first(self) -> pa.Table:
        return self._table.slice(0, FIRST_WEEKS * self._week_rows)

    def _week(self, number: int) -> pa.Table:
        return self._table.slice((FIRST_WEEKS + number) * self._week_rows, self._week_rows)

    def _labels(self, rows: pa.Table) -> np.ndarray:
        return np.asarray(rows[self._target])

    def _changed(self, change: Callable[[np.ndarray], np.ndarray], rows: pa.Table) -> pa.Table:
        labels = pa.array(change(self._labels(rows)), rows.schema.field(self._target).type)
        return rows.set_column(rows.schema.get_field_index(self._target), self._target, labels)

    def _commonest(self) -> object:
        counts = pc.value_counts(self._table[self._target])
        return counts.field("values")[int(np.argmax(counts.field("counts")))].as_py()

    def _next_class(self, labels: np.ndarray) -> np.ndarray:
        classes = np.unique(self._labels(self._table))
        return classes[(np.searchsorted(classes, labels) + 1) % len(classes)]
