"""The whole service installs beside MLflow, which logs the estimators and loads them back."""

from pathlib import Path

import pytest

from tests.packaging.environments import install, run
from tests.support.deployment import ROOT

pytestmark = pytest.mark.slow

SCRIPT = """
import sys

import mlflow
import pandas
from numpy.testing import assert_array_equal

from boostyard.estimators import BoostyardClassifier, BoostyardRanker, BoostyardRegressor

X = pandas.read_csv(sys.argv[1]).dropna()
species, mass, year = X.pop("species"), X.pop("body_mass_g"), X.pop("year")
classifier = BoostyardClassifier(iterations=10).fit(X, species)
regressor = BoostyardRegressor(iterations=10).fit(X, mass)
ranker = BoostyardRanker(iterations=10).fit(X, mass // 1000, group_id=year)


def trusting(estimator):
    own = f"{estimator.__module__}.{type(estimator).__name__}"
    return {"skops_trusted_types": [own, "gpu_core.trained_model.Model"]}


named = {"pip_requirements": ["boostyard"]}  # MLflow takes seconds to infer them.
for estimator, options in [
    (classifier, trusting(classifier) | {"input_example": X[:3]}),
    (regressor, trusting(regressor) | named),
    (ranker, trusting(ranker) | named),
    (classifier, {"serialization_format": "cloudpickle"} | named),
]:
    with mlflow.start_run():
        uri = mlflow.sklearn.log_model(estimator, name="model", **options).model_uri
    loaded = mlflow.sklearn.load_model(uri)
    assert loaded.model_.fingerprint == estimator.model_.fingerprint
    assert_array_equal(loaded.predict(X), estimator.predict(X))
    assert_array_equal(mlflow.pyfunc.load_model(uri).predict(X), estimator.predict(X))
    print(type(loaded).__name__)
"""


def test_logged_estimators_load_back_and_predict_the_same(uv: str, wheel: Path, tmp_path: Path) -> None:
    python = install(uv, tmp_path, ROOT / "tests/packaging/mlflow.lock", f"{wheel}[sklearn]", "mlflow")
    local = {
        "MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
    }
    output = run(python, "-c", SCRIPT, ROOT / "examples/penguins.csv", cwd=tmp_path, **local)
    assert output.split() == ["BoostyardClassifier", "BoostyardRegressor", "BoostyardRanker", "BoostyardClassifier"]
