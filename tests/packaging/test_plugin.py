"""The example plug-in, installed as an operator would, serves jobs by name."""

import os
import sys
from pathlib import Path

import pytest

from tests.gpu_core.example_plugin import FOLDER
from tests.packaging.environments import run
from tests.support.deployment import ROOT, Deployment, churn_csv, expect

pytestmark = pytest.mark.slow

BROKEN = """
from gpu_core import CustomMetric

class Priced(CustomMetric):
    outputs = ("binary",)

    def evaluate(self, target, raw, weight):
        raise LookupError("the price list is empty")
"""


def install_broken_plugins(site: Path) -> None:
    (site / "broken.py").write_text(BROKEN)
    (info := site / "broken-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[boostyard.metrics]\nPriced = broken:Priced\nGone = no_such_module:Gone\n")


def test_jobs_name_installed_plugins_and_a_broken_one_fails_only_its_job(uv: str, tmp_path: Path) -> None:
    site = tmp_path / "site"
    run(uv, "pip", "install", "--python", sys.executable, "--target", site, FOLDER)
    install_broken_plugins(site)

    with Deployment(tmp_path, {"PYTHONPATH": f"{site}{os.pathsep}{ROOT}"}) as deployment:
        api = deployment.listen("serve")
        assert '"Profit"' in api.get("/openapi.json").text  # so that the dashboard suggests it
        dataset = api.upload(churn_csv())
        for metric, reason in [
            ("Profit:gain=-1", "gain=-1 does not suit Profit"),
            ("Profi", "Did you mean 'Profit'"),
            ("Gone", "importing it raises ModuleNotFoundError"),
            ("os.system", "'os.system' is not a supported metric"),
        ]:
            body = {"dataset": dataset["id"], "target": "churned", "params": {"eval_metric": metric}}
            assert reason in expect(422, api.post("/v1/jobs", json=body))["detail"]

        error = api.outcome(api.submit(dataset, params={"custom_metric": "Priced"}))["error"]
        assert error["code"] == "plugin_failed"
        assert error["message"] == "The plug-in Priced raised LookupError: the price list is empty"

        params = {"loss_function": "Focal:gamma=1.5", "eval_metric": "Profit:gain=4", "metric_period": 10}
        job = api.train(dataset, params=params | {"iterations": 20, "learning_rate": 0.3})
        history = api.items(f"/v1/jobs/{job['id']}/metrics")
        assert [row["iteration"] for row in history if row["learn"]] == [0, 10, 19]
        assert history[job["best_iteration"]]["eval"]["Profit:gain=4"] > 0
        model = f"/v1/models/{job['model_id']}"
        young = {"age": 20, "plan": "basic", "zip": "011", "joined": "2024-01-01"}
        assert "yes" in str(expect(200, api.post(f"{model}/predict", json={"rows": [young]}))["predictions"])
        evaluation = expect(200, api.post(f"{model}/evaluate", json={"dataset": dataset["id"], "before_refit": True}))
        assert {"Focal:gamma=1.5", "Profit:gain=4", "F1"} <= set(evaluation["metrics"])
