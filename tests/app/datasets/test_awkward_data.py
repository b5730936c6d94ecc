"""Data that trips boosting tools, from the uploaded file to the reply."""

import json
from datetime import date, timedelta

import pytest

from gpu_core import train
from tests.support.saving import as_arrow, as_json_lines, as_parquet, as_records, as_text, as_xlsx

every_format = pytest.mark.parametrize("save", [as_text, as_parquet, as_arrow, as_json_lines, as_xlsx])


def one_target_each(values, repeats=20):
    """Each value of `x` has its own target, and `z` keeps a row with no `x` from being empty."""
    return {
        "x": values * repeats,
        "z": [1] * len(values) * repeats,
        "y": [n + 0.5 for n in range(len(values))] * repeats,
    }


def tells_apart(service, content, values, **params):
    """The route of a model that has learned the target of each of `one_target_each`'s values."""
    model = service.train(service.upload(content), iterations=30, one_hot_max_size=10, **params).model
    route = service.serve(model)
    assert service.predict(route, content)["raw"][: len(values)] == pytest.approx(
        one_target_each(values, 1)["y"], abs=0.1
    )
    return route


@every_format
@pytest.mark.parametrize(
    "values",
    [
        ["a", None, "nan", "null", "None"],
        ["NA", "DE", "FR", None],
        ["01234", "1234", "001234"],
        ["9007199254740993", "9007199254740992", "19007199254740993123"],
        [True, False, None],
        [1, 2, None],
        [date(2024, 1, 1), date(2024, 7, 13), None],
    ],
    ids=str,
)
def test_values_that_differ_stay_apart(service, save, values):
    tells_apart(service, save(one_target_each(values)), values)


@pytest.mark.parametrize("save", [as_text, as_parquet])
def test_infinities_are_ordered_like_any_value(service, save):
    values = [float("-inf"), -1.0, 1.0, float("inf")]
    route = tells_apart(service, save(one_target_each(values)), values)
    scores = service.predict(route, "x,z\n-Inf,1\n-Infinity,1\n+inf,1\nINF,1\n")["raw"]
    assert scores == pytest.approx([0.5, 0.5, 3.5, 3.5], abs=0.1)


@pytest.mark.parametrize("word", ["inf", "-Inf", "Infinity", "1e999"])
def test_an_infinite_target_is_refused_by_row(service, word):
    [error] = service.check_job(service.upload(f"x,y\n1,0.5\n2,1.5\n3,{word}\n4,2\n"), 422)["errors"]
    assert (error["column"], error["row"]) == ("y", 3)


@pytest.mark.parametrize("levels", [["2", "7", "007"], [2, 7, 9], [2.0, 7.0, 9.5]], ids=str)
def test_a_code_is_one_level_however_it_travels(service, levels):
    route = tells_apart(service, as_text(one_target_each(levels)), levels, cat_features=["x"])
    [two] = service.predict(route, [{"x": "2", "z": 1}])["raw"]
    for code in (2, 2.0, "2", "2.0"):
        for save in (as_records, as_text, as_parquet, as_arrow, as_json_lines, as_xlsx):
            assert service.predict(route, save({"x": [code], "z": [1]}))["raw"] == [two], (code, save)


@every_format
def test_a_date_becomes_calendar_parts(service, save):
    days = [date(2024, 1, 1) + timedelta(day) for day in range(210)]
    table = {"x": days, "y": ["weekend" if day.weekday() > 4 else "work" for day in days]}
    route = service.serve(service.train(service.upload(save(table))).model)
    later = {"x": [date(2031, 3, 14), date(2031, 3, 15)]}
    assert service.predict(route, save(later))["predictions"] == ["work", "weekend"]


def test_a_calendar_part_that_has_not_come_round_does_not_undo_a_change_of_level():
    days = [date(2023, 11, 20) + timedelta(row // 10) for row in range(400)]
    model = train({"x": days, "y": [10.5 * (day >= date(2023, 12, 1)) for day in days]}, "y", {"iterations": 100}).model
    assert model.predict({"x": [date(2024, 1, 25)]}) == pytest.approx(10.5, abs=0.1)


@pytest.mark.parametrize(
    ("save", "anything"),
    [
        (as_parquet, [{"a": [1]}, None, {"a": []}]),
        (as_parquet, [b"\xff", b"", None]),
        (as_json_lines, [{"a": 1}, [1, "b"], 2.5]),
        (as_text, ["1", "2024-01-01", 'what, "ever"\n']),
        (as_xlsx, [1, date(2024, 1, 1), "word"]),
    ],
)
def test_an_ignored_column_may_hold_anything(service, save, anything):
    table = one_target_each([1, 2, 3])
    route = tells_apart(service, save(table | {"notes": anything * 20}), [1, 2, 3], ignored_features=["notes"])
    assert len(service.predict(route, "x,z,notes\n1,1,03/04/2024\n1,1,1.234\n")["raw"]) == 2


@pytest.mark.parametrize("ids", [range(100), [f"c{n}" for n in range(100)], [2**53 + n for n in range(100)]], ids=type)
def test_an_id_and_a_copy_of_the_target_are_named(service, ids):
    table = {"key": list(ids), "leak": ["gone", "here"] * 50, "x": [0, 1, 2, 3, 4] * 20, "y": [1, 0] * 50}
    warnings = service.train(service.upload(as_text(table))).warnings
    assert sorted(warning.split("'")[1] for warning in warnings) == ["key", "leak"]


def test_constant_features_of_every_type_give_a_constant_model_and_a_warning(service):
    content = "a,b,c,d,y\n" + "".join(f"1,k,2024-01-01,,{y}\n" for y in (1.5, 2.5, 5))
    result = service.train(service.upload(content))
    assert "Every feature is constant" in result.warnings[0]
    assert service.predict(service.serve(result.model), content)["raw"] == pytest.approx([3] * 3)


def test_classes_that_training_would_lack_are_refused_with_counts_or_kept(service):
    def labelled(labels):
        return service.upload(as_text({"x": [row / 2 for row in range(len(labels))], "y": labels}))

    assert "'a' (5 rows)" in service.check_job(labelled(["a"] * 5), 422)["detail"]
    unseen = service.check_job(labelled(["a", "b"] * 5), 422, eval_dataset=labelled(["a", "c", "c"])["id"])
    assert "'c' (2 rows)" in unseen["detail"]
    service.check_job(labelled(["a", "b"] * 50 + ["rare"] * 2), eval_fraction=0.9)


@pytest.mark.parametrize("labels", [["Yes", "yes", "no"], ["Churn", "churn", "stay"]])
def test_blank_labels_are_counted_and_lookalikes_never_make_a_silent_class(service, labels):
    dataset = service.upload(as_text({"x": [0, 1, 2, 3, 4] * 20, "y": [*labels, None, " "] * 20}))
    result = service.train(dataset)
    assert any("blank in 40 of 100 rows" in warning for warning in result.warnings)
    named = any(f"{labels[0]!r} (20 rows), {labels[1]!r} (20 rows)" in warning for warning in result.warnings)
    assert named or len(result.model.classes) == 2


@pytest.mark.parametrize(
    ("common", "rare", "positive"), [("stay", "churn", "churn"), ("a", "b", "b"), (1, 0, 1), (True, False, True)]
)
def test_the_positive_class_is_one_or_true_or_else_the_rarer(service, common, rare, positive):
    dataset = service.upload(as_text({"x": [0, 0, 1] * 9, "y": [common, common, rare] * 9}))
    assert repr(service.train(dataset).model.classes[1]) == repr(positive)


@every_format
def test_large_labels_targets_and_features_stay_exact(service, save):
    labels = [2**24 + step for step in (0, 1, 4, 5)]
    table = {"x": [1_700_000_000 + second for second in range(60)], "y": [label for label in labels for _ in range(15)]}
    dataset = service.upload(save(table))
    route = service.serve(service.train(dataset, loss_function="MultiClass").model)
    assert service.predict(route, save(table))["predictions"] == table["y"]

    table["y"] = [1e9] * 30 + [1e9 + 10] * 30
    route = service.serve(service.train(service.upload(save(table)), loss_function="RMSE").model)
    assert service.predict(route, save(table))["raw"] == pytest.approx(table["y"], abs=2.5, rel=0)


@every_format
def test_columns_match_by_name_whatever_the_name_and_the_order(service, save):
    names = ["a,b", "[c]", "d e", "größe", 'f "g"', "h.i", "j;k"]
    table = {name: [row % (2 + position) for row in range(60)] for position, name in enumerate(names)}
    table["y"] = [sum(row) + 0.5 for row in zip(*table.values(), strict=True)]
    backwards = dict(reversed(table.items()))
    model, other = (service.train(service.upload(save(columns))).model for columns in (table, backwards))
    assert model.fingerprint == other.fingerprint

    route = service.serve(model)
    scores = service.predict(route, save(table))["raw"]
    assert service.predict(route, save(backwards | {"extra": ["?"] * 60}))["raw"] == scores
    assert service.predict(route, save({name: values[7:8] for name, values in table.items()}))["raw"] == [scores[7]]
    del backwards["d e"]
    assert service.predict(route, save(backwards), 422)["errors"][-1]["column"] == "d e"


@pytest.mark.parametrize("header", ["a,b,a", "a,b, a ", 'a;b;"a"'])
def test_two_columns_of_one_name_are_named(service, header):
    content = f"{header}\n{';'.join('123') if ';' in header else '1,2,3'}\n"
    assert [error["column"] for error in service.upload(content, 422)["errors"]] == ["a"]


@every_format
@pytest.mark.parametrize(("arrives", "words"), [("gold", "unseen in training in 100%"), (None, "missing in 100%")])
def test_a_spoiled_category_is_scored_with_a_warning(service, save, arrives, words):
    values = ["basic", "plus", "pro"]
    route = tells_apart(service, as_text(one_target_each(values)), values)
    reply = service.predict(route, save({"x": [arrives] * 30, "z": [1] * 30}))
    assert len(reply["raw"]) == 30
    assert any("'x'" in warning and words in warning for warning in reply["warnings"])


@pytest.mark.parametrize(
    "params", [{"early_stopping_rounds": 5}, {"od_wait": 5}, {"use_best_model": True}], ids=json.dumps
)
def test_stopping_early_with_no_eval_rows_is_refused(service, params):
    dataset = service.upload(as_text(one_target_each([1, 2, 3])))
    [error] = service.check_job(dataset, 422, eval_fraction=0, params=params | {"iterations": 9})["errors"]
    assert error["field"] == f"params.{next(iter(params))}"


def test_a_header_below_a_wide_title_is_refused_with_the_option_that_settles_it(service):
    content = b"Sales,by region\ncity,y\n" + b"Oslo,1.5\nBonn,2\n" * 10
    assert "set `header`" in service.upload(content, 422)["detail"]
    assert service.table(service.upload(content, header=2)).column_names == ["city", "y"]
