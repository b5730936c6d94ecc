"""The quick reader of plain rows gives what the general reader does, or leaves the rows to it."""

import math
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
ODD = ["RED", " red", "dark  blue", "A B", "cafe\u0301", "no break", "20.0", "1.000", "1,5", "n/a", " ", "\t", "7\0"]
ODD += ["\ud800", "2024-02-30", "2024-01-01T24:00", "2024-01-01T10:00:60", "03/04/2024", "2024-01-01T10:00+24:00"]
ODD += [2**53 + 1, 10**15, 10**30, 1e15, 4.5, -0.0, "-0", "٣", [1], {}, Decimal("1.0"), np.float32(0.1), np.int64(20)]
ODD += [b"red", timedelta(1), datetime(2024, 1, 2, tzinfo=timezone(timedelta(hours=2))), "", "?", "0x10", " yes"]
USUAL = {"x": NUMBERS, "start": [0, 0.5, -2, True], "when": TIMES, "unread": [*UNSEEN, "Zoë"]}
USUAL |= {name: levels + UNSEEN for name, levels in LEVELS.items()}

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


def random_rows(random: Random) -> list[dict]:
    # A column has few values, so that both pure and mixed ones come up, and many rows drift.
    pools = {name: random.sample(cells, random.choice([1, 1, 2, 3])) for name, cells in USUAL.items()}
    count = random.choice([1, 1, 2, 3, 30])
    rows = [{name: random.choice(pool) for name, pool in pools.items()} for _ in range(count)]
    row, name = random.choice(rows), random.choice(list(USUAL))
    match random.randrange(10):
        case 0 | 1 | 2:
            row[name] = random.choice(ODD)
        case 3:
            row[random.choice([name.upper(), "other", 0])] = row.pop(name) if random.random() < 0.5 else "more"
    return rows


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
    random, compared = Random(0), 0
    while compared < 60:
        rows = random_rows(random)
        if inputs := model.reader.plain.read(rows):
            with model.reader.open(rows) as table:
                [(_, general)] = model.reader.batches(table, len(rows), [])
            assert cells(inputs) == cells(general), rows
            assert outcome(model, rows) == outcome(model, tuple(rows)), rows  # A tuple takes the general reader.
            compared += 1


def test_ordinary_rows_are_plain_even_with_unseen_categories() -> None:
    row = {"x": 1.5, "start": 0, "when": "2024-05-06", "word": "pink", "code": 99, "day": None, "unread": "Zoë"}
    assert trained(True).reader.plain.read([row]) is not None


def test_a_dict_of_single_values_is_one_row() -> None:
    model, row = trained(False), {"x": 1.5, "start": 0, "word": "RED", "code": 20, "day": None, "unread": "same"}
    assert model.predict(row).tolist() == model.predict([row | {"word": "red"}]).tolist()
    with pytest.raises(InvalidInput, match="Row 1 has no 'x'"):
        model.predict({name: cell for name, cell in row.items() if name != "x"})
