"""Losses with several outputs or targets, from submission to replies."""

import csv
import io
from collections.abc import Iterator

import numpy as np
import pytest

from boostyard import Client
from gpu_core import load_model
from tests.gpu_core.model.test_outputs import QUICK, TARGETS, table_for
from tests.support.deployment import Api, expect, new_name
from tests.support.servers import eventually
from tests.support.weeks import NEVER_SOON

pytestmark = pytest.mark.parametrize("settings", ["embedded"], indirect=True, scope="session")


@pytest.fixture
def client(api: Api, monkeypatch: pytest.MonkeyPatch) -> Iterator[Client]:
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Client(str(api.base_url)) as client:
        yield client


@pytest.mark.parametrize(
    ("loss", "header"),
    [
        ("RMSEWithUncertainty", "prediction_mean prediction_std"),
        ("MultiLogloss", "prediction_high prediction_late probability_high probability_late"),
    ],
)
def test_outputs_are_named_in_every_reply(api, client, tmp_path, loss, header):
    table = table_for(TARGETS[loss])
    dataset = client.upload(table, new_name())
    remote = client.train(dataset, TARGETS[loss], loss_function=loss, progress=False, **QUICK)
    model, route = load_model(remote.download(tmp_path / "model")), f"/v1/models/{remote.details.id}"
    assert remote.predict(table).tolist() == model.predict(table).tolist()
    assert remote.predict_raw(table).tolist() == model.predict_raw(table).tolist()
    assert remote.explain(table).contributions.tolist() == model.explain(table).contributions.tolist()
    assert remote.evaluate(dataset, before_refit=True).metrics[loss] == pytest.approx(model.metrics["eval"][loss])
    if model.output == "multilabel":
        assert remote.predict_proba(table).tolist() == model.predict_proba(table).tolist()

    reply = expect(200, api.post(f"{route}/predict", json={"dataset": dataset.id}))
    assert reply["output_names"] == remote.details.output_names == list(model.output_names)
    assert reply["predictions"] == model.predict(table).tolist()
    text = api.post(f"{route}/predict", json={"dataset": dataset.id}, headers={"Accept": "text/csv"}).text
    assert next(csv.reader(io.StringIO(text))) == header.split()

    first = api.items(f"/v1/jobs/{remote.details.job_id}/eval-predictions")[0]
    row = table.slice(first["row"] - 1, 1)
    before_refit = client.train(dataset, TARGETS[loss], loss_function=loss, refit=False, progress=False, **QUICK)
    assert first["prediction"] == before_refit.predict(row)[0].tolist()
    assert np.atleast_1d(first["target"]).tolist() == [row[name][0].as_py() for name in model.targets]
    assert remote.details.job_id in [job["id"] for job in api.items("/v1/jobs", search=model.targets[-1])]


def test_a_model_of_several_targets_passes_the_gate(api, client):
    name, target = new_name(), TARGETS["MultiRMSE"]
    client.upload(table_for(target), name)
    job = {"dataset": name, "target": target, "eval_fraction": 0.4, "params": QUICK}
    body = {"name": name, "cron": NEVER_SOON, "job": job, "promotion": {"metric": "MultiRMSE"}}
    expect(201, api.post("/v1/schedules", json=body))
    client.run_schedule(name)
    [run] = eventually(lambda: [run for run in client.runs(name) if run.outcome != "pending"], "the run is judged")
    assert run.outcome == "promoted", run.reason
