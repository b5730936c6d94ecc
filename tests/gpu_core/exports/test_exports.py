import json
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from typing import get_args

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pytest

from gpu_core import InvalidInput, load_model, train
from gpu_core.exports import onnx_file, onnx_graph
from gpu_core.exports.formats import EXPORTS
from gpu_core.features.dates import DATE_PARTS, date_part
from gpu_core.features.space import NAN_BORDER
from gpu_core.model.trees import Ctr, CtrSplit, FloatSplit, OneHotSplit, Tensor, Tree, used_splits
from gpu_core.objectives.labels import Labels
from gpu_core.options.ctr_descriptions import CtrType
from tests.gpu_core import catboost_child
from tests.gpu_core.crossed_tables import AWKWARD, CROSSED, crossed_table
from tests.gpu_core.export_inputs import make_columns
from tests.gpu_core.features.test_single_rows import PEOPLE
from tests.gpu_core.model.test_outputs import TABLE, TARGETS, trained
from tests.gpu_core.random_models import RandomStage, random_table
from tests.gpu_core.seeded_tables import mixed_table

LEARN = random_table(0, 600)
NEW = pa.concat_tables([LEARN.slice(0, 200), random_table(1, 300, unseen=2)])
COLLIDING = ("id107331", "id43319")
COUNTER = Ctr("Counter", 0, 0.0, 1.0, 0.0, 3.0)


@pytest.fixture(scope="module")
def child():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool


@pytest.fixture
def check(child, tmp_path):
    """Export to both formats, require the model's own outputs from each, and return what each gave."""

    def check(model, table):
        replies = run_catboost(child, model, table, tmp_path / "m.json"), run_onnx(model, table, tmp_path / "m.onnx")
        for reply in replies:
            # Every split must go the same way. Only the order in which float64 leaves are added differs.
            np.testing.assert_allclose(reply["raw"], model.predict_raw(table), rtol=1e-12, atol=1e-12)
            if model.classes:
                np.testing.assert_allclose(reply["probabilities"], model.predict_proba(table), atol=1e-9)
                assert reply["prediction"].tolist() == model.predict(table).tolist()
        return replies

    return check


def run_catboost(child, model, table, path):
    model.save(path, format="catboost")
    statement = json.loads(json.loads(path.read_bytes())["model_info"]["boostyard_input"])
    assert statement == EXPORTS["catboost"].expected_input(model).model_dump()
    baseline = np.column_stack([table[name] for name in statement["baseline"]]) if statement["baseline"] else None
    return child.submit(catboost_child.score, str(path), make_columns(statement, table), baseline).result()


def run_onnx(model, table, path):
    model.save(path, format="onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    statement = json.loads(session.get_modelmeta().custom_metadata_map["boostyard_input"])
    assert statement == EXPORTS["onnx"].expected_input(model).model_dump()
    outputs = session.run(None, {name: values[:, None] for name, values in make_columns(statement, table).items()})
    reply = {output.name: values for output, values in zip(session.get_outputs(), outputs, strict=True)}
    return reply | {"names": [each.name for each in session.get_inputs()]}


def test_labels_follow_the_threshold_in_both_formats(check):
    table = mixed_table("Logloss", 400)
    model = train(table, "y", {"iterations": 20, "threshold": 0.8}).model
    assert (model.predict(table) != (model.predict_raw(table) > 0)).any()
    check(model, table)


def stumps(learn, splits, **options):
    trees = [Tree((split,), np.array([[0.0], [1.0 + n]]), np.ones(2)) for n, split in enumerate(splits)]
    return replace(RandomStage.grow(learn, [], **options), trees=trees)


def with_column(table, name, values):
    return table.set_column(table.column_names.index(name), name, pa.array(values))


def with_strangers(table):
    """Unseen and missing categories, and missing and infinite numbers."""
    for name, odd in {"large": ["new", None], "flag": [None, "new"], "gaps": [np.inf, -np.inf], "a": [None]}.items():
        values = table[name].to_pylist()
        table = with_column(table, name, [odd[n % len(odd)] if n % 7 == len(name) else x for n, x in enumerate(values)])
    return table


def with_times(table, start):
    """A date that the target depends on in several ways, and a number that float32 cannot resolve."""
    rng = np.random.default_rng(start)
    seconds = start + rng.integers(0, 3 * 365 * 86_400, len(table))
    serial = 1e12 + start + rng.integers(0, 1000, len(table))
    effect = sum(2 * (x > np.median(x)) for x in [serial, *(date_part(seconds * 1.0, part) for part in DATE_PARTS)])
    table = with_column(table, "y", table["y"].to_numpy() + effect).append_column("serial", pa.array(serial))
    return table.append_column("when", pa.array(seconds, pa.timestamp("s"), mask=rng.random(len(table)) < 0.05))


@pytest.mark.parametrize("loss", ["RMSE", "Logloss", "CrossEntropy", "MultiClass"])
def test_trained_models_score_the_same_in_catboost_and_onnxruntime(check, child, tmp_path, loss):
    model = train(mixed_table(loss, 1500), "y", {"loss_function": loss, "iterations": 40, "learning_rate": 0.3}).model
    assert any(len(tensor.categories) > 1 for tensor in model.stages[0].ctr_tables)
    table = with_strangers(mixed_table(loss, 400, seed=1))
    from_catboost, from_onnx = check(model, table)
    assert from_catboost["names"] == from_onnx["names"] == list(model.features)
    weights = child.submit(catboost_child.leaf_weights, str(tmp_path / "m.json")).result()
    assert weights == [tree.leaf_weights.tolist() for tree in model.stages[0].trees]
    np.testing.assert_allclose(from_onnx["prediction"], model.predict(table), atol=1e-12)


def test_a_model_without_categories_is_carried(check):
    table = mixed_table("RMSE", 500).select(["a", "b", "gaps", "y"])
    check(train(table, "y", {"iterations": 10, "nan_mode": "Max"}).model, with_strangers(mixed_table("RMSE", 200, 1)))


def test_crosses_are_computed_by_onnx_and_listed_for_catboost(check):
    first = train(crossed_table(800), "y", CROSSED).model
    params = CROSSED | {"nan_mode": "Max", "grow_policy": "Depthwise"}
    model = train(crossed_table(500, seed=1), "y", params, init_model=first).model
    from_catboost, from_onnx = check(model, pa.concat_tables([crossed_table(500, seed=2), AWKWARD]))
    assert from_onnx["names"] == list(model.features)
    assert {"a-b", "a*b", "a/b"} < set(from_catboost["names"])


def test_every_border_of_every_cross_is_exported_exactly(check):
    model = train(crossed_table(800), "y", CROSSED | {"iterations": 1}).model
    stage, table = model.stages[0], pa.concat_tables([crossed_table(30, seed=1), AWKWARD])
    trees = [
        Tree((FloatSplit(number, float(border)),), np.array([[0.0], [1.0]]), np.ones(2))
        for number, feature in enumerate(stage.space.numeric)
        for border in feature.values(feature.select(*(table[name].to_numpy() for name in feature.columns)))
        if np.isfinite(border)
    ]
    check(replace(model, stages=[replace(stage, trees=trees)]), table)


def test_exports_ask_only_for_the_crosses_that_trees_use():
    model = train(crossed_table(800), "y", CROSSED | {"iterations": 1}).model
    stump = Tree((FloatSplit(4, 0.5),), np.array([[0.0], [1.0]]), np.ones(2))
    model = replace(model, stages=[replace(model.stages[0], trees=[stump])])
    *plain, crossed = EXPORTS["catboost"].expected_input(model).model_dump()["columns"]
    assert crossed["name"] == "a*b" and [column["source"] for column in plain] == list(model.features)
    assert not any("cross" in column for column in plain)
    assert [column.type for column in EXPORTS["onnx"].expected_input(model).columns[:2]] == ["float64"] * 2


@pytest.mark.parametrize("kind", get_args(CtrType))
def test_each_ctr_type_is_carried_as_training_sets_it_up(check, kind):
    params = {"iterations": 10, "simple_ctr": [kind], "combinations_ctr": [kind]}
    model = train(mixed_table("RMSE", 800), "y", params).model
    assert {split.ctr.type for split in used_splits(model.stages[0].trees) if isinstance(split, CtrSplit)} == {kind}
    check(model, with_strangers(mixed_table("RMSE", 300, seed=1)))


@pytest.mark.parametrize(("dimensions", "nan_mode"), [(1, "Min"), (3, "Max")])
def test_every_ctr_type_and_kind_of_combination_is_carried(check, dimensions, nan_mode):
    grown = RandomStage.grow(LEARN, [0, 1, 9, 0, *[6] * 20], dimensions, nan_mode)
    ctr_splits = [split for split in used_splits(grown.trees) if isinstance(split, CtrSplit)]
    assert {split.ctr.type for split in ctr_splits} == set(get_args(CtrType))
    assert any(split.tensor.float_splits and split.tensor.one_hot_splits for split in ctr_splits)
    check(grown.model(), NEW)


@pytest.mark.parametrize(("nan_mode", "border"), [("Min", -NAN_BORDER), ("Max", NAN_BORDER)])
def test_an_infinity_is_not_taken_for_a_missing_value(check, nan_mode, border):
    model = stumps(LEARN, [FloatSplit(0, border)], nan_mode=nan_mode).model()
    for reply in check(model, with_column(LEARN.slice(0, 4), "x", [None, -np.inf, 0.0, np.inf])):
        assert reply["raw"][0] != reply["raw"][1] == reply["raw"][2] == reply["raw"][3]


def test_stages_keep_their_own_levels_tables_and_side_for_missing_values(check):
    learn_sets = [(LEARN, "Min"), (random_table(5, 100, unseen=1), "Max"), (random_table(6, 300), "Min")]
    splits = [CtrSplit(Tensor((1,)), COUNTER, 2.0), CtrSplit(Tensor((1, 2), (FloatSplit(0, 0.5),)), COUNTER, 0.1)]
    grown = [stumps(learn, [*splits, OneHotSplit(1, 4)], nan_mode=mode) for learn, mode in learn_sets]
    from_catboost, from_onnx = check(replace(grown[0].model(), stages=[each.stage() for each in grown]), NEW)
    assert from_catboost["names"] == ["a", "b", "c", "d", "x", "x_", "y", "y_"]
    assert from_onnx["names"] == ["a", "b", "c", "d", "x", "y"]


def test_a_continued_model_with_dates_and_offsets_is_carried(check, tmp_path):
    weeks = [with_times(mixed_table("RMSE", 1000, seed), 1_700_000_000 + 500 * seed) for seed in range(3)]
    params = {"iterations": 30, "learning_rate": 0.1}
    train(weeks[1], "y", params, init_model=train(weeks[0], "y", params).model).model.save(tmp_path / "native")
    model = load_model(tmp_path / "native")
    used = {
        stage.space.numeric[split.feature]
        for stage in model.stages
        for split in used_splits(stage.trees)
        if isinstance(split, FloatSplit)
    }
    offsets = {feature.offset for feature in used if feature.column == "serial"}
    assert len(offsets) == 2 and len({feature.part for feature in used}) > 4
    from_catboost, from_onnx = check(model, with_strangers(weeks[2]))
    assert {"when.weekday", *(f"serial-{offset}" for offset in offsets)} < set(from_catboost["names"])
    assert from_onnx["names"] == list(model.features)


@pytest.mark.parametrize("part", DATE_PARTS)
def test_the_onnx_graph_knows_the_calendar(part):
    seconds = np.append(np.arange(-140_000, 160_000) * 86_399.25, np.nan)  # from 1586 to 2408
    graph = onnx_graph.Graph(["time"])
    graph.output("part", onnx_file._date_part(graph.input("time", np.float64, ""), part), 1)
    [values] = onnxruntime.InferenceSession(graph.encode({})).run(None, {"time": seconds[:, None]})
    np.testing.assert_array_equal(values[:, 0], date_part(seconds, part))


@pytest.mark.parametrize("baseline", [("start",), ("third", "first", "second")])
def test_scores_start_from_the_baseline(check, baseline):
    table = NEW
    for seed, name in enumerate(baseline):
        # CatBoost rounds a Pool's baseline to float32.
        table = table.append_column(name, pa.array(np.random.default_rng(seed).random(len(NEW), np.float32)))
    check(replace(RandomStage.grow(LEARN, [3, 3], len(baseline)).model(), baseline=baseline), table)


@pytest.mark.parametrize(("depths", "dimensions"), [([], 1), ([], 3), ([0, 0], 1), ([0], 3)])
def test_a_model_without_splits_predicts_its_constant(check, depths, dimensions):
    check(RandomStage.grow(LEARN, depths, dimensions).model(), NEW)


@pytest.mark.parametrize("classes", [("yes", "nö"), (False, True), (7, -1), (2.5, 1.0), ("z", "b", "a"), (2**60, 3, 1)])
def test_classes_keep_their_order_and_type(check, classes):
    model = RandomStage.grow(LEARN, [3] * 6, 1 if len(classes) == 2 else 3).model()
    loss, output = ("Logloss", "binary") if len(classes) == 2 else ("MultiClass", "multiclass")
    model = replace(model, loss=loss, output=output, labels=Labels(classes))
    for reply in check(model, NEW):
        assert [type(label) for label in set(reply["prediction"].tolist())][:2] == [type(classes[0])] * 2


@pytest.mark.parametrize("loss", TARGETS)
def test_every_kind_of_output_is_predicted_alike(check, loss):
    model = trained(loss)
    from_catboost, from_onnx = check(model, TABLE)
    if model.classes is None:
        np.testing.assert_allclose(from_onnx["prediction"], model.predict(TABLE), rtol=1e-10)
    if model.output == "multilabel":
        for reply in (from_catboost, from_onnx):
            np.testing.assert_allclose(reply["probabilities"], model.predict_proba(TABLE), atol=1e-9)
    elif model.output in ("log_value", "normal"):
        values = from_catboost["values"] ** ([1, 0.5] if model.output == "normal" else 1)
        np.testing.assert_allclose(values, model.predict(TABLE), rtol=1e-6)


def test_false_can_be_the_positive_class(check):
    model = replace(
        RandomStage.grow(LEARN, [3] * 6).model(), loss="Logloss", output="binary", labels=Labels((True, False))
    )
    from_catboost, from_onnx = check(model, NEW)
    assert (from_catboost["prediction"].dtype.kind, from_onnx["prediction"].dtype.kind) == ("i", "b")
    assert "written as 1 and 0" in EXPORTS["catboost"].expected_input(model).model_dump_json()


def test_keys_wider_than_64_bits_are_carried(check):
    base = np.random.default_rng(0).integers(0, 2000, (400, 16))
    learn = pa.table({f"c{k:02}": base[np.arange(600) % 400, k].astype(str) for k in range(16)})
    model = stumps(learn, [CtrSplit(Tensor(tuple(range(16))), COUNTER, border) for border in (0.5, 1.5)]).model()
    check(model, pa.concat_tables([learn, *(with_column(learn, c, np.roll(learn[c], 1)) for c in ("c00", "c15"))]))


def test_features_may_have_more_borders_and_one_hot_values_than_a_byte_holds(check):
    floats = [FloatSplit(0, border) for border in np.linspace(-2, 2, 600, dtype=np.float32).tolist()]
    one_hots = [OneHotSplit(3, code) for code in range(290)]
    tensors = [Tensor((0,), (floats[n],), (one_hots[n % 290],)) for n in (0, 253, 254, 255, 289, 400, 599)]
    ctrs = [CtrSplit(tensor, COUNTER, border) for tensor in tensors for border in (0.001, 1.0, 2.5)]
    check(stumps(LEARN, [*floats, *one_hots, *ctrs]).model(), pa.concat_tables([LEARN, NEW]))


def test_odd_column_names_and_categories_are_carried(check):
    texts = ["München", "日本", "x" * 100, 'a"b', None, "nan"]
    table = pa.table({"raw": texts, "raw_": [1.0, 2, 3, 4, 5, 6], "#0": [6.0, 5, 4, 3, 2, 1]})
    _, from_onnx = check(stumps(table, [OneHotSplit(0, code) for code in range(6)]).model(), table)
    assert from_onnx["names"] == ["#0", "raw__", "raw_"]


@pytest.mark.parametrize("rows", [0, 1])
def test_onnx_scores_the_smallest_batches(tmp_path, rows):
    model, table = RandomStage.grow(LEARN, [4] * 5, 3).model(), NEW.slice(0, rows)
    np.testing.assert_allclose(run_onnx(model, table, tmp_path / "m")["raw"], model.predict_raw(table), atol=1e-12)


@pytest.mark.parametrize("split", [OneHotSplit(0, 0), CtrSplit(Tensor((0,)), COUNTER, 1.5)])
def test_a_hash_collision_that_matters_is_refused_by_catboost_alone(tmp_path, split):
    table = pa.table({"id": [*COLLIDING, COLLIDING[0]]})
    model = stumps(table, [split]).model()
    with pytest.raises(InvalidInput, match="'id107331' and 'id43319' in column 'id'"):
        model.save(tmp_path / "m", format="catboost")
    assert not (tmp_path / "m").exists()
    np.testing.assert_allclose(run_onnx(model, table, tmp_path / "m")["raw"], model.predict_raw(table))


def test_a_hash_collision_between_stages_is_refused(tmp_path):
    first, second = (stumps(pa.table({"id": [text, "z"]}), [OneHotSplit(0, 0)]) for text in COLLIDING)
    with pytest.raises(InvalidInput, match="'id107331' and 'id43319'"):
        replace(first.model(), stages=[first.stage(), second.stage()]).save(tmp_path / "m", format="catboost")


def test_a_hash_collision_that_changes_no_score_is_exported(check):
    table = pa.table({"id": [*COLLIDING, *COLLIDING, COLLIDING[0], "z"]})
    check(stumps(table, [OneHotSplit(0, 2), CtrSplit(Tensor((0,)), COUNTER, 1.0)]).model(), table)


@pytest.mark.parametrize("size", [1e-12, 1e20])
def test_mean_targets_of_any_size_are_carried(check, size):
    mean = Ctr("FloatTargetMeanValue", 0, 0.0, 1.0, 0.0, 1.0)
    grown = stumps(LEARN, [CtrSplit(Tensor((2,)), mean, float(np.float32(size * x))) for x in (0.2, 0.4, 0.6)])
    check(replace(grown, targets=replace(grown.targets, unit=size * 2.0**-40)).model(), NEW)


def test_what_a_format_cannot_hold_is_refused_with_the_reason(tmp_path, monkeypatch):
    huge_prior = CtrSplit(Tensor((2,)), Ctr("FloatTargetMeanValue", 0, 1e30, 1.0, 0.0, 1.0), 2.0**97)
    model, path = stumps(LEARN, [huge_prior]).model(), tmp_path / "m"
    with pytest.raises(InvalidInput, match="sums and priors differ too much"):
        model.save(path, format="catboost")
    with pytest.raises(InvalidInput, match="cannot hold 9223372036854775808"):
        replace(model, loss="Logloss", output="binary", labels=Labels((1, 2**63))).save(path, format="onnx")
    with pytest.raises(InvalidInput, match="Choose from native, catboost, onnx"):
        model.save(path, format="pmml")
    monkeypatch.setattr(onnx_graph, "_MOST_BYTES", 1000)
    with pytest.raises(InvalidInput, match="too large for an ONNX file"):
        model.save(path, format="onnx")


def test_the_exporters_libraries_are_not_needed_until_a_file_is_written():
    code = "import sys, gpu_core.exports.formats; print({'onnx', 'clickhouse_cityhash'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_average_of_a_preset_exports(check):
    model = train(mixed_table("Logloss", 300), "y", {"iterations": 4}, preset="best").model
    check(model, mixed_table("Logloss", 100, seed=1))


@pytest.mark.slow
@pytest.mark.parametrize("table", [PEOPLE, PEOPLE.filter(np.arange(400) % 4 > 0).drop_columns("town")])
def test_a_model_without_the_names_of_single_rows(check, table):
    check(train(table, "y", {"iterations": 8, "depth": 3}).model, PEOPLE)
