"""Whole columns get their types and values, however the rows fall into batches."""

from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.datasets.hashes import EXACT_LIMIT, DistinctCount, cell_hashes
from boostyard.pipeline.datasets.stored import write_typed
from gpu_core.errors import InvalidInput
from gpu_core.tables import sizes
from gpu_core.tables.conversion import Conversion
from gpu_core.tables.inference import SettledTypes
from gpu_core.tables.read_options import ReadOptions
from gpu_core.tables.spellings import Spellings
from gpu_core.tables.table import OpenTable

FRESH = SettledTypes()


def text_table(columns, batch_rows, **options):
    table = pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
    used = ReadOptions(**{"separator": ";", **options})
    return OpenTable("csv", used, table.schema, frozenset(columns), lambda: iter(table.to_batches(batch_rows)))


@pytest.fixture(params=[1, 1000], ids=["row by row", "at once"])
def upload(request, tmp_path, monkeypatch):
    monkeypatch.setattr(sizes, "_BYTES_PER_GROUP", 1)

    def run(columns, chosen=None, last=FRESH, **options):
        typed = write_typed(text_table(columns, request.param, **options), tmp_path / "typed", chosen or {}, last)
        return pq.read_table(typed.path).to_pydict(), typed

    return run


def utc(*fields):
    return datetime(*fields, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", None], [1, -2, None]),
        (["1", "2.7", "1e3", "-inf"], [1.0, 2.7, 1000.0, -np.inf]),
        (["nUll", "1", "N/A", "nan", "?", "-"], [None, 1, None, None, None, None]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "0.567"], [1.234, 0.567]),
        (["1,234", "12,34,567.5"], [1234.0, 1234567.5]),
        (["1.234,5", "1\u202f000,25", "3"], [1234.5, 1000.25, 3.0]),
        (["1'234.5", "$5", "(2.5)", "7-", "\u22123", "-$1.5"], [1234.5, 5.0, -2.5, -7.0, -3.0, -1.5]),
        (["12,5 %", "7%"], [0.125, 0.07]),
        (["TRUE", "false", "NA", "Wahr"], [True, False, None, True]),
        (["f", "t"], [False, True]),
        (["2024-02-29", None], [date(2024, 2, 29), None]),
        (["03/04/2024", "25/4/2024"], [date(2024, 4, 3), date(2024, 4, 25)]),
        (["03/04/24", "04/25/99"], [date(2024, 3, 4), date(1999, 4, 25)]),
        (["1.2.2024", "13.2.2024"], [date(2024, 2, 1), date(2024, 2, 13)]),
        (["01/01/2024"], [date(2024, 1, 1)]),
        (["2024/3/4", "4 March 2024", "Mar 4th, 2024", "04-MAR-2024", "Mon, 4 Mar 2024"], [date(2024, 3, 4)] * 5),
        (["2024-01-31", "1/31/2024 12:05 AM"], [datetime(2024, 1, 31), datetime(2024, 1, 31, 0, 5)]),
        (
            ["2024-01-31 10:00", "2024-01-31T10:00:00.5+02:00", "2024-01-31 1:00 pm EST", "2024-01-31 10:00:00 UTC"],
            [utc(2024, 1, 31, 10), utc(2024, 1, 31, 8, 0, 0, 500_000), utc(2024, 1, 31, 18), utc(2024, 1, 31, 10)],
        ),
    ],
)
def test_usual_spellings_give_their_values(upload, cells, values):
    columns, typed = upload({"x": cells})
    assert columns["x"] == values
    assert list(map(type, columns["x"])) == list(map(type, values))
    assert typed.reasons["x"].startswith("Its values are all")


@pytest.mark.parametrize(
    "cells",
    [
        ["7", "007"],
        ["1.5", "01"],
        ["1", "9007199254740993"],
        ["1", "123456789012345678901234"],
        ["NA", "DE", None],
        ["NA", "None"],
        ["F", "F"],
        ["F"] * 9 + ["M"],
        ["yes", "no"],
        ["1.2.10", "1.3.11"],
        ["1", "0x1F"],
        ["1", "2", "3"] * 30 + ["3+"] * 11,
    ],
)
def test_codes_stay_as_typed(upload, cells):
    assert upload({"x": cells})[0]["x"] == cells


def test_few_invalid_cells_are_named_with_their_rows_until_an_option_settles_them(upload):
    cells = ["n/k", *map(str, range(20)), "1O"]
    with pytest.raises(InvalidInput, match="missing_values") as error:
        upload({"x": cells})
    assert [(problem.row, problem.value) for problem in error.value.problems] == [(1, "n/k"), (22, "1O")]
    assert upload({"x": cells}, missing_values=["n/k", "1O"])[0]["x"] == [None, *range(20), None]
    assert upload({"x": cells}, {"x": "categorical"})[0]["x"] == cells


@pytest.mark.parametrize(
    ("cell", "other", "option", "spelling", "value"),
    [
        ("03/04/2024", "04/25/2024", "date_order", "MDY", date(2024, 3, 4)),
        ("03/04/2024", "25/04/2024", "date_order", "DMY", date(2024, 4, 3)),
        ("1.234", "2,5", "decimal_mark", ",", 1234),
        ("1,234", "2,5", "decimal_mark", ",", 1.234),
        ("1,234", "2.5", "decimal_mark", ".", 1234),
    ],
)
def test_ambiguity_is_refused_unless_something_settles_it(upload, cell, other, option, spelling, value):
    with pytest.raises(InvalidInput) as error:
        upload({"x": [None, cell]})
    [problem] = error.value.problems
    assert (problem.field, problem.column, problem.row) == (option, "x", 2)
    assert upload({"x": [cell], "y": [other]})[0]["x"] == [value]
    columns, first = upload({"x": [cell]}, **{option: spelling})
    assert columns["x"] == [value]
    assert upload({"x": [cell]}, last=SettledTypes(spellings=first.spellings))[0]["x"] == [value]


def test_word_for_missing_in_a_category_is_kept_with_a_warning(upload):
    table = {"size": ["1", "NA"], "country": ["NA", "DE"]}
    columns, typed = upload(table)
    assert columns == {"size": [1, None], "country": ["NA", "DE"]}
    assert ["'country'" in warning for warning in typed.warnings] == [True]
    columns, typed = upload(table, missing_values=["NA"])
    assert (columns["country"], typed.warnings) == ([None, "DE"], [])
    assert upload(table, last=SettledTypes(spellings=typed.spellings))[0] == columns


def test_chosen_types_read_what_a_guess_would_not(upload):
    table = {"zip": ["007"], "day": ["20240131"], "paid": ["Yes"]}
    columns, _ = upload(table, {"zip": "numeric", "day": "datetime", "paid": "numeric"})
    assert columns == {"zip": [7], "day": [date(2024, 1, 31)], "paid": [True]}


@pytest.mark.parametrize(
    ("cells", "first"), [(["03/04/2024"], date(2024, 4, 3)), (["03/04/2024", "04/25/2024"], date(2024, 3, 4))]
)
def test_rows_to_score_are_read_as_settled_unless_their_file_shows_otherwise(cells, first):
    table = text_table({"day": cells}, 1)
    _, converted = next(Conversion(table, {"day": "datetime"}, Spellings(date_orders={"day": "DMY"})).batches(1))
    assert converted["day"].to_pylist() == [first]


@pytest.mark.parametrize("kind", [pa.int32(), pa.int64(), pa.float64(), pa.string()])
@pytest.mark.parametrize("count", [EXACT_LIMIT, 3 * EXACT_LIMIT])
def test_distinct_count_is_exact_to_its_limit_and_close_above(kind, count):
    values, distinct = pa.array(np.arange(2 * count) % count * 1001).cast(kind), DistinctCount()
    for start in range(0, len(values), 70_000):
        distinct.add(cell_hashes(values[start : start + 70_000]))
    assert distinct.is_estimate == (count > EXACT_LIMIT)
    # Four standard errors.
    assert distinct.count == pytest.approx(count, rel=0.032 if distinct.is_estimate else 0)
