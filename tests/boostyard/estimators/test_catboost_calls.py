"""The calls of a CatBoost script. Where a result has one right answer, CatBoost gives it, on the same trees."""

import pickle
import sys
from types import SimpleNamespace

import catboost
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GroupKFold, KFold

from boostyard.estimators import (
    BoostyardClassifier,
    BoostyardRegressor,
    CatBoost,
    CatBoostClassifier,
    CatBoostError,
    CatBoostRanker,
    CatBoostRegressor,
    MetricVisualizer,
    Pool,
    cv,
    metrics,
    sum_models,
    train,
)
from gpu_core import Callback, CustomMetric, DataWarning

QUICK = {"iterations": 8, "learning_rate": 0.3, "depth": 3, "thread_count": 1}


def table(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.normal(size=rows), "shop": rng.choice(list("abcde"), rows), "age": rng.random(rows)})
    return X, (5 + X["size"] + (X["shop"] < "c") + X["age"] * rng.random(rows)).to_numpy()


X, Y = table()
NEW_X, NEW_Y = table(50, seed=1)
NUMBERS = X[["size", "age"]].to_numpy()
GROUPS = np.arange(120) % 12
LABELS = {"RMSE": Y, "Logloss": (Y > 5.5) * 1, "MultiClass": np.array(["low", "mid", "high"])[np.digitize(Y, [5, 6])]}


@pytest.fixture(scope="module", params=[*LABELS, "Depthwise"])
def pair(request, tmp_path_factory):
    """A model that CatBoost trained, in CatBoost and here, with the same pool in each."""
    loss, shape = ("RMSE", {"grow_policy": "Depthwise"}) if request.param == "Depthwise" else (request.param, {})
    name, path = (
        "CatBoostRegressor" if loss == "RMSE" else "CatBoostClassifier",
        tmp_path_factory.mktemp("m") / "m.json",
    )
    theirs = getattr(catboost, name)(**QUICK, **shape, loss_function=loss, verbose=0, allow_writing_files=False)
    theirs.fit(X, LABELS[loss], cat_features=["shop"]).save_model(path, format="json")
    rows = {"data": X[:60], "label": LABELS[loss][:60], "cat_features": ["shop"], "weight": 1 + GROUPS[:60] % 2}
    ours = globals()[name]().load_model(path, format="json")
    return SimpleNamespace(loss=loss, ours=ours, theirs=theirs, pool=Pool(**rows), their_pool=catboost.Pool(**rows))


@pytest.fixture(scope="module")
def regressor():
    return CatBoostRegressor(**QUICK).fit(Pool(X, Y, cat_features=["shop"]), eval_set=Pool(NEW_X, NEW_Y))


def test_prediction_types_and_tree_ranges_are_catboosts(pair):
    kinds = ["Exponent"] if pair.loss == "RMSE" else ["Probability", "LogProbability"]
    for kind in ("RawFormulaVal", *kinds):
        for trees in ((0, 0), (0, 3), (2, 7)):
            # CatBoost's exponential is an approximation.
            expected = pair.theirs.predict(NEW_X, kind, *trees)
            np.testing.assert_allclose(pair.ours.predict(NEW_X, kind, *trees), expected, rtol=1e-5)
    staged = [list(model.staged_predict(NEW_X, "RawFormulaVal", 1, 8, 3)) for model in (pair.ours, pair.theirs)]
    np.testing.assert_allclose(*staged, atol=1e-9)


def test_eval_metrics_and_importance_on_a_pool_are_catboosts(pair):
    expected = pair.theirs.eval_metrics(pair.their_pool, [pair.loss], eval_period=3)[pair.loss]
    assert pair.ours.eval_metrics(pair.pool, [pair.loss], eval_period=3) == {pair.loss: pytest.approx(expected)}
    ours = pair.ours.get_feature_importance(pair.pool, prettified=True)
    theirs = pair.theirs.get_feature_importance(pair.their_pool, prettified=True)
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, rtol=1e-6)


def test_shap_values_have_catboosts_shape_and_add_up_to_the_score(pair):
    values = pair.ours.get_feature_importance(pair.pool, type="ShapValues")
    assert values.shape == pair.theirs.get_feature_importance(pair.their_pool, type="ShapValues").shape
    np.testing.assert_allclose(values.sum(axis=-1), pair.ours.predict(pair.pool, "RawFormulaVal"), atol=1e-9)


def test_a_pool_trains_the_model_that_its_parts_do():
    weight, objects = 1 + GROUPS % 3, X.to_numpy()
    expected = CatBoostRegressor(**QUICK).fit(X, Y, ["shop"], weight).predict(X)
    named = Pool(objects, Y, [1], weight=weight, feature_names=X.columns)
    for pool in (Pool(X, Y, ["shop"], weight=weight), named):
        model = CatBoostRegressor(**QUICK).fit(pool)
        assert np.array_equal(model.predict(pool), expected)
        assert (model.feature_names_, model.get_cat_feature_indices()) == (["size", "shop", "age"], [1])
        assert model.score(pool) == model.score(X, Y, weight)
    part = named.slice([4, 2])
    assert (part.shape, part.get_label().tolist(), part.get_weight().tolist()) == ((2, 3), [Y[4], Y[2]], [2, 3])


def test_a_sparse_matrix_is_its_dense_array():
    dense = np.where(NUMBERS > 0.5, NUMBERS, 0)
    expected = CatBoostRegressor(**QUICK).fit(dense, Y).predict(dense)
    model = CatBoostRegressor(**QUICK).fit(Pool(sparse.coo_matrix(dense), Y))
    assert np.array_equal(model.predict(sparse.csr_array(dense)), expected)


@pytest.mark.parametrize("loss", ["Logloss", "MultiClass"])
def test_a_baseline_continues_a_model_and_stays_with_its_pool(loss):
    labels, options = LABELS[loss], QUICK | {"bootstrap_type": "No", "random_strength": 0}
    first = CatBoostClassifier(**options).fit(NUMBERS, labels)
    start = first.predict(NUMBERS, "RawFormulaVal")
    second = CatBoostClassifier(**options).fit(NUMBERS, labels, baseline=start)
    expected = CatBoostClassifier(**options).fit(NUMBERS, labels, init_model=first).predict(NUMBERS, "RawFormulaVal")
    np.testing.assert_allclose(second.predict(Pool(NUMBERS, baseline=start), "RawFormulaVal"), expected, atol=1e-12)
    np.testing.assert_allclose(second.predict(NUMBERS, "RawFormulaVal") + start, expected, atol=1e-12)


def test_the_last_eval_set_decides_and_each_has_its_curves(regressor):
    options = QUICK | {"use_best_model": False, "custom_metric": metrics.Quantile(alpha=0.2), "metric_period": 3}
    weighted = Pool(NEW_X, NEW_Y, weight=1 + GROUPS[:50])
    alone = CatBoostRegressor(**options).fit(X, Y, init_model=regressor, eval_set=weighted)
    both = CatBoostRegressor(**options).fit(X, Y, init_model=regressor, eval_set=[weighted, (X, Y)])
    assert list(both.best_score_) == ["learn", "validation_0", "validation_1"]
    for name, curve in alone.evals_result_["validation"].items():
        assert both.evals_result_["validation_0"][name] == pytest.approx(curve)
    assert both.get_best_score()["validation_1"]["RMSE"] == both.evals_result_["validation_1"]["RMSE"][-1]


def test_best_scores_know_which_way_a_metric_points():
    class Gain(CustomMetric):
        larger_is_better = True

        def evaluate(self, target, raw, weight):
            return -float(np.abs(target - raw).mean())

    model = CatBoostRegressor(**QUICK, custom_metric=["R2", Gain()]).fit(X, Y, eval_set=(NEW_X, NEW_Y))
    curves = model.get_evals_result()["validation"]
    best = {"RMSE": min(curves["RMSE"]), "R2": max(curves["R2"]), "Gain": max(curves["Gain"])}
    assert (model.best_score_["validation"], model.get_best_iteration()) == (best, np.argmin(curves["RMSE"]))
    assert (model.get_all_params()["l2_leaf_reg"] > 0, model.learning_rate_, model.random_seed_) == (True, 0.3, 0)


def test_columns_match_by_name_and_a_flat_row_gives_one_value(regressor):
    expected = regressor.predict(NEW_X)
    assert np.array_equal(regressor.predict(Pool(NEW_X[["age", "shop", "size"]].assign(target=1))), expected)
    for row in (NEW_X.iloc[3][::-1], NEW_X.iloc[3].tolist(), NEW_X.to_numpy()[3]):
        assert (np.ndim(regressor.predict(row)), regressor.predict(row)) == (0, expected[3])
    assert np.array_equal(list(regressor.staged_predict(NEW_X))[-1], expected)
    assert regressor.get_feature_importance(Pool(NEW_X, NEW_Y), "LossFunctionChange").argmax() == 0


@pytest.mark.parametrize(
    ("constructor", "fit", "printed"),
    [
        ({"silent": False}, {}, range(8)),
        ({"verbose": True}, {"metric_period": 3}, [0, 3, 6]),
        ({"logging_level": "Silent"}, {"verbose": 4}, [0, 4]),
        ({"verbose": 2}, {"silent": True}, []),
    ],
)
def test_progress_is_printed_as_asked(capsys, constructor, fit, printed):
    CatBoostRegressor(**QUICK, **constructor).fit(NUMBERS, Y, **fit)
    assert [int(line.split(":")[0]) for line in capsys.readouterr().out.splitlines()] == list(printed)


def test_init_model_may_be_a_path(tmp_path):
    first = CatBoostRegressor(**QUICK).fit(X.to_numpy(), Y, [1])
    first.save_model(tmp_path / "first.dump")
    by_path = CatBoostRegressor(**QUICK).fit(X.to_numpy(), Y, init_model=str(tmp_path / "first.dump"))
    assert by_path.tree_count_ == 16
    assert np.array_equal(by_path.predict(X.to_numpy(), ntree_end=8), first.predict(X.to_numpy()))


def test_save_snapshot_resumes_where_a_callback_stopped(tmp_path):
    class StopAtThree(Callback):
        seen = 0

        def after_iteration(self, record):
            self.seen += 1
            return record.iteration == 2

    model, callback = CatBoostRegressor(**QUICK, train_dir=tmp_path / "run", save_snapshot=True), StopAtThree()
    assert [model.fit(X, Y, callbacks=[callback]).tree_count_ for _ in range(2)] == [3, 8]
    assert callback.seen == 8


def test_cv_averages_the_curves_of_its_folds():
    pool, options = Pool(X, Y, ["shop"]), QUICK | {"loss_function": metrics.RMSE(), "use_best_model": False}
    curves = [
        train(pool.slice(learn), options, evals=pool.slice(test)).evals_result_["validation"]["RMSE"]
        for learn, test in KFold(3).split(X)
    ]
    scores = cv(pool, CatBoostRegressor(**options).get_params(), shuffle=False, metric_period=3)
    assert list(scores) == ["iterations", "test-RMSE-mean", "test-RMSE-std", "train-RMSE-mean", "train-RMSE-std"]
    assert scores["iterations"].tolist() == [0, 3, 6, 7]
    np.testing.assert_allclose(scores["test-RMSE-mean"], np.mean(curves, axis=0)[[0, 3, 6, 7]])
    np.testing.assert_allclose(scores["test-RMSE-std"], np.std(curves, axis=0, ddof=1)[[0, 3, 6, 7]])


def test_a_fold_that_stops_early_keeps_its_last_value():
    options = {"loss_function": "Logloss", "iterations": 60, "learning_rate": 0.9, "early_stopping_rounds": 3}
    scores, models = cv(Pool(X, LABELS["Logloss"]), options, as_pandas=False, return_models=True)
    curves = [model.evals_result_["validation"]["Logloss"] for model in models]
    assert min(map(len, curves)) < max(map(len, curves)) == len(scores["iterations"])
    assert scores["test-Logloss-mean"][-1] == pytest.approx(np.mean([curve[-1] for curve in curves]))


@pytest.mark.parametrize("folds", [{"fold_count": 2}, {"folds": GroupKFold(2)}, {"type": "TimeSeries"}])
def test_cv_keeps_groups_whole(monkeypatch, folds):
    sliced, original = [], Pool.slice
    monkeypatch.setattr(Pool, "slice", lambda pool, rows: sliced.append(set(GROUPS[rows])) or original(pool, rows))
    cv(Pool(NUMBERS, Y, group_id=GROUPS), QUICK | {"loss_function": "QueryRMSE"}, **folds)
    assert sliced and all(learn.isdisjoint(test) for learn, test in zip(sliced[::2], sliced[1::2], strict=True))


def test_a_ranker_scores_ndcg_and_says_when_it_has_no_groups():
    model = CatBoostRanker(**QUICK).fit(Pool(NUMBERS, Y, group_id=GROUPS))
    by_group = [values.reshape(10, 12).T for values in (Y, model.predict(NUMBERS))]
    assert model.score(NUMBERS, Y, GROUPS, top=5) == pytest.approx(ndcg_score(*by_group, k=5), abs=0.01)  # but for ties
    with pytest.warns(DataWarning, match="one group"):
        assert CatBoostRanker(**QUICK).fit(NUMBERS, Y).model_.loss == "QueryRMSE"


def test_the_general_class_predicts_raw_scores_by_default():
    model = CatBoost(QUICK).fit(Pool(NUMBERS, LABELS["Logloss"]))
    assert np.array_equal(model.predict(NUMBERS) > 0, model.predict(NUMBERS, prediction_type="Class"))


def test_an_extension_names_the_format(tmp_path, regressor, monkeypatch):
    for name, format in (("m.cbm", "cbm"), ("m.json", "json")):
        regressor.save_model(tmp_path / name)
        theirs = catboost.CatBoost().load_model(tmp_path / name, format=format)
        np.testing.assert_allclose(theirs.predict(NEW_X.to_numpy()), regressor.predict(NEW_X), atol=1e-9)
    loaded = CatBoostRegressor().load_model(tmp_path / "m.json")
    assert loaded.feature_names_ == regressor.feature_names_
    np.testing.assert_allclose(loaded.predict(NEW_X.to_numpy()), regressor.predict(NEW_X), atol=1e-9)
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(CatBoostError, match="install the `catboost` extra"):
        regressor.save_model(tmp_path / "other.cbm")
    assert not (tmp_path / "other.cbm").exists()


def test_an_array_keeps_its_order_through_a_cbm(tmp_path):
    wide = np.random.default_rng(0).random((120, 12))  # As text, 10 sorts before 2.
    model = CatBoostRegressor(**QUICK).fit(wide, wide[:, 2])
    model.save_model(tmp_path / "m.cbm")
    np.testing.assert_allclose(CatBoostRegressor().load_model(tmp_path / "m.cbm").predict(wide), model.predict(wide))


def test_a_pickle_from_before_the_package_and_its_newer_options_loads():
    model = BoostyardClassifier(**QUICK).fit(X, LABELS["Logloss"])
    del model.threshold
    old = pickle.dumps(model, protocol=0).replace(b"boostyard.estimators.classifier", b"boostyard.estimators")
    loaded = pickle.loads(old)
    assert loaded.get_params()["threshold"] is None
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))


class TheirObjective:
    def calc_ders_range(self, approxes, targets, weights):
        return [(target - approx, -1) for approx, target in zip(approxes, targets, strict=True)]


REFUSALS = {
    "column_description": lambda model: Pool("rows.tsv", column_description="rows.cd"),
    "Read the file into a frame": lambda model: Pool("libsvm://rows"),
    "import Pool from boostyard": lambda model: model.predict(catboost.Pool(NUMBERS)),
    "give its label to Pool": lambda model: BoostyardRegressor().fit(Pool(X, Y), Y),
    "name that column in cat_features": lambda model: BoostyardRegressor().fit(X.to_numpy(), Y),
    "every eval set": lambda model: BoostyardRegressor().fit(X, Y, baseline=Y, eval_set=(X, Y)),
    "eval_set must be a Pool": lambda model: BoostyardRegressor().fit(X, Y, eval_set="rows.tsv"),
    "give its path": lambda model: BoostyardRegressor().fit(X, Y, init_model=catboost.CatBoost()),
    "CustomObjective": lambda model: BoostyardRegressor(loss_function=TheirObjective()).fit(X, Y),
    "gpu_core.Callback": lambda model: BoostyardRegressor().fit(X, Y, callbacks=[object()]),
    "no option 'graph'": lambda model: BoostyardRegressor().fit(X, Y, graph=[(0, 1)]),
    "Choose from RawFormulaVal": lambda model: model.predict(X, "Probability"),
    "No tree lies": lambda model: model.predict(X, ntree_start=8),
    "Give data": lambda model: model.get_feature_importance(type="ShapValues"),
    "Choose from FeatureImportance": lambda model: model.get_feature_importance(type="Interaction"),
    "no format 'coreml'": lambda model: model.save_model("m.mlmodel", format="coreml"),
    "needs a loss_function": lambda model: cv(Pool(X, Y), QUICK),
    "GridSearchCV": lambda model: model.grid_search({"depth": [2]}, X, Y),
    "init_model": lambda model: sum_models([model, model]),
    "evals_result_": lambda model: MetricVisualizer(["a", "b"]),
}


@pytest.mark.parametrize("advice", REFUSALS)
def test_what_is_not_built_is_refused_with_the_way_to_do_it(regressor, advice):
    with pytest.raises(CatBoostError, match=advice):
        REFUSALS[advice](regressor)
