"""Row identities, and the holdout that follows them."""

from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.dataset.folds import Fold
from gpu_core.dataset.holdout import SplitRules
from gpu_core.dataset.identities import row_identities
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import identity_columns, plan_refit, plan_training


def identities(values: Any) -> list[int]:
    return list(row_identities(pa.table({"x": values}), ["x"]))


def held_out(
    table: pa.Table, roles: Roles, fraction: float = 0.2, rules: SplitRules | None = None, **params: Any
) -> list[int]:
    plan = plan_training(table, roles, params, eval_fraction=fraction, split_rules=rules)
    assert plan.eval is not None
    assert sorted([*plan.learn.numbers(), *plan.eval.numbers()]) == list(range(table.num_rows))
    return list(plan.eval.numbers())


def customers(count: int) -> pa.Table:
    rows = np.arange(count)
    return pa.table({"age": rows % 7, "plan": np.array(["a", "b", "c"])[rows % 3], "y": rows * 0.5})


def varied(count: int) -> pa.Table:
    a, b, y = np.random.default_rng(0).random((3, count))
    return pa.table({"a": a, "b": b, "y": y})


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
    assert not plan.options.has_time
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


def test_ignoring_a_column_or_making_it_the_weight_does_not_move_the_holdout() -> None:
    table = varied(500)
    assert held_out(table, Roles("y"), ignored_features=["b"]) == held_out(table, Roles("y"))
    assert held_out(table, Roles("y", weight="b")) == held_out(table, Roles("y"))


def test_a_column_outside_the_identity_columns_does_not_move_the_holdout() -> None:
    table = varied(500)
    wider = table.append_column("new", pa.array(range(500)))
    assert held_out(wider, Roles("y"), rules=SplitRules(table.schema.names)) == held_out(table, Roles("y"))


@pytest.mark.parametrize("values", [pa.array([b"x", b"y"]), pa.array([b"x", b"y"]).dictionary_encode(), [{"a": 1}] * 2])
def test_a_column_that_cannot_be_hashed_is_passed_over(values: Any) -> None:
    wider = varied(500).append_column("odd", pa.table({"odd": values})["odd"].take(np.arange(500) % 2))
    assert held_out(wider, Roles("y"), ignored_features=["odd"]) == held_out(varied(500), Roles("y"))


def test_yes_and_no_are_held_out_as_true_and_false_are() -> None:
    spellings = ([True, False], ["Yes", "no"], ["true", "FALSE"], [1, 0])
    tables = [varied(500).append_column("paid", pa.array(pair * 250)) for pair in spellings]
    assert len({tuple(held_out(table, Roles("y"))) for table in tables}) == 1


@pytest.mark.parametrize("roles", [Roles("y"), Roles("y", id_column="a"), Roles("y", time_column="a")])
@pytest.mark.parametrize("split", [{"eval_fraction": 0.2005}, {"fold": Fold(1, 3)}, {"preset": "best"}])
def test_copies_of_a_row_stay_on_one_side(roles: Roles, split: dict[str, Any]) -> None:
    plan = plan_training(pa.concat_tables([varied(501)] * 3), roles, {}, **split)
    sides = plan.validation or plan
    assert len(sides.eval) > 200
    assert set(sides.learn.numbers() % 501).isdisjoint(sides.eval.numbers() % 501)


def test_copies_join_their_original_without_moving_it() -> None:
    before = held_out(varied(500), Roles("y"))
    assert held_out(pa.concat_tables([varied(500)] * 2), Roles("y")) == [*before, *(row + 500 for row in before)]


@pytest.mark.parametrize("case", ["independent columns", "few distinct rows", "labels that disagree"])
def test_rows_that_repeat_by_nature_are_split_one_by_one(case: str) -> None:
    random = np.random.default_rng(0)
    kinds = random.integers(0, 10 if case == "few distinct rows" else 200, 4000)
    columns = {"a": kinds // 20, "b": kinds % 20} if case == "independent columns" else dict.fromkeys("abcdefgh", kinds)
    table = pa.table(columns | {"y": random.integers(0, 2, 4000) if case == "labels that disagree" else kinds % 2})
    for split in ({"eval_fraction": 0.2}, {"fold": Fold(0, 5)}):
        plan = plan_training(table, Roles("y"), {}, **split)
        assert len(plan.eval) == pytest.approx(800, abs=101)  # four standard deviations
        assert set(kinds[plan.eval.numbers()]) <= set(kinds[plan.learn.numbers()])


def test_rows_that_are_left_out_are_not_checked_or_used_and_move_no_others() -> None:
    numbers, table = np.arange(500), varied(500)
    left_out = numbers // 100 == 2
    spoiled = table.set_column(2, "y", pa.array(np.where(left_out, [np.inf, np.nan] * 250, table["y"])))
    plan = plan_training(spoiled, Roles("y"), {}, eval_fraction=0.2, split_rules=SplitRules(left_out=left_out))
    assert plan.warnings == ()
    assert list(plan.eval.numbers()) == [row for row in held_out(table, Roles("y")) if not left_out[row]]
    assert list(plan_refit(plan, 3).learn.numbers()) == [*range(200), *range(300, 500)]
    assert list(plan_refit(plan, 3, left_out=numbers >= 450).learn.numbers()) == [*range(200), *range(300, 450)]


def test_a_pair_is_left_out_with_its_rows() -> None:
    table = varied(8).append_column("query", pa.array(np.arange(8) // 2))
    pairs, rules = pa.table({"winner": [0, 6], "loser": [1, 7]}), SplitRules(left_out=np.arange(8) >= 6)
    plan = plan_training(table, Roles("y", group_id="query"), {}, pairs=pairs, split_rules=rules)
    assert list(plan.pairs.among(plan.learn.numbers()).winners) == [0]


def test_rows_that_were_learned_are_never_held_out_and_neither_are_their_groups() -> None:
    numbers = np.arange(600)
    table, rules = varied(600).append_column("shop", pa.array(numbers // 3)), SplitRules(learned=numbers <= 300)
    for roles, first_new in ((Roles("y"), 301), (Roles("y", group_id="shop"), 303)):
        assert held_out(table, roles, 0.9, rules) == [row for row in held_out(table, roles, 0.9) if row >= first_new]


def test_a_holdout_that_was_all_learned_is_a_warning() -> None:
    rules = SplitRules(learned=np.ones(500, np.bool_))
    plan = plan_training(varied(500), Roles("y"), {}, eval_fraction=0.2, split_rules=rules)
    assert (len(plan.learn), plan.eval) == (500, None)
    assert "init_model was trained on every row that would be held out" in plan.warnings[0]
