from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.errors import InvalidInput
from gpu_core.features.dates import DATE_PARTS, date_part
from gpu_core.features.quantization import BORDER_SAMPLE_SIZE, quantize_features
from gpu_core.features.raw_values import read_seconds
from gpu_core.features.space import NAN_BORDER
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.tables.rows import InputColumn, Rows
from tests.gpu_core.random_models import quantize, random_table

CATEGORY = (InputColumn("x", "categorical"),)


def one_column(values: object) -> pa.Table:
    return pa.table({"x": values})


def levels(values: object) -> list[str]:
    texts: list[str] = quantize(one_column(values), columns=CATEGORY).space.categorical[0].levels.texts.to_pylist()
    return texts


@pytest.mark.parametrize("border_count", [1, 2, 3, 4, 127, 128, 255])
def test_a_bin_counts_the_borders_below_the_value(border_count: int) -> None:
    values = np.random.default_rng(0).normal(size=3000).astype(np.float32)
    learn = one_column(values)
    (borders,) = quantize(learn, border_count=border_count).borders
    features = quantize(learn, one_column(borders), border_count=border_count)
    assert len(borders) == border_count
    np.testing.assert_array_equal(features.bins[0], np.searchsorted(borders, np.append(values, borders)))


@pytest.mark.parametrize("kind", ["GreedyLogSum", "Median", "Uniform", "MinEntropy", "MaxLogSum"])
@pytest.mark.parametrize(("nan_mode", "order"), [("Min", [0, 0, 1, 2, 3, 4]), ("Max", [4, 4, 0, 1, 2, 3])])
def test_missing_values_lie_beyond_the_infinities(kind: str, nan_mode: str, order: list[int]) -> None:
    table = one_column([None, np.nan, -np.inf, 1.0, 2.0, np.inf])
    features = quantize(table, nan_mode=nan_mode, feature_border_type=kind)
    assert np.unique(features.bins[0], return_inverse=True)[1].tolist() == order
    assert np.isfinite(features.borders[0]).all()


def test_missing_values_cost_one_border() -> None:
    table = one_column([None, *range(20)])
    assert quantize(table, border_count=2).borders[0].tolist() == [-NAN_BORDER, 9.5]
    assert quantize(table, border_count=1, nan_mode="Max").borders[0].tolist() == [NAN_BORDER]


def test_a_missing_value_that_training_never_saw_is_below_every_border() -> None:
    assert np.array(quantize(one_column([1, 2]), one_column([None]), nan_mode="Max").bins).tolist() == [[0, 1, 0]]


@pytest.mark.parametrize("values", [[True, None, False], [7, None, -1], [Decimal("0.2"), None, Decimal("0.1")]])
def test_booleans_integers_and_decimals_may_have_nulls(values: list[object]) -> None:
    assert np.array(quantize(one_column(values)).bins).tolist() == [[2, 0, 1]]


@pytest.mark.parametrize("others", [[], [0]])
def test_consecutive_epoch_seconds_stay_apart(others: list[int]) -> None:
    seconds = [*others, *range(1_700_000_000, 1_700_000_060)]
    assert np.array(quantize(one_column(seconds)).bins).tolist() == [list(range(len(seconds)))]


def test_ordinary_numbers_get_no_offset() -> None:
    rng = np.random.default_rng(0)
    table = pa.table({"a": rng.normal(size=50_000), "b": rng.random(50_000), "year": rng.integers(1990, 2025, 50_000)})
    assert [feature.offset for feature in quantize(table).space.numeric] == [0, 0, 0]


def test_large_tables_take_borders_from_a_seeded_sample_of_all_their_rows() -> None:
    table = one_column(np.arange(2 * BORDER_SAMPLE_SIZE))
    first, again, other = (quantize(table, border_count=3, random_seed=seed).borders[0] for seed in (0, 0, 1))
    assert first.tolist() == again.tolist() != other.tolist()
    np.testing.assert_allclose(first / len(table), [0.25, 0.5, 0.75], atol=0.01)


def test_neither_threads_nor_column_order_change_the_features() -> None:
    table = random_table(0, 500)
    columns = (InputColumn("y", "numeric"), InputColumn("b", "categorical"), InputColumn("x", "numeric"))
    one, two = quantize(table, None, columns, thread_count=1), quantize(table, None, columns[::-1], thread_count=2)
    assert one.space == two.space
    np.testing.assert_array_equal(one.bins, two.bins)


def test_missing_is_a_level_apart_from_any_word() -> None:
    assert levels(["b", None, "nan", "", "NA", "é", "b"]) == ["", "NA", "b", "nan", "é"]


@pytest.mark.parametrize(
    "values",
    [
        pa.array([2, None, 0, 10**15]),
        pa.array([2.0, np.nan, -0.0, 1e15]),
        pa.array(["2", "", "0", "1000000000000000"], pa.string_view()),
        pa.array([" 2", "  ", "0\t", "1000000000000000"]),
        pa.array(["2.0", None, "0.00", "1000000000000000.0"]),
        pa.array([Decimal("2.00"), None, Decimal(0), Decimal(10**15)]),
        pa.array(["unused", "2", None, "0", "1000000000000000"]).dictionary_encode()[1:],
        pa.chunked_array([["2", None], [], ["0", "1000000000000000"]], pa.large_string()),
    ],
)
def test_a_code_is_one_level_whatever_its_type(values: pa.Array) -> None:
    assert levels(values) == ["", "0", "1000000000000000", "2"]
    assert quantize(one_column([0, 2, 10**15, None]), one_column(values), CATEGORY).codes[0][4:].tolist() == [
        3,
        0,
        1,
        2,
    ]


def test_leading_zeros_and_large_ids_are_kept_as_typed() -> None:
    assert levels(["007", "7", "1.10", "1.1"]) == ["007", "1.1", "1.10", "7"]
    assert levels([2**53, 2**53 + 1]) == ["9007199254740992", "9007199254740993"]
    assert levels(pa.array([0.1], pa.float32())) == levels([0.1]) == levels([Decimal("0.10")]) == ["0.1"]


@pytest.mark.parametrize(("cardinality", "width"), [(255, 1), (256, 2), (65_536, 4)])
def test_codes_are_as_narrow_as_the_unseen_code_allows(cardinality: int, width: int) -> None:
    (codes,) = quantize(one_column(np.arange(cardinality)), one_column(["new"]), CATEGORY).codes
    assert codes.itemsize == width
    assert sorted(codes[:-1]) == list(range(cardinality))
    assert codes[-1] == cardinality


def test_date_parts_follow_the_calendar() -> None:
    moments = [datetime(1960, 1, 1, tzinfo=UTC) + timedelta(days=37 * step, minutes=30 * step) for step in range(800)]
    seconds = read_seconds(Rows(one_column([*moments, None])), "x")
    expected = [
        (m.day, m.timetuple().tm_yday, m.timestamp(), m.hour + m.minute / 60, m.month, m.weekday(), m.year)
        for m in moments
    ]
    parts = np.column_stack([date_part(seconds, part) for part in DATE_PARTS])
    np.testing.assert_array_equal(parts, [*expected, [np.nan] * 7])


def test_a_moment_is_the_same_in_every_type_and_zone() -> None:
    midnight = datetime(2024, 3, 31)
    spellings = [
        pa.array([date(2024, 3, 31), None]),
        pa.array([date(2024, 3, 31), None], pa.date64()),
        pa.array([midnight, None], pa.timestamp("s")),
        pa.array([midnight, None], pa.timestamp("ns")),
        pa.array([datetime(2024, 3, 31, 2, tzinfo=timezone(timedelta(hours=2))), None]),
        pa.array(["2024-03-31", ""]),
        pa.array(["2024-03-31T02:00:00+02:00", None]),
    ]
    for values in spellings:
        np.testing.assert_array_equal(read_seconds(Rows(one_column(values)), "x"), [1_711_843_200, np.nan])


def test_each_date_part_is_a_feature() -> None:
    features = quantize(pa.table({"a": [1, 2], "day": [date(2023, 12, 31), date(2024, 1, 1)], "z": [2, 1]}))
    names = [feature.part or feature.column for feature in features.space.numeric]
    assert names == ["a", "day", "day_of_year", "elapsed", "hour", "month", "weekday", "year", "z"]
    assert np.array(features.bins)[:, 1].tolist() == [1, 0, 0, 1, 0, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (InputColumn("x", "numeric"), ["1", "2", "n/k"]),
        (InputColumn("x", "numeric"), [None, None, date(2024, 1, 1)]),
        (InputColumn("x", "datetime"), [None, np.nan, 5.0]),
        (InputColumn("x", "datetime"), ["2024-01-01", None, "03/04/2024"]),
    ],
)
def test_a_wrong_value_is_named_by_its_row_in_the_table(column: InputColumn, values: list[object]) -> None:
    with pytest.raises(InvalidInput) as raised:
        quantize_features([column], Rows(one_column(values), np.array([2, 0])), None, ResolvedOptions.model_construct())
    assert [(problem.column, problem.row) for problem in raised.value.problems] == [("x", 3)]


def test_columns_that_look_like_ids_are_named() -> None:
    rows = np.arange(100)
    table = pa.table({"key": rows.astype(str), "number": rows, "measure": rows + 0.5, "count": rows // 2})
    assert [warning.split("'")[1] for warning in quantize(table).warnings] == ["key", "number"]


def test_constant_features_get_no_borders_and_a_warning() -> None:
    features = quantize(pa.table({"a": [1, 1], "b": ["k", "k"], "c": [None, None]}))
    assert [len(borders) for borders in features.borders] == [0, 0]
    assert "Every feature is constant" in features.warnings[0]
