import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from boostyard.estimators import BoostyardClassifier, BoostyardRanker, BoostyardRegressor
from gpu_core import InvalidInput, train
from tests.gpu_core.seeded_tables import mixed_table

QUICK = {"iterations": 30, "learning_rate": 0.3, "depth": 4, "thread_count": 1}
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "Borders and the bootstrap count rows, not weights.",
    "check_sample_weight_equivalence_on_sparse_data": "Borders and the bootstrap count rows, not weights.",
}


def frame_and_labels(rows=400, seed=0):
    frame = mixed_table("Logloss", rows, seed).to_pandas()
    return frame, frame.pop("y").map({0: "stay", 1: "churn"})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [BoostyardClassifier, BoostyardRegressor, BoostyardRanker])
def test_scikit_learns_own_checks_pass(kind):
    results = check_estimator(kind(**QUICK), expected_failed_checks=EXPECTED_FAILURES, on_fail=None, on_skip=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}
    assert {result["check_name"] for result in results if result["status"] == "xfail"} == EXPECTED_FAILURES.keys()


def test_it_trains_the_engines_model_whatever_holds_the_columns():
    frame, labels = frame_and_labels()
    expected = train(frame.assign(y=labels), "y", QUICK, positive_label="stay").model
    for X in (frame, pl.from_pandas(frame), frame.astype({"large": "category"}).set_axis(np.arange(400)[::-1] * 3)):
        fitted = BoostyardClassifier(**QUICK).fit(X, labels)
        assert fitted.model_.fingerprint == expected.fingerprint
        assert fitted.classes_.tolist() == ["churn", "stay"]
        assert np.array_equal(fitted.predict_proba(X), expected.predict_proba(frame))


def test_several_columns_of_y_are_several_targets():
    X = np.random.default_rng(0).random((200, 2))
    y = X @ [[1, 2], [3, -1]]
    regressor = BoostyardRegressor(**QUICK).fit(X, y, eval_set=(X, y))
    assert regressor.model_.loss == "MultiRMSE"
    assert regressor.score(X, y) > 0.95
    labels = np.column_stack([X > 0.5, X[:, 0] > 0.8])
    classifier = BoostyardClassifier(**QUICK).fit(X, labels)
    assert (classifier.classes_.tolist(), classifier.predict_proba(X).shape) == ([0, 1, 2], (200, 3))
    assert classifier.score(X, labels) > 0.95
    with pytest.raises(ValueError, match="use BoostyardRegressor"):
        BoostyardClassifier(loss_function="Quantile:alpha=0.9").fit(X, labels[:, 0])


def test_a_catboost_script_works_with_its_import_changed(capsys):
    (X, y), (eval_X, eval_y) = frame_and_labels(), frame_and_labels(200, seed=1)
    model = BoostyardClassifier(n_estimators=200, eta=0.8, random_state=1, eval_metric="AUC", verbose=False)
    model.fit(
        X.to_numpy(),
        y,
        cat_features=[3, 4, 5],
        eval_set=(eval_X.to_numpy(), eval_y),
        early_stopping_rounds=5,
        verbose=2,
    )
    assert model.tree_count_ == model.best_iteration_ + 1 == len(model.evals_result_["validation"]["AUC"]) - 5
    assert model.score(eval_X.to_numpy(), eval_y) > 0.7
    assert model.get_feature_importance().sum() == pytest.approx(100)
    assert capsys.readouterr().out.splitlines()[1].startswith("2: learn Logloss=")


def test_it_works_in_pipelines_and_searches():
    frame = mixed_table("RMSE", 300).to_pandas()
    y = frame.pop("y")
    pipeline = make_pipeline(StandardScaler(), BoostyardRegressor(**QUICK))
    assert cross_val_score(pipeline, frame[["a", "b", "gaps"]], y, cv=2).shape == (2,)
    assert GridSearchCV(BoostyardRegressor(**QUICK), {"depth": np.array([0, 3])}, cv=2).fit(frame, y).best_params_ == {
        "depth": 3
    }


@pytest.mark.parametrize("named", [True, False])
def test_it_survives_its_file_and_pickling(tmp_path, named):
    frame, labels = frame_and_labels()
    X = frame if named else frame.to_numpy()
    fitted = BoostyardClassifier(**QUICK, cat_features=[3, 4, 5]).fit(X, labels)
    expected = fitted.predict(X)
    fitted.save_model(tmp_path / "model")
    for copy in (BoostyardClassifier().load_model(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(copy.predict(X), expected)


def test_a_feature_may_be_named_target():
    X = pd.DataFrame({"target": np.arange(40.0) / 7})
    assert BoostyardRegressor(**QUICK).fit(X, -X["target"], sample_weight=np.ones(40)).score(X, -X["target"]) > 0.9


@pytest.mark.filterwarnings("ignore:Column .0. is different in every row")
def test_the_ranker_learns_from_targets_or_from_pairs_alone():
    X, group_id = np.arange(60.0)[:, None], [f"q{row % 20}" for row in range(60)]
    y, options = X[:, 0] // 20, {"iterations": 10, "depth": 2}
    by_target = BoostyardRanker(**options).fit(X, y, group_id, eval_set=(X, y, group_id))
    assert by_target.evals_result_["validation"]["NDCG"][-1] == pytest.approx(1)
    by_pairs = BoostyardRanker(**options).fit(X, group_id=group_id, pairs=[(row, row + 40) for row in range(20)])
    assert (by_pairs.predict(X[:20]) > by_pairs.predict(X[40:])).all()


def test_unknown_and_unbuilt_options_are_named():
    with pytest.raises(TypeError, match="Did you mean 'depth'"):
        BoostyardRegressor(dept=3)
    with pytest.raises(InvalidInput, match="langevin is not supported"):
        BoostyardClassifier(langevin=True).fit(*frame_and_labels())


def test_the_preset_is_a_parameter():
    X, y = frame_and_labels()
    fitted = BoostyardClassifier(iterations=2, preset="best").fit(X, y, eval_set=(X, y))
    expected = train(X.assign(y=y), "y", {"iterations": 2}, positive_label="stay", preset="best").model
    assert fitted.model_.fingerprint == expected.fingerprint
    curve = fitted.evals_result_["validation"]["Logloss"]
    assert (curve[0], curve[-1]) == (None, fitted.model_.metrics["eval"]["Logloss"])
