"""Models that CatBoost trained, read by `load_model` and held equal to CatBoost."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from clickhouse_cityhash.cityhash import CityHash64

from gpu_core import InvalidInput, Model, load_model, train
from gpu_core.explain.evaluation import evaluate
from gpu_core.exports.formats import EXPORTS

catboost = pytest.importorskip("catboost")

CATEGORIES = ["city", "flag", "shop"]
# Several of these are one level to Boostyard's own models, and all are apart to CatBoost.
CITIES = ["a", " a", "A", "2", "2.0", "", "nan", "München", "Mu\u0308nchen", "b\u00a0c", "true"]
TOLERANCE = 1e-9


def table(rows: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "x": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
            "city": random.choice(CITIES + ["new", "a "] * seed, rows),
            "unused": 1.0,
            "flag": random.choice(["yes", "no"] + ["perhaps"] * seed, rows),
            "shop": random.integers(-3, 5 + 2 * seed, rows),
            "z": random.normal(size=rows),
        }
    )


LEARN, NEW = table(600, 0), table(300, 1)
NEW.loc[:5, "x"] = NEW.loc[3:8, "z"] = [np.inf, -np.inf, np.nan, 1e300, -1e300, 0]
VALUE = (
    (LEARN.city.map(CITIES.index) + LEARN.shop) % 3 * (1 + (LEARN.flag == "yes") + (LEARN.z > 0))
    + LEARN.city.map(CITIES.index) / 3
    + LEARN.x.fillna(4)
)
HIGH = VALUE.median() < VALUE
GRADE = pd.qcut(VALUE, 3, labels=["low", "mid", "high"]).astype(str)


def fitted(target: Any, rows: Any = LEARN, pool: dict[str, Any] | None = None, **options: Any) -> Any:
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    data = catboost.Pool(rows, target, **{"cat_features": CATEGORIES, **(pool or {})})
    return catboost.CatBoost({"iterations": 30, "depth": 4, "max_ctr_complexity": 3, **quiet, **options}).fit(data)


def imported(theirs: Any, folder: Path, format: str = "json", **names: Any) -> Model:
    theirs.save_model(str(folder / "model"), format=format)
    return load_model(folder / "model", **names)


def assert_same_scores(ours: Model, theirs: Any, rows: Any = NEW) -> None:
    expected = theirs.predict(rows, prediction_type="RawFormulaVal")
    np.testing.assert_allclose(ours.predict_raw(rows), expected, rtol=0, atol=TOLERANCE)


@pytest.fixture(scope="module")
def classifier() -> Any:
    return fitted(HIGH, loss_function="Logloss", iterations=200)  # With fewer trees CatBoost makes no combinations.


EVERY_CTR = ["Borders:TargetBorderCount=3", "Buckets:TargetBorderCount=2", "BinarizedTargetMeanValue", "Counter"]
GROUPS = {"group_id": np.arange(len(LEARN)) // 10}
CASES: dict[str, tuple[Any, dict[str, Any]]] = {
    "missing is largest": (VALUE, {"nan_mode": "Max"}),
    "one-hot": (VALUE, {"one_hot_max_size": 20}),
    "every CTR": (VALUE, {"simple_ctr": EVERY_CTR, "combinations_ctr": EVERY_CTR}),
    "few keys kept": (VALUE, {"ctr_leaf_count_limit": 4}),
    "depthwise": (VALUE, {"grow_policy": "Depthwise"}),
    "lossguide multiclass": (GRADE, {"grow_policy": "Lossguide", "loss_function": "MultiClass"}),
    "one against all": (GRADE, {"loss_function": "MultiClassOneVsAll"}),
    "quantiles": (VALUE, {"loss_function": "MultiQuantile:alpha=0.1,0.9"}),
    "uncertainty": (VALUE, {"loss_function": "RMSEWithUncertainty"}),
    "two targets": (np.c_[VALUE, LEARN.z], {"loss_function": "MultiRMSE", "one_hot_max_size": 20}),
    "probabilities": (HIGH * 0.8, {"loss_function": "CrossEntropy"}),
    "ranking": (HIGH * 1.0, {"loss_function": "YetiRank", "pool": GROUPS}),
    "pairwise ranking": (HIGH * 1.0, {"loss_function": "YetiRankPairwise", "pool": GROUPS}),
}


@pytest.mark.parametrize("case", CASES)
def test_raw_scores_are_catboosts_and_survive_an_export(case: str, tmp_path: Path) -> None:
    target, options = CASES[case]
    ours = imported(theirs := fitted(target, **options), tmp_path)
    assert_same_scores(ours, theirs)
    ours.save(tmp_path / "export", "catboost")
    finite = NEW.assign(x=NEW.x.clip(-1e30, 1e30), z=NEW.z.clip(-1e30, 1e30))
    assert_same_scores(ours, catboost.CatBoost().load_model(str(tmp_path / "export"), format="json"), finite)


def test_cbm_with_every_kind_of_combination_saves_as_a_native_file(classifier: Any, tmp_path: Path) -> None:
    ours = imported(classifier, tmp_path, "cbm", target="high")
    tensors = ours.stages[0].ctr_tables
    assert any(len(each.categories) > 1 for each in tensors)
    assert any(each.float_splits for each in tensors) and any(each.one_hot_splits for each in tensors)
    ours.save(tmp_path / "native")
    again = load_model(tmp_path / "native")
    assert (again.fingerprint, again.target, again.features) == (ours.fingerprint, "high", tuple(LEARN))
    assert_same_scores(again, classifier)


def test_plain_rows_and_files_score_as_frames_do(classifier: Any, tmp_path: Path) -> None:
    ours = imported(classifier, tmp_path)
    expected, ascii_only = ours.predict_raw(NEW), NEW.city.map(str.isascii).to_numpy()
    inputs = ours.reader.plain.read(NEW[ascii_only].to_dict("records"))
    assert inputs is not None
    np.testing.assert_array_equal(ours.score(inputs), expected[ascii_only])
    np.testing.assert_array_equal(ours.predict_raw(NEW.to_dict("records")), expected)
    NEW.to_parquet(tmp_path / "rows.parquet")
    np.testing.assert_array_equal(ours.predict_raw(tmp_path / "rows.parquet"), expected)
    NEW.to_csv(tmp_path / "rows.csv", index=False)
    as_written = ascii_only & (NEW.city == NEW.city.str.strip())  # A file of text is trimmed and composed.
    np.testing.assert_array_equal(ours.predict_raw(tmp_path / "rows.csv")[as_written], expected[as_written])


def test_values_that_catboost_refuses_take_the_spelling_that_it_learned(tmp_path: Path) -> None:
    typed = LEARN.assign(city=LEARN.shop.where(LEARN.shop > 0).astype(float), flag=LEARN.flag == "yes")
    written = typed.assign(city=typed.city.map(str), flag=typed.flag.map(str))  # "1.0", "nan" and "True"
    ours = imported(theirs := fitted(VALUE, written), tmp_path)
    for rows in (typed, typed.to_dict("records")):
        np.testing.assert_allclose(ours.predict_raw(rows), theirs.predict(written), rtol=0, atol=TOLERANCE)


def test_boolean_categories_score_as_in_catboost(tmp_path: Path) -> None:
    rows = LEARN.assign(flag=LEARN.flag == "yes")
    assert_same_scores(imported(theirs := fitted(VALUE, rows), tmp_path), theirs, rows)


def test_scale_bias_and_sums_of_models_are_kept(tmp_path: Path) -> None:
    theirs = catboost.sum_models([fitted(VALUE), fitted(VALUE, depth=2)], [0.3, 0.7])
    theirs.set_scale_and_bias(0.37, 12.5)
    assert_same_scores(imported(theirs, tmp_path), theirs)


def test_large_values_round_as_in_catboost(tmp_path: Path) -> None:
    assert_same_scores(imported(theirs := fitted(VALUE * 1e9), tmp_path), theirs)


def test_unnamed_features_are_named_by_index(tmp_path: Path) -> None:
    ours = imported(theirs := fitted(VALUE, LEARN.to_numpy(), {"cat_features": [1, 3, 4]}), tmp_path)
    assert ours.features == tuple("012345")
    assert_same_scores(ours, theirs, NEW.to_numpy())


@pytest.mark.parametrize("labels", [GRADE, HIGH, HIGH * 2.5, LEARN.shop % 3 * 2])
def test_labels_and_probabilities_are_catboosts(labels: Any, tmp_path: Path) -> None:
    theirs = fitted(labels, loss_function="MultiClass" if labels.nunique() > 2 else "Logloss")
    ours = imported(theirs, tmp_path)
    assert list(map(repr, ours.classes)) == list(map(repr, theirs.classes_.tolist()))
    assert ours.predict(NEW).tolist() == theirs.predict(NEW, "Class").ravel().tolist()
    np.testing.assert_allclose(ours.predict_proba(NEW), theirs.predict(NEW, "Probability"), atol=TOLERANCE)


def test_threshold_and_class_weights_are_kept(tmp_path: Path) -> None:
    theirs = fitted(HIGH, loss_function="Logloss", class_weights=[1, 4])
    theirs.get_metadata()["binclass_probability_threshold"] = "0.8"
    ours = imported(theirs, tmp_path)
    assert ours.threshold == 0.8
    odds = ours.predict_proba(NEW, corrected=True)
    np.testing.assert_allclose(4 * odds[:, 1] / odds[:, 0], np.exp(ours.predict_raw(NEW)))


def test_shap_values_and_importance_are_catboosts(tmp_path: Path) -> None:
    ours = imported(theirs := fitted(VALUE, max_ctr_complexity=1), tmp_path)
    expected = theirs.get_feature_importance(catboost.Pool(NEW, cat_features=CATEGORIES), type="ShapValues")
    np.testing.assert_allclose(ours.explain(NEW).contributions[..., 0], expected[:, :-1], atol=TOLERANCE)
    np.testing.assert_allclose([ours.importance()[name] for name in LEARN], theirs.get_feature_importance(), atol=1e-6)


@pytest.mark.slow
def test_continued_model_starts_from_the_import_and_exports(classifier: Any, tmp_path: Path) -> None:
    onnxruntime = pytest.importorskip("onnxruntime")
    first, rows = imported(classifier, tmp_path), LEARN[LEARN.city.isin(["a", "A", "2", "nan"])]
    model = train(
        rows.assign(high=HIGH), "high", init_model=tmp_path / "model", params={"iterations": 5, "learning_rate": 1e-9}
    ).model
    expected = model.predict_raw(rows)
    assert (model.target, model.tree_count) == ("high", 205)
    np.testing.assert_allclose(expected, first.predict_raw(rows), atol=1e-6)

    model.save(tmp_path / "export", "catboost")
    assert_same_scores(
        model, catboost.CatBoost().load_model(str(tmp_path / "export"), format="json"), rows[list(model.features)]
    )
    for each in (first, model):
        each.save(tmp_path / "export", "onnx")
        feed = {}
        for column in EXPORTS["onnx"].expected_input(each).columns:
            cells = rows[column.source].tolist()
            if column.type == "int64":
                cells = np.array([CityHash64(str(cell)) for cell in cells], np.uint64).astype(np.int32)
            values = (
                np.array(list(map(str, cells)), object) if column.type == "string" else np.array(cells, column.type)
            )
            feed[column.name] = values[:, None]
        [raw] = onnxruntime.InferenceSession(tmp_path / "export").run(["raw"], feed)
        np.testing.assert_allclose(raw, each.predict_raw(rows), rtol=0, atol=TOLERANCE)


@pytest.mark.slow
def test_ctr_types_of_the_gpu_trainer_are_read(tmp_path: Path) -> None:
    ctrs = ["FloatTargetMeanValue", "FeatureFreq"]
    rows = LEARN[LEARN.city.isin(["a", "A", "2", "nan"])].assign(value=VALUE).drop(columns="flag")
    train(rows, "value", params={"iterations": 30, "simple_ctr": ctrs, "combinations_ctr": ctrs}).model.save(
        tmp_path / "export", "catboost"
    )
    assert {ctr["ctr_type"] for ctr in json.loads((tmp_path / "export").read_text())["features_info"]["ctrs"]} == {
        *ctrs
    }
    ours, theirs = load_model(tmp_path / "export"), catboost.CatBoost().load_model(str(tmp_path / "export"), "json")
    assert_same_scores(ours, theirs, NEW[list(ours.features)])


@pytest.mark.parametrize("loss", ["YetiRankPairwise", "YetiRank:mode=NDCG"])
def test_ranker_is_evaluated_once_it_has_its_groups(loss: str, tmp_path: Path) -> None:
    theirs = fitted(HIGH * 1.0, pool=GROUPS, loss_function=loss, iterations=5)
    rows = pa.table(LEARN.assign(high=HIGH * 1.0, query=GROUPS["group_id"]))
    with pytest.raises(InvalidInput, match="`group_id`"):
        evaluate(imported(theirs, tmp_path, target="high"), rows)
    assert 0.5 < evaluate(imported(theirs, tmp_path, target="high", group_id="query"), rows).metrics["NDCG"] <= 1


def test_text_feature_is_refused_by_name(tmp_path: Path) -> None:
    rows = LEARN.assign(review=np.where(HIGH, "good fine nice shop", "bad poor dull shop"))
    theirs = fitted(HIGH, rows, {"text_features": ["review"]}, loss_function="Logloss", iterations=3)
    with pytest.raises(InvalidInput, match="text feature 'review'"):
        imported(theirs, tmp_path, "cbm")


@pytest.mark.parametrize(
    ("options", "names", "message"),
    [
        ({"loss_function": "Cox"}, {}, "the loss 'Cox'"),
        ({"simple_ctr": ["Borders:TargetBorderCount=1", "Borders:TargetBorderCount=3"]}, {}, "two TargetBorderCount"),
        ({}, {"target": "x"}, "one of the model's features"),
        ({}, {"target": ["a", "b"]}, "needs 1 distinct"),
    ],
)
def test_refusal_names_its_cause(options: dict[str, Any], names: dict[str, Any], message: str, tmp_path: Path) -> None:
    with pytest.raises(InvalidInput, match=message):
        imported(fitted(VALUE, **options), tmp_path, **names)


def test_tables_that_catboosts_json_loses_are_refused(tmp_path: Path) -> None:
    with pytest.raises(InvalidInput, match="CTRs of several targets"):
        imported(fitted(np.c_[VALUE, LEARN.z], loss_function="MultiRMSE"), tmp_path)
    summed = catboost.sum_models([fitted(VALUE), fitted(-VALUE)], ctr_merge_policy="KeepAllTables")
    with pytest.raises(InvalidInput, match="KeepAllTables"):
        imported(summed, tmp_path)


def test_cbm_without_catboost_names_the_extra(classifier: Any, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("gpu_core.imports.catboost_json.find_spec", lambda _: None)
    with pytest.raises(InvalidInput, match=r"boostyard\[catboost\]"):
        imported(classifier, tmp_path, "cbm")


@pytest.mark.parametrize("format", ["json", "cbm"])
def test_file_cut_short_is_called_damaged(classifier: Any, format: str, tmp_path: Path) -> None:
    classifier.save_model(str(path := tmp_path / "model"), format=format)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InvalidInput, match="damaged"):
        load_model(path)


def test_any_changed_value_is_refused_or_scores(tmp_path: Path) -> None:
    fitted(HIGH, loss_function="Logloss", iterations=6).save_model(str(path := tmp_path / "model"), format="json")
    text, random, refused = path.read_text(), np.random.default_rng(0), 0
    for _ in range(150):
        holder = document = json.loads(text)
        while True:
            key = list(holder if isinstance(holder, dict) else range(len(holder)))[random.integers(len(holder))]
            if not (isinstance(holder[key], dict | list) and holder[key] and random.random() < 0.85):
                break
            holder = holder[key]
        holder[key] = [None, -1, 99, 10**30, 1e300, "x", [], {}][random.integers(8)]
        path.write_text(json.dumps(document))
        try:
            assert len(load_model(path).predict_raw(NEW[:5])) == 5
        except InvalidInput:
            refused += 1
    assert refused > 50
