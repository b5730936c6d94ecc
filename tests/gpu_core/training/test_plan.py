"""What planning makes of a table, and what it refuses before training."""

from typing import Any

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.dataset.roles import Roles
from gpu_core.errors import InvalidInput, Problem
from gpu_core.objectives.labels import Labels
from gpu_core.tables.rows import InputColumn
from gpu_core.training.plan import Plan, plan_training
from gpu_core.training.reading import read_targets

Y = Roles("y")
INF = float("inf")


def table_of(target: Any, **columns: Any) -> pa.Table:
    return pa.table({"x": np.arange(len(target)), "y": target, **columns})


def plan_for(target: Any, roles: Roles = Y, **params: Any) -> Plan:
    return plan_training(table_of(target), roles, params)


def problems_of(table: pa.Table, roles: Roles = Y, params: Any = None, **split: Any) -> tuple[Problem, ...]:
    with pytest.raises(InvalidInput) as caught:
        plan_training(table, roles, params or {}, **split)
    return caught.value.problems


class WatchedTable:
    def __init__(self, table: pa.Table) -> None:
        self.table, self.schema, self.num_rows = table, table.schema, table.num_rows
        self.read: set[str] = set()

    def column(self, name: str) -> pa.ChunkedArray:
        self.read.add(name)
        return self.table.column(name)


@pytest.mark.parametrize(
    ("target", "loss", "classes"),
    [
        ([0.5, 1.5, 2.5], "RMSE", None),
        ([1, 0, 1], "Logloss", (0, 1)),
        ([1.0, 0.0, -0.0], "Logloss", (0.0, 1.0)),
        ([True, True, False], "Logloss", (False, True)),
        (["Yes", "Yes", "no"], "Logloss", ("no", "Yes")),
        (["stay", "churn", "stay"], "Logloss", ("stay", "churn")),
        (pa.array(["c", "a", "b"]).dictionary_encode(), "MultiClass", ("a", "b", "c")),
    ],
)
def test_the_target_decides_the_loss_and_the_positive_class(target: Any, loss: str, classes: Any) -> None:
    plan = plan_for(target)
    assert (plan.options.loss_function, plan.warnings) == (loss, ())
    assert repr(plan.labels) == repr(classes and Labels(classes))  # unlike ==, repr tells 1 from 1.0 and True
    assert plan.dimensions == (3 if loss == "MultiClass" else 1)


def test_a_few_whole_numbers_are_a_quantity_with_a_warning() -> None:
    plan = plan_for([0, 1, 2])
    assert plan.options.loss_function == "RMSE"
    assert "MultiClass" in plan.warnings[0]


def test_positive_label_picks_the_second_class() -> None:
    plan = plan_for([0, 1, 1], Roles("y", positive_label="0"))
    assert plan.labels == Labels((1, 0))
    assert list(read_targets(plan, plan.learn).target) == [1, 0, 0]


@pytest.mark.parametrize("target", [["a", "b"], ["c", "d", "e"], [0.1, 0.2, 0.3]])
def test_a_positive_label_that_is_not_one_of_two_classes_is_refused(target: Any) -> None:
    [problem] = problems_of(table_of(target), Roles("y", positive_label="c"))
    assert problem.field == "positive_label"


@pytest.mark.parametrize("base", [2**24, 2**60])
def test_large_labels_stay_exact(base: int) -> None:
    labels = tuple(base + step for step in (0, 1, 4, 5))
    plan = plan_for(list(labels[::-1]), loss_function="MultiClass")
    assert plan.labels == Labels(labels)
    assert list(read_targets(plan, plan.learn).target) == [3, 2, 1, 0]


def test_close_large_targets_stay_distinct() -> None:
    plan = plan_for([1e9, 1e9 + 10], loss_function="RMSE")
    assert list(read_targets(plan, plan.learn).target) == [1e9, 1e9 + 10]


@pytest.mark.parametrize("target", [["a", None, "b", " "], [0.0, None, 1.0, float("nan")]])
def test_rows_with_blank_labels_are_left_out_and_counted(target: Any) -> None:
    plan = plan_for(target)
    assert (plan.options.loss_function, list(plan.learn.numbers())) == ("Logloss", [0, 2])
    assert "2 of 4 rows" in plan.warnings[0]


def test_labels_spelt_almost_alike_are_named() -> None:
    [warning] = plan_for(["Yes", "yes", "yes", "no"]).warnings
    assert "'Yes' (1 row), 'yes' (2 rows)" in warning


@pytest.mark.parametrize(
    ("target", "loss", "words"),
    [
        (["a", "a"], None, "'a' (2 rows)"),
        ([1, 1], "Logloss", "1 (2 rows)"),
        (["a", "b", "c"], "Logloss", "'c' (1 row)"),
        (["a", "b"], "RMSE", "needs numbers"),
        (np.arange(1001), "MultiClass", "1001 values"),
        ([None, None], None, "No row"),
        (pa.array([], pa.float64()), None, "No row"),
    ],
)
def test_a_target_that_cannot_be_learned_is_refused(target: Any, loss: str | None, words: str) -> None:
    [problem] = problems_of(table_of(target), params={"loss_function": loss})
    assert problem.field == "target"
    assert words in problem.message


def test_bad_cells_are_named_by_column_and_by_row_of_the_users_table() -> None:
    table = table_of(
        [None, 1.0, -INF, 2.0], w=[-1, None, 1, -2], b=[0, 0, 0, INF], t=[1, 2, None, 4], key=["a", "", "c", "d"]
    )
    found = problems_of(table, Roles("y", "w", ("b",), time_column="t", id_column="key"), eval_fraction=0.3)
    assert [(problem.column, problem.row) for problem in found] == [
        ("y", 3), ("w", 2), ("w", 4), ("b", 4), ("t", 3), ("key", 2),
    ]  # fmt: skip


def test_many_bad_rows_are_counted_rather_than_listed() -> None:
    found = problems_of(table_of(np.arange(100)), params={"loss_function": "CrossEntropy"})
    assert [problem.row for problem in found] == [3, 4, 5, 6, 7, None]
    assert "98 rows" in found[-1].message


def test_problems_of_options_data_and_their_combination_come_at_once() -> None:
    params = {"depth": 99, "early_stopping_rounds": 5, "grow_policy": "Lossguide", "boosting_type": "Ordered"}
    found = problems_of(table_of([0.5, 1.5, INF]), params=params | {"iterations": 9})
    assert {"params.depth", "params.early_stopping_rounds", "y"} < {each.field or each.column for each in found}
    assert any("Lossguide" in each.message and "Ordered" in each.message for each in found)


def test_a_refused_loss_brings_no_false_complaints() -> None:
    [problem] = problems_of(table_of([0, 1, 2]), params={"objective": "Multiclass", "eval_metric": "Accuracy"})
    assert problem.field == "params.objective"


@pytest.mark.parametrize(
    ("roles", "params", "field"),
    [
        (Roles("Y"), {}, "target"),
        (Roles("y", weight="y"), {}, "weight"),
        (Roles("y", weight="word"), {}, "weight"),
        (Roles("y", weight="zero"), {}, "weight"),
        (Roles("y", baseline=("x", "zero")), {}, "baseline"),
        (Roles("y", time_column="word"), {}, "time_column"),
        (Y, {"cat_features": ["y"]}, "params.cat_features"),
        (Y, {"ignored_features": [3]}, "params.ignored_features"),
        (Y, {"ignored_features": [0, 1, 2]}, None),
    ],
)
def test_a_column_that_cannot_fill_its_role_is_refused(roles: Roles, params: Any, field: str | None) -> None:
    [problem] = problems_of(table_of([0, 1], word=["a", "b"], zero=[0, 0]), roles, params)
    assert problem.field == field


def test_duplicate_and_unusable_columns_are_named() -> None:
    assert problems_of(table_of([0, 1]).append_column("x", pa.array([1, 2])))[0].column == "x"
    assert problems_of(table_of([0, 1], nested=[["a"], ["b"]]))[0].column == "nested"


def test_features_are_sorted_by_name_and_indexed_in_table_order() -> None:
    table = pa.table({"y": [0, 1], "zip": [1, 2], "w": [1, 1], "notes": ["a", "b"], "flag": [True, None]})
    plan = plan_training(table, Roles("y", weight="w"), {"cat_features": [0], "ignored_features": [1]})
    assert plan.columns == (InputColumn("flag", "numeric"), InputColumn("zip", "categorical"))
    assert (plan.options.cat_features, plan.options.ignored_features) == (("zip",), ("notes",))


@pytest.mark.parametrize(("fraction", "needed"), [(0.0, {"y"}), (0.5, {"x", "y"})])
def test_only_needed_columns_are_read_and_ignored_ones_never(fraction: float, needed: set[str]) -> None:
    table = WatchedTable(table_of([0, 1] * 10, junk=[{"a": [1]}] * 20))
    plan_training(table, Y, {"ignored_features": ["junk"]}, eval_fraction=fraction)
    assert table.read == needed


def test_forbidden_nan_is_refused_before_training() -> None:
    [problem] = problems_of(table_of([0, 1], age=[3, None], word=[None, "a"]), params={"nan_mode": "Forbidden"})
    assert (problem.column, problem.row) == ("age", 2)


def test_class_weights_enter_training_weights_but_not_metric_weights() -> None:
    table = table_of(["churn", "stay", "stay"], w=[1, 2, 3], b=[0.1, 0.2, 0.3])
    plan = plan_training(table, Roles("y", "w", ("b",)), {"class_weights": {"churn": 10}})
    targets = read_targets(plan, plan.learn)
    assert (list(targets.weight), list(targets.metric_weight)) == ([10, 2, 3], [1, 2, 3])
    assert np.array_equal(np.asarray(targets.baseline), [[0.1, 0.2, 0.3]])


def test_eval_labels_match_whatever_their_type() -> None:
    plan = plan_training(table_of([0, 1]), Y, {}, eval_set=table_of([1.0, None, 0.0]))
    assert plan.eval is not None
    assert list(read_targets(plan, plan.eval).target) == [1, 0]
    assert plan.options.use_best_model


def test_a_class_seen_only_in_the_eval_set_is_refused_with_its_count() -> None:
    [problem] = problems_of(table_of(["a", "b"]), eval_set=table_of(["a", "c", "c"]))
    assert (problem.row, "'c' (2 rows)" in problem.message) == (2, True)


def test_an_eval_set_needs_the_features_with_their_kinds() -> None:
    found = problems_of(table_of([0, 1], age=[1, 2]), eval_set=pa.table({"y": [0, 1], "age": ["old", "young"]}))
    assert {problem.column for problem in found} == {"x", "age"}


def test_a_one_class_eval_set_gives_the_reason_for_a_null_auc() -> None:
    plan = plan_training(table_of([0, 1]), Y, {"eval_metric": "AUC"}, eval_set=table_of([1, 1]))
    assert not plan.options.use_best_model
    assert "AUC" in plan.warnings[-1]


@pytest.mark.parametrize(
    "split",
    [{"eval_fraction": 1.0}, {"eval_fraction": float("nan")}, {"eval_fraction": 0.2, "eval_set": table_of([0])}],
)
def test_an_unusable_eval_fraction_is_refused(split: dict[str, Any]) -> None:
    assert [problem.field for problem in problems_of(table_of([0, 1]), **split)] == ["eval_fraction"]
