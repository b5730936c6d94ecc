"""The quick reader of plain rows gives what the general reader does, or leaves the rows to it."""

import math
import pickle
import warnings
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from functools import cache
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import Model, train
from gpu_core.errors import InvalidInput
from gpu_core.model.scorer import Inputs
from gpu_core.tables.spellings import Spellings

LEVELS = {
    "word": ["red", "Green", "dark blue", "a  b", "NA", "café", "no\xa0break", "?", "true", "", "-999"],
    "code": ["1", "20", "-3", "007", "4.5", "1,000", "1e3", "+8", "123456789", "-999", ""],
    "day": ["2024-01-31", "01/02/2024", "2023-12-01", "20220101"],
}
NUMBERS = [0, 1, -999, 16, 3, 2**31, 10**15 - 1, 0.1, -0.0, -999.0, 2.0, 1e-320, 1.5e300, 123456.789, math.inf]
NUMBERS += [-math.inf, math.nan, None, True, False, np.float64(0.3), "yes", "No", "t", "OFF"]
TIMES = ["2024-02-29", "1969-12-31T23:59:59.5", "2024-03-01 08:30", "2024-03-01T08:30:15Z", "0001-01-01", None]
TIMES += ["2024-03-01T08:30+05:30", "9999-12-31T23:59:59.999999", "2001-02-03 04:05:06.07-11:00", date(2020, 5, 17)]
TIMES += [datetime(1950, 1, 2, 3, 4, 5, 6), datetime(2024, 1, 2, 3, tzinfo=UTC)]
UNSEEN = ["pink", "x y", 5, 8, 20, 1000, 7, -3.0, 999999999, 20240131, 20220101, True, False, None, math.nan, "21"]
UNSEEN += ["red ", " pink", "1.00", "-999.0", "6.0", " "]
ODD = [
    "RED",
    "red\xa0",
    "1.0\n",
    "-0.0",
    "007.0",
    "dark  blue",
    "A B",
    "cafe\u0301",
    "no break",
    "1.000",
    "1,5",
    "n/a",
    "\t",
    "7\0",
]
ODD += ["\ud800", "2024-02-30", "2024-01-01T24:00", "2024-01-01T10:00:60", "03/04/2024", "2024-01-01T10:00+24:00"]
ODD += [2**53 + 1, 10**15, 10**30, 1e15, 4.5, -0.0, "-0", "٣", [1], {}, Decimal("1.0"), np.float32(0.1), np.int64(20)]
ODD += [b"red", timedelta(1), datetime(2024, 1, 2, tzinfo=timezone(timedelta(hours=2))), "", "?", "0x10", " yes"]
USUAL = {"x": NUMBERS, "start": [0, 0.5, -2, True], "when": TIMES, "unread": [*UNSEEN, "Zoë"]}
USUAL |= {name: levels + UNSEEN for name, levels in LEVELS.items()}
ROW = {"x": 1.5, "start": 0, "when": None, "word": "red", "code": 20, "day": None, "unread": None}

SPELLINGS = {
    "none": Spellings(),
    "comma": Spellings(decimal_marks={"x": ",", "code": ","}, date_orders={"when": "MDY", "day": "DMY"}),
    "markers": Spellings(missing_values=["-999", "?", "0x10", "pink", "1"], markers_match_by_value=True),
    "old markers": Spellings(missing_values=["-999", "?"]),
}


@cache
def trained(with_dates: bool) -> Model:
    random = np.random.default_rng(0)
    codes = {name: random.integers(len(levels), size=400) for name, levels in LEVELS.items()}
    columns = {name: np.array(LEVELS[name])[each] for name, each in codes.items()}
    columns |= {"x": random.normal(size=400), "start": random.normal(size=400), "unread": np.full(400, "same")}
    if with_dates:
        columns["when"] = np.datetime64("2024-01-01", "s") + random.integers(10**8, size=400)
    table = pa.table(columns | {"y": sum(each % 3 for each in codes.values()) + columns["x"]})
    types = dict.fromkeys([*LEVELS, "unread"], "categorical")
    return train(table, "y", {"iterations": 20, "depth": 4}, baseline="start", column_types=types).model


def random_rows(random: Random, plain: dict[str, list], case: int) -> list[dict]:
    """Each cell has its turn. A column has few others, so that it may be pure or mixed, and its rows may drift."""
    pools = {name: [own[case % len(own)], *random.sample(own, random.choice([0, 1, 2]))] for name, own in plain.items()}
    others = [{name: random.choice(pool) for name, pool in pools.items()} for _ in range(random.choice([0, 1, 30]))]
    return [{name: pool[0] for name, pool in pools.items()}, *others]


def outcome(model: Model, rows: object) -> tuple[bytes, list[str]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return model.predict_raw(rows).tobytes(), [str(each.message) for each in caught]


def cells(inputs: Inputs) -> dict[str, list]:
    """What trees could tell apart, whether or not this model's do."""
    found = {name: [repr(x + 0.0) for x in numbers.tolist()] for name, numbers in inputs.numbers.items()}
    for name, column in inputs.categories.items():
        found[name] = column if isinstance(column, list) else column.texts.take(column.positions).to_pylist()
    return found


@pytest.mark.parametrize("spellings", SPELLINGS)
def test_plain_rows_read_exactly_as_the_general_reader_reads_them(spellings: str) -> None:
    model = replace(trained("markers" not in spellings), spellings=SPELLINGS[spellings])
    assert set(model.reader.matchers) == set(LEVELS)
    read, random = model.reader.plain.read, Random(0)
    plain = {name: [cell for cell in own + ODD if read([ROW | {name: cell}])] for name, own in USUAL.items()}
    for case in range(max(map(len, plain.values()))):
        rows = random_rows(random, plain, case)
        with model.reader.open(rows) as table:
            [(_, general)] = model.reader.batches(table, len(rows), [])
        assert cells(read(rows)) == cells(general), rows
        assert outcome(model, rows) == outcome(model, tuple(rows)), rows  # A tuple takes the general reader.


def test_ordinary_rows_are_plain_even_with_unseen_categories() -> None:
    assert trained(True).reader.plain.read([ROW | {"when": "2024-05-06", "word": "pink ", "code": "99.0"}])


def test_other_rows_get_the_general_readers_matching_and_errors() -> None:
    model, without_x = trained(False), {name: cell for name, cell in ROW.items() if name != "x"}
    assert model.predict([without_x | {"X ": "1.5", "word": "RED"}]).tolist() == model.predict([ROW]).tolist()
    with pytest.raises(InvalidInput, match="Row 2 has no 'x'"):
        model.predict([ROW, without_x])
    with pytest.raises(InvalidInput, match="needs a finite number in row 1"):
        model.predict([ROW | {"start": None}])


def test_read_options_apply_to_plain_rows() -> None:
    marked = trained(False).predict([ROW], read_options={"missing_values": ["1.5"]})
    assert (
        marked.tolist()
        == trained(False).predict([ROW | {"x": None}]).tolist()
        != trained(False).predict([ROW]).tolist()
    )


def test_a_dict_of_single_values_is_one_row() -> None:
    assert trained(False).predict(ROW).tolist() == trained(False).predict([ROW]).tolist()


def test_a_model_that_has_read_plain_rows_can_still_be_pickled():
    table = pa.table({"word": ["a", "b", "c"] * 20, "unused": ["x"] * 59 + ["y"], "y": [1.0, 2.0, 4.0] * 20})
    model, row = train(table, "y", {"iterations": 3, "depth": 1}).model, {"word": "b", "unused": "x"}
    expected = model.predict(row)
    assert pickle.loads(pickle.dumps(model)).predict(row) == expected
