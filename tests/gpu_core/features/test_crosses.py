"""Crossed columns, from the option to the model file. `test_exports.py` has the exports."""

import pickle
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv
import pyarrow.parquet as pq
import pytest

from gpu_core import InvalidInput, load_model, train
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.boosting.snapshots import Snapshot, SnapshotError
from gpu_core.dataset.roles import Roles
from gpu_core.errors import DataWarning
from gpu_core.explain.importance import loss_change
from gpu_core.features import quantization
from gpu_core.features.crosses import standard_score
from gpu_core.model.trees import CtrSplit, FloatSplit, Tree, used_splits
from gpu_core.options.parsing import parse_options
from gpu_core.training.feature_evaluation import ExperimentDesign, evaluate_sets
from gpu_core.training.plan import plan_training
from gpu_core.training.reading import read_dataset
from gpu_core.training.run import run_training
from tests.gpu_core.crossed_tables import AWKWARD, CROSSED, crossed_table
from tests.gpu_core.documents import document_table, options
from tests.gpu_core.model.test_model_file import repack, unpack
from tests.gpu_core.resuming import snapshot_after
from tests.gpu_core.sharding import assert_same

TABLE = crossed_table(800)


def plan_of(params=None, table=TABLE, **named):
    return plan_training(table, Roles("y"), CROSSED | (params or {}), **named)


def crosses(stage):
    return [feature for feature in stage.space.numeric if feature.cross]


def used_crosses(stage):
    splits = [split for split in used_splits(stage.trees) if isinstance(split, FloatSplit)]
    return {stage.space.numeric[split.feature] for split in splits} & set(crosses(stage))


def stump(split):
    return Tree((split,), np.array([[0.0], [1.0]]), np.ones(2))


def slow_crosses(learn, table):
    """The five crosses of `a` and `b`, from their definition."""
    a, b = (table[name].to_numpy() for name in "ab")
    finite = [x[np.isfinite(x)] for x in (learn[name].to_numpy() for name in "ab")]
    with np.errstate(all="ignore"):
        za, zb = ((x - known.mean()) / known.std() for x, known in zip((a, b), finite, strict=True))
        return [a - b, a * b, np.where(b == 0, a * np.inf, a / b), za + zb, za - zb]


@pytest.fixture(scope="module")
def model():
    return run_training(plan_of()).model


@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
def test_training_and_scoring_compute_the_crosses_that_numpy_does(nan_mode):
    learn = TABLE.select(["a", "b", "y"])
    new = pa.concat_tables([crossed_table(2500, seed=1), AWKWARD]).select(learn.column_names)  # several blocks
    plan = plan_of({"crossed_columns": ["b", "a"], "nan_mode": nan_mode}, learn, eval_set=new)
    features, trained = read_dataset(plan).features, run_training(plan).model
    assert len(features.space.numeric) == 2 + 5
    for number, x in enumerate(slow_crosses(learn, new), 2):
        borders, missing = features.borders[number], np.inf if nan_mode == "Max" else -np.inf
        values = np.where(np.isnan(x), missing, x.clip(-3.4028232635611926e38, 3.4028232635611926e38))
        expected = borders.searchsorted(values.astype(np.float32))
        np.testing.assert_array_equal(features.bins[number][len(learn) :], expected)
        stumps = [stump(FloatSplit(number, float(each))) for each in borders]
        counting = replace(trained, stages=[replace(trained.stages[0], trees=stumps, bias=np.zeros(1))])
        np.testing.assert_array_equal(counting.predict_raw(new), expected)


def test_crosses_lower_the_error_where_the_target_is_one():
    new, errors = crossed_table(2000, seed=1), []
    for columns in ([], ["a", "b", "c"]):
        predicted = run_training(plan_of({"crossed_columns": columns})).model.predict(new)
        errors.append(np.abs(predicted - new["y"].to_numpy()).mean())
    assert errors[1] < 0.8 * errors[0]


def test_plain_rows_and_a_pickle_score_as_a_table_does(model):
    rows = AWKWARD.to_pylist()
    assert model.reader.plain.read(rows) is not None
    expected = model.predict(AWKWARD)
    np.testing.assert_array_equal([model.predict(row)[0] for row in rows], expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(rows), expected)


@pytest.mark.parametrize(("name", "write"), [("rows.csv", csv.write_csv), ("rows.parquet", pq.write_table)])
def test_a_file_scores_as_a_table_does(model, tmp_path, name, write):
    write(table := pa.concat_tables([TABLE, AWKWARD]), tmp_path / name)
    np.testing.assert_array_equal(model.predict(tmp_path / name), model.predict(table))


def test_standard_scores_ignore_row_order_and_values_that_are_not_finite():
    x = 1e9 + np.random.default_rng(0).normal(size=5000)
    score = standard_score("x", x)
    assert standard_score("x", np.append(x[::-1], [np.nan, np.inf, -1e300])) == score
    assert (score.mean - 1e9, score.deviation) == pytest.approx(((x - 1e9).mean(), x.std()), abs=1e-6)


@pytest.mark.parametrize("values", [[0.1, 0.1], [0.1, None], [np.inf, -np.inf], [np.nan, np.nan]])
def test_a_column_that_does_not_vary_is_not_crossed(values):
    table = TABLE.append_column("still", pa.array(values * (len(TABLE) // 2), pa.float64()))
    stage = run_training(plan_of({"crossed_columns": ["a", "b", "still"]}, table)).model.stages[0]
    assert {feature.columns for feature in crosses(stage)} == {("a", "b")}


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"crossed_columns": ["a"]}, "a cross needs two columns"),
        ({"crossed_columns": ["a", 0]}, "a cross needs two columns"),
        ({"crossed_columns": ["a", "bb"]}, "'bb', which is not a feature"),
        ({"crossed_columns": ["a", "y"]}, "'y', which is not a feature"),
        ({"crossed_columns": ["a", 99]}, "the index 99"),
        ({"crossed_columns": ["a", 1.5]}, "a list of column names"),
        ({"crossed_columns": ["a", "shop"]}, "'shop' is categorical"),
        ({"crossed_columns": ["a", "day"]}, "'day' is datetime"),
        ({"cat_features": ["b"]}, "'b' is categorical"),
        ({"ignored_features": ["b"]}, "'b' is ignored"),
        ({"monotone_constraints": {"b": 1}}, "monotone constraint"),
        ({"crossed_columns": [f"x{n}" for n in range(17)]}, "at most 16"),
    ],
)
def test_columns_that_cannot_be_crossed_are_refused(params, words):
    table = TABLE.append_column("day", pa.array(np.arange(len(TABLE)).astype("datetime64[D]")))
    for number in range(17):
        table = table.append_column(f"x{number}", table["a"])
    with pytest.raises(InvalidInput, match=words) as error:
        plan_of(params, table)
    assert [problem.field for problem in error.value.problems] == ["params.crossed_columns"]


def test_indices_and_order_mean_the_same_as_sorted_names(model):
    plan = plan_of({"crossed_columns": [2, "b", 0]})
    assert plan.params["crossed_columns"] == ["a", "b", "c"]
    assert run_training(plan).model.fingerprint == model.fingerprint


def test_the_option_can_be_set_on_a_plan_and_never_breaks_a_constraint():
    constrained = {"monotone_constraints": {"c": 1}}
    plan = plan_of(constrained | {"crossed_columns": []})
    plan = replace(plan, options=plan.options.model_copy(update={"crossed_columns": ("c", "b", "a")}))
    expected = run_training(plan_of(constrained | {"crossed_columns": ["a", "b"]})).model
    assert run_training(plan).model.fingerprint == expected.fingerprint


def test_an_empty_list_counts_as_set():
    assert "crossed_columns" in parse_options({"crossed_columns": []})[0].model_fields_set


def test_a_constraint_holds_beside_the_crosses_of_other_columns():
    model = run_training(plan_of({"crossed_columns": ["a", "b"], "monotone_constraints": {"c": 1}})).model
    steps = [pa.array(np.full(len(TABLE), 1e9 + c)) for c in range(-300, 300, 40)]
    rises = np.diff([model.predict(TABLE.set_column(2, "c", step)) for step in steps], axis=0)
    assert used_crosses(model.stages[0]) and rises.min() >= -1e-12 and rises.max() > 0


def test_a_cross_weighs_the_product_of_its_columns_weights():
    plan = plan_of({"feature_weights": {"a": 2, "b": 3, "c": 0}})
    data = read_dataset(plan)
    assert data.feature_weights.by_feature[-15:].tolist() == [6] * 5 + [0] * 10
    assert run_training(plan).model.importance()["c"] == 0


def test_feature_evaluation_leaves_out_and_adds_a_columns_crosses_with_it():
    plan, design, snapshot = plan_of(eval_fraction=0.3), ExperimentDesign({"c": ["c"]}), Snapshot()
    assert run_training(design.baseline(plan), snapshot=snapshot).model.importance()["c"] == 0
    assert evaluate_sets(plan, design, snapshot, CpuBackend()).effects["c"].verdict == "useful"


def test_drift_is_reported_by_input_column(model):
    shifted = TABLE.set_column(1, "b", pa.array(TABLE["b"].to_numpy() + 50))
    with pytest.warns(DataWarning) as caught:
        model.predict(shifted)
    assert [str(each.message)[:26] for each in caught] == ["Column 'b' is out of range"]


def test_a_cross_has_its_columns_own_quantization_if_they_agree_with_a_quarter_of_the_borders():
    own = ["a:border_count=300:nan_mode=Max", "b:border_count=300:nan_mode=Max", "c:border_count=2"]
    features = read_dataset(plan_of({"per_float_feature_quantization": own, "border_count": 20})).features
    pairs = zip(features.space.numeric, features.borders, strict=True)
    assert {(each.columns, len(borders), each.missing_is_largest) for each, borders in pairs if each.cross} == {
        (("a", "b"), 75, True),
        (("a", "c"), 5, False),
        (("b", "c"), 5, False),
    }


def test_forbidding_missing_values_does_not_forbid_zero_over_zero():
    table = pa.table({"a": [0.0, 1, 2, 0], "b": [0.0, 0, 1, 3], "y": [1.5, 2, 3, 4]})
    result = train(table, "y", {"crossed_columns": ["a", "b"], "nan_mode": "Forbidden", "iterations": 5})
    assert np.isfinite(result.model.predict(table)).all()


@pytest.mark.parametrize("params", [{"data_partition": "DocParallel", "max_ctr_complexity": 1}, {"border_count": 300}])
def test_shards_train_the_same_model(params):
    assert_same(plan_of(params | {"iterations": 8}, eval_fraction=0.2))


def test_threads_train_the_same_model(model, monkeypatch):
    monkeypatch.setattr(quantization, "host_threads", lambda options, rows: 3)
    assert run_training(plan_of()).model.fingerprint == model.fingerprint


def test_a_snapshot_resumes_only_with_the_same_crosses(model, tmp_path):
    snapshot = snapshot_after(plan_of(), 7, tmp_path)
    assert run_training(plan_of(), snapshot=snapshot).model.fingerprint == model.fingerprint
    with pytest.raises(SnapshotError):
        run_training(plan_of({"crossed_columns": []}), snapshot=Snapshot.load(tmp_path / "snapshot"))


def test_without_crosses_the_option_is_in_no_digest_and_no_file(tmp_path):
    plan = plan_of({"crossed_columns": []})
    assert "crossed_columns" not in plan.options.model_dump()
    run_training(plan).model.save(tmp_path / "model")
    assert b"cross" not in (tmp_path / "model").read_bytes()


def test_each_stage_of_a_continued_model_has_its_own_crosses(model, tmp_path):
    model.save(tmp_path / "model")
    results = [
        run_training(plan_of({"crossed_columns": ["a", "b"]}, crossed_table(500, 2), init_model=each, eval_set=TABLE))
        for each in (model, load_model(tmp_path / "model"))
    ]
    assert results[0].model.fingerprint == results[1].model.fingerprint
    assert [len(crosses(stage)) for stage in results[0].model.stages] == [15, 5]


def test_a_file_holds_only_the_crosses_that_trees_use(tmp_path):
    # Estimated features are numbered after the crosses, so they move up in the file.
    notes = document_table(len(TABLE), "RMSE")
    target = pa.array(TABLE["y"].to_numpy() + 3 * notes["y"].to_numpy())
    table = TABLE.set_column(4, "y", target).append_column("note", notes["note"])
    model = train(table, "y", options("RMSE") | CROSSED | {"iterations": 8, "model_size_reg": 0}).model
    stage, path = model.stages[0], tmp_path / "model"
    assert 0 < len(used_crosses(stage)) < len(crosses(stage)) and model.importance()["note"] > 0
    model.save(path)
    saved, loaded = path.read_bytes(), load_model(path)
    assert set(crosses(loaded.stages[0])) == used_crosses(stage)
    np.testing.assert_array_equal(loaded.predict(table), model.predict(table))
    loaded.save(path)
    assert path.read_bytes() == saved


def test_a_combination_keeps_its_split_on_a_cross_through_the_file(model, tmp_path):
    stage = model.stages[0]
    combinations = [split for split in used_splits(stage.trees) if isinstance(split, CtrSplit)]
    split = next(each for each in combinations if any(part.feature > 8 for part in each.tensor.float_splits))
    short = replace(model, stages=[replace(stage, trees=[stump(split)])])
    short.save(tmp_path / "model")
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict(TABLE), short.predict(TABLE))


@pytest.mark.parametrize(
    ("operand", "change"),
    [("first", {"column": "c"}), ("second", {"column": "shop"}), ("second", {"deviation": 0.0})],
)
def test_a_file_with_a_wrong_cross_is_refused(model, tmp_path, operand, change):
    model.save(path := tmp_path / "model")
    header, body = unpack(path)
    header["function"]["stages"][0]["numeric"][3]["cross"][operand] |= change
    repack(path, header, body)
    with pytest.raises(InvalidInput, match="damaged"):
        load_model(path)


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
def test_shap_values_and_importances_are_by_input_column(policy):
    model = run_training(plan_of({"grow_policy": policy})).model
    table = pa.concat_tables([TABLE, AWKWARD])
    explanation = model.explain(table)
    total = explanation.base_value + explanation.contributions.sum(axis=1)
    np.testing.assert_allclose(total[:, 0], model.predict_raw(table), rtol=0, atol=1e-11)
    assert {*explanation.columns} == {*model.importance()} == {*loss_change(model, TABLE)} == {"a", "b", "c", "shop"}


def test_the_columns_of_a_cross_share_its_effect_equally(model):
    single = replace(model, stages=[replace(model.stages[0], trees=[stump(FloatSplit(3, 0.0))])])
    assert single.importance() == {"a": 50, "b": 50, "c": 0, "shop": 0}
    contributions = single.explain({"a": 3, "b": 1, "c": 0, "shop": "0"}).contributions
    assert contributions.ravel().tolist() == [0.25, 0.25, 0, 0]
