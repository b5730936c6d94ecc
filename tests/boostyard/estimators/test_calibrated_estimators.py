import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression

from boostyard.estimators import BoostyardClassifier, BoostyardRegressor

QUICK = {"iterations": 30, "depth": 3, "learning_rate": 0.3, "thread_count": 1}


def test_regressors_intervals_cover_new_rows():
    X, y = make_regression(16_000, 4, noise=20, random_state=0)
    model = BoostyardRegressor(**QUICK, eval_fraction=0.5).fit(X[:8000], y[:8000])
    low, high = model.predict_interval(X[8000:], 0.8).T
    assert np.mean((low <= y[8000:]) & (y[8000:] <= high)) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("threshold", [0.2, {"false_positive": 1, "false_negative": 9}])
def test_classifier_follows_its_threshold_and_undoes_its_class_weights(threshold):
    X, y = make_classification(4000, 5, weights=[0.8], flip_y=0.2, random_state=0)
    y = np.array(["no", "yes"])[y]
    model = clone(BoostyardClassifier(**QUICK, eval_fraction=0.3, threshold=threshold, scale_pos_weight=3)).fit(X, y)
    called = model.predict_proba(X)[:, 1] > model.model_.threshold
    assert model.predict(X).tolist() == model.classes_[called.astype(int)].tolist()
    assert model.predict_proba(X, corrected=True)[:, 1].mean() == pytest.approx(np.mean(y == "yes"), abs=0.03)
