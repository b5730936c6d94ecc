"""Parses dates and times as people write them. Each distinct cell is split once, and never in a Python loop."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.arrays import Flags, Longs
from gpu_core.tables.columns.words import cast_or_none
from gpu_core.tables.spellings import DateOrder

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {text: number for number, name in enumerate(_NAMES.split(), 1) for text in (name, name[:3])} | {"sept": 9}
# Hours from UTC. CST, IST and BST each name several zones, so they are not read.
_ZONES = {"": 0, "z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3}
_ZONES |= {
    "jst": 9,
    "aest": 10,
    "aedt": 11,
    "est": -5,
    "edt": -4,
    "cdt": -5,
    "mst": -7,
    "mdt": -6,
    "pst": -8,
    "pdt": -7,
}
_MONTH = "|".join(_MONTHS)
# For lower-case text. Python's `re` takes it too.
DAY_PATTERN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?P<first>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?(?P<gap>[-/.]|[.,]? +)"
    rf"(?P<second>\d\d?|{_MONTH})(?:st|nd|rd|th)?(?:[-/.]|[.,]? +)(?P<third>\d{{4}}|\d\d?)"
)
_PATTERN = DAY_PATTERN + (
    r"(?:(?:t|,? +|,? at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"(?:[ \x{202f}]?(?P<half>[ap])\.?m\.?)?"
    rf" ?(?P<zone>{'|'.join(filter(None, _ZONES))})?"
    r"(?:(?P<sign>[-+])(?P<zone_hours>\d\d?)(?::?(?P<zone_minutes>\d\d))?(?:\[[\w/+-]+\]| [a-z]{3,5}| \(.*\))?)?)?$"
)
_YEAR, _MONTH_NUMBER = r"((?:1[89]|2[01])\d\d)", "0[1-9]|1[0-2]"
# A month stands for its first day. Each pattern has the text of that day.
_MONTH_PATTERNS = {
    rf"^{_YEAR}[-/m ]({_MONTH_NUMBER}|{_MONTH})$": r"\1-\2-01",
    rf"^({_MONTH_NUMBER})[-.]{_YEAR}$": r"\2-\1-01",
    rf"^([1-9]|{_MONTH_NUMBER})/{_YEAR}$": r"\2-\1-01",
    rf"^({_MONTH})[-.,]? ?{_YEAR}$": r"\2-\1-01",
    rf"^({_MONTH})-(\d\d)$": r"\1-01-\2",  # as Excel shows it
}
LIKE_MONTH = re.compile("|".join(_MONTH_PATTERNS))
_POSIX_FIRST_YEAR, _EXCEL_FIRST_YEAR = 1969, 1930
_LATEST_YEAR = 2036  # Two-digit years that run on beyond this one are a century older, as those of births are.
_WIDE_GAP = 10  # years
_MICROSECONDS = 10**6


def are_months(texts: Sequence[str]) -> bool:
    """Whether lower-case texts are all months. `2010-11` and `2011-12` are seasons, and one `10.2015` is a number."""
    if not all(map(LIKE_MONTH.match, texts)):
        return False
    if len(set(texts)) == 1:
        return "." not in texts[0]
    return not all(text[:4].isdecimal() and text[4:] == f"-{(int(text[:4]) + 1) % 100:02}" for text in texts)


def first_year_for(earliest: int, latest: int) -> int:
    """The first of a hundred years that span `earliest` to `latest`, with room for older and newer ones."""
    return max(min(max(earliest - 30, _EXCEL_FIRST_YEAR), _POSIX_FIRST_YEAR, earliest), latest - 99)


class Century:
    """Chooses the hundred years that a column's two-digit years stand for, from those seen unless it is given."""

    def __init__(self, first_year: int | None = None) -> None:
        self._given = first_year
        self._seen: defaultdict[str, set[int]] = defaultdict(set)  # by the order that they were read in

    def years(self, two_digits: Longs, order: str) -> Longs:
        """Note these two-digit years, and return them as provisional full years."""
        self._seen[order].update(np.unique(two_digits).tolist())
        return _in_century(two_digits, self._given or _POSIX_FIRST_YEAR)

    def chosen(self, order: str) -> int | None:
        """The first of the hundred years. None if none was given and no year had two digits."""
        if self._given or not self._seen[order]:
            return self._given
        years = np.sort(_in_century(np.array(list(self._seen[order])), _EXCEL_FIRST_YEAR))
        gaps = np.diff(years, prepend=years[-1] - 100)
        if gaps[0] < max(min(_WIDE_GAP, gaps.max()), gaps.max() / 3):
            # The years run on through 29 and 30, so they begin after a gap.
            years = np.sort(_in_century(years, int(years[gaps.argmax()])))
            years -= 100 * (years[-1] > _LATEST_YEAR)
        return first_year_for(int(years[0]), int(years[-1]))

    def is_ambiguous(self, order: str) -> bool:
        """Whether years of the twenties were found to be a century old."""
        return not self._given and (self.chosen(order) or _EXCEL_FIRST_YEAR) < _EXCEL_FIRST_YEAR

    def provisional_is_final(self, order: str) -> bool:
        """Whether the years that `years` returned are right under the century that was chosen in the end."""
        if not self._seen[order]:
            return True
        seen = np.array(list(self._seen[order]), np.int64)
        first, final = self._given or _POSIX_FIRST_YEAR, self.chosen(order) or _POSIX_FIRST_YEAR
        return np.array_equal(_in_century(seen, first), _in_century(seen, final))


def _in_century(years: Longs, first_year: int) -> Longs:
    return (years - first_year) % 100 + first_year


def read_iso_dates(cells: pa.Array) -> pa.Array | None:
    """The fast path: parse ISO 8601. None unless every cell has the same form of it."""
    for kind in (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        if (times := cast_or_none(cells, kind)) is not None:
            return times
    return None


class DateCells:
    """Cells split into their fields, ready to be read in any order of day, month and year."""

    def __init__(self, cells: pa.Array) -> None:
        encoded = cells.dictionary_encode()
        texts = pc.replace_substring_regex(pc.ascii_lower(encoded.dictionary), r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
        if pc.match_substring_regex(texts, LIKE_MONTH.pattern).true_count:
            for pattern, day in _MONTH_PATTERNS.items():
                texts = pc.replace_substring_regex(texts, pattern, day)
        self._places = encoded.indices
        self._fields = pc.extract_regex(texts, _PATTERN)
        self._day_fields = [self._day_field(name) for name in ("first", "second", "third")]
        self._time, self._time_is_valid = self._time_of_day()

    def read(self, order: DateOrder, century: Century) -> pa.Array:
        """Dates, or timestamps if a cell has a time. A cell that is no date gives null.

        A year of four digits that comes first, or a month's name, settles its own cell in any `order`.
        """
        (first, first_width), (second, second_width), (third, third_width) = self._day_fields
        named = (first_width == 0) | (second_width == 0)
        year_first = (first_width == 4) | ((order == "YMD") & (first_width > 0) & (third_width < 4))
        month_first = ~year_first & ((first_width == 0) | ((order == "MDY") & ~named))
        year, year_width = np.where(year_first, first, third), np.where(year_first, first_width, third_width)
        month = np.where(month_first, first, second)
        day = np.where(year_first, third, np.where(month_first, second, first))
        year[year_width == 2] = century.years(year[year_width == 2], order)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1)
        valid = self._time_is_valid & (year_width >= 2) & (month >= 1) & (month <= 12)
        valid &= (days.astype("datetime64[M]") == months) & (first_width + second_width > 0)
        if order == "YMD":
            valid &= year_first | named
        # `1.2.10` is a version.
        valid &= ~(self._is("gap", ".") & (year_width == 2) & ((first_width == 1) | (second_width == 1)))
        if self._is("hour", "").all():
            return pa.array(days.astype(np.int32), pa.date32(), mask=~valid).take(self._places)
        zone = None if (self._is("zone", "") & self._is("sign", "")).all() else "UTC"
        ticks = days.astype(np.int64) * 86_400 * _MICROSECONDS + self._time
        return pa.array(ticks, pa.timestamp("us", zone), mask=~valid).take(self._places)

    def _day_field(self, name: str) -> tuple[Longs, Longs]:
        """The values of one of a date's three fields, and their numbers of digits: 0 for a month's name."""
        texts = self._text(name)
        digits = pc.if_else(pc.ascii_is_decimal(texts), texts, "")
        return _integers(digits) + _look_up(texts, _MONTHS), pc.binary_length(digits).to_numpy()

    def _time_of_day(self) -> tuple[Longs, Flags]:
        """Microseconds from the day's start in UTC, and whether a clock can show that time."""
        names = ("hour", "minute", "seconds", "zone_hours", "zone_minutes")
        hour, minute, seconds, zone_hours, zone_minutes = (_integers(self._text(name)) for name in names)
        all_day = self._is("half", "")
        valid = np.where(all_day, hour < 24, hour <= 12) & (minute < 60) & (seconds <= 60)
        valid &= (zone_hours < 24) & (zone_minutes < 60)
        hour = np.where(all_day, hour, hour % 12 + 12 * self._is("half", "p"))
        offset = (zone_hours * 60 + zone_minutes) * np.where(self._is("sign", "-"), -1, 1)
        offset += 60 * _look_up(self._text("zone"), _ZONES)
        fraction = _integers(pc.utf8_slice_codeunits(pc.ascii_rpad(self._text("fraction"), 6, "0"), 0, 6))
        return ((hour * 60 + minute - offset) * 60 + seconds) * _MICROSECONDS + fraction, valid

    def _text(self, name: str) -> pa.Array:
        return pc.struct_field(self._fields, name).fill_null("")

    def _is(self, name: str, text: str) -> Flags:
        return np.asarray(pc.equal(self._text(name), text))


def _integers(digits: pa.Array) -> Longs:
    return np.asarray(pc.ascii_lpad(digits, 1, "0").cast(pa.int64()))


def _look_up(texts: pa.Array, table: dict[str, int]) -> Longs:
    return np.asarray(pa.array(list(table.values())).take(pc.index_in(texts, pa.array(list(table)))).fill_null(0))
