"""Row identities, and the holdout that follows them."""

from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.data.identities import identity_columns, row_identities
from gpu_core.plan import Roles, plan_training


def identities(values: Any) -> list[int]:
    return list(row_identities(pa.table({"x": values}), ["x"]))


def held_out(table: pa.Table, roles: Roles, fraction: float = 0.2, **params: Any) -> list[int]:
    plan = plan_training(table, roles, params, eval_fraction=fraction)
    assert plan.eval is not None
    assert sorted([*plan.learn.numbers(), *plan.eval.numbers()]) == list(range(table.num_rows))
    return list(plan.eval.numbers())


def customers(count: int) -> pa.Table:
    rows = np.arange(count)
    return pa.table({"age": rows % 7, "plan": np.array(["a", "b", "c"])[rows % 3], "y": rows * 0.5})


@pytest.mark.parametrize(
    "stored",
    [
        pa.array([-0.0, 2.0, float("nan"), -3.0]),
        pa.array([0, 2, None, -3], pa.float32()),
        pa.array([0, 2, None, -3], pa.decimal128(5, 2)),
        pa.array([0, 2, None, -3]).dictionary_encode(),
        pa.array(["0", "2.0", "", "-3"]),
        pa.chunked_array([pa.array(["0", "2"]).dictionary_encode(), pa.array([None, "-3"]).dictionary_encode()]),
    ],
)
def test_identity_does_not_depend_on_how_a_number_is_stored(stored: pa.Array) -> None:
    assert identities(stored) == identities(pa.array([0, 2, None, -3], pa.int8()))


def test_identity_does_not_depend_on_how_a_date_is_stored() -> None:
    assert identities([date(2024, 5, 1), None]) == identities(pa.array([datetime(2024, 5, 1), None], pa.timestamp("s")))


@pytest.mark.parametrize("values", [[2**60 + step for step in range(300)], ["7", "007", "a", "ab", "ba", "nan", None]])
def test_different_values_keep_their_identities_in_any_order(values: list[Any]) -> None:
    assert identities(values[::-1]) == identities(values)[::-1]
    assert len(set(identities(values))) == len(values)


def test_equal_rows_are_told_apart_by_their_rank() -> None:
    assert len(set(identities([5] * 100))) == 100
    assert identities([5, 6, 5])[2] == identities([5, 5])[1]


def test_identities_never_change_between_releases() -> None:
    assert list(row_identities(pa.table({"n": [1.5, None], "t": ["a", "12"]}), ["t", "n"])) == [
        5678037150602660255,
        5657149071471079076,
    ]


def test_a_held_out_row_stays_held_out_as_the_table_grows() -> None:
    before, after = held_out(customers(2000), Roles("y")), held_out(customers(3000), Roles("y"))
    assert [row for row in after if row < 2000] == before
    assert len(after) == pytest.approx(600, abs=66)  # three standard deviations


def test_the_holdout_ignores_column_order_target_values_and_the_seed() -> None:
    table = customers(500)
    other = table.select(["plan", "age"]).add_column(0, "y", pa.array(np.arange(500) % 2))
    assert held_out(other, Roles("y"), random_seed=5) == held_out(table, Roles("y"))


def test_an_id_column_holds_the_split_when_rows_move_and_features_change() -> None:
    ids, roles = np.arange(500), Roles("y", id_column="id")
    first = customers(500).append_column("id", pa.array(ids))
    second = customers(500).append_column("id", pa.array(ids[::-1]))
    assert set(ids[held_out(first, roles)]) == set(ids[::-1][held_out(second, roles)])
    plan = plan_training(first, roles, {})
    assert identity_columns(plan) == ("id",)
    assert [column.name for column in plan.columns] == ["age", "plan"]


def test_a_time_column_sorts_the_rows_and_holds_out_the_latest() -> None:
    table = pa.table({"day": [date(2024, 1, day) for day in (9, 2, 7, 2, 1)], "y": [0.1, 0.2, 0.3, 0.4, 0.5]})
    roles = Roles("y", time_column="day")
    plan = plan_training(table, roles, {}, eval_fraction=0.4)
    assert (list(plan.learn.numbers()), held_out(table, roles, 0.4)) == ([4, 1, 3], [2, 0])
    assert plan.options.has_time
    assert identity_columns(plan) == ("day",)


def test_a_class_that_falls_wholly_in_the_holdout_stays_in_training() -> None:
    table = customers(200)
    rare = held_out(table, Roles("y"))[:2]
    labels = ["rare" if row in rare else "ab"[row % 2] for row in range(200)]
    plan = plan_training(table.set_column(2, "y", pa.array(labels)), Roles("y"), {}, eval_fraction=0.2)
    assert set(rare) <= set(plan.learn.numbers())
    assert "rare" in plan.warnings[0]


def test_too_few_rows_for_a_holdout_is_a_warning() -> None:
    plan = plan_training(pa.table({"t": [1, 2], "y": [0, 1]}), Roles("y", time_column="t"), {}, eval_fraction=0.2)
    assert (len(plan.learn), plan.eval) == (2, None)
    assert "no eval rows" in plan.warnings[0]
