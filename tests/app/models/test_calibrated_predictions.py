"""Intervals, corrected probabilities and thresholds in a running service, by HTTP and through the client."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, f1_score

from boostyard import BoostyardError, BoostyardWarning, Client
from gpu_core import load_model
from tests.support.deployment import Api, Json, expect, new_name
from tests.support.weeks import PARAMS, add_schedule, begin_run, customers, ended

pytestmark = [
    pytest.mark.parametrize("settings", ["embedded"], indirect=True, scope="session"),
    pytest.mark.filterwarnings("ignore::boostyard.BoostyardWarning"),
]

ROWS = [{"age": 20 + row, "spend": 1.9 * row, "plan": "basic", "churned": "no"} for row in range(50)]
COSTS = {"false_positive": 1, "false_negative": 5}


@pytest.fixture
def client(api: Api, monkeypatch: pytest.MonkeyPatch) -> Iterator[Client]:
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Client(str(api.base_url)) as client:
        yield client


@pytest.fixture(scope="module")
def dataset(api: Api) -> Json:
    return api.upload(customers(0, 2000), name=new_name())


def train(
    api: Api, dataset: Json, target: str | list[str] = "churned", more: Json | None = None, **fields: object
) -> Json:
    """The model's details."""
    params = PARAMS | (more or {})
    job = api.train(dataset, target, id_column="customer", model_name=new_name(), params=params, **fields)
    return expect(200, api.get(f"/v1/models/{job['model_id']}"))


def predict(api: Api, model: Json, status: int = 200, **query: str | float) -> Json:
    return expect(status, api.post(f"/v1/models/{model['id']}/predict", json={"rows": ROWS}, params=query))


def set_threshold(api: Api, model: Json, threshold: object, status: int = 201) -> Json:
    return expect(status, api.post(f"/v1/models/{model['id']}/threshold", json={"threshold": threshold}))


def follows(reply: Json, threshold: float) -> bool:
    return reply["predictions"] == ["yes" if yes > threshold else "no" for _, yes in reply["probabilities"]]


@pytest.mark.parametrize(
    ("target", "columns"),
    [
        ("age", ["interval_low", "interval_high"]),
        (["age", "spend"], ["interval_low_age", "interval_low_spend", "interval_high_age", "interval_high_spend"]),
    ],
)
def test_every_door_gives_a_refits_intervals(
    api: Api, client: Client, dataset: Json, tmp_path: Path, target: str | list[str], columns: list[str]
) -> None:
    model = train(api, dataset, target)
    remote, reply = client.model(model["id"]), predict(api, model, interval=0.8)
    local = load_model(remote.download(tmp_path / "model"))
    assert model["refit"] and 0.99 < model["max_interval"] < 1 and "intervals" not in predict(api, model)
    assert reply["intervals"] == local.predict_interval(ROWS, 0.8).tolist()
    assert reply["intervals"] == remote.predict_interval(pd.DataFrame(ROWS), 0.8).tolist()
    scored = pd.read_csv(remote.predict_to_file(ROWS, tmp_path / "scores.csv", interval=0.8))
    assert list(scored.columns[-len(columns) :]) == columns
    np.testing.assert_allclose(scored[columns[-1]], np.reshape(reply["intervals"], (50, -1))[:, -1])
    assert predict(api, model, interval=model["max_interval"])["intervals"]
    assert "too few" in predict(api, model, 422, interval=0.9999)["detail"]


def test_what_a_model_cannot_give_is_a_422_that_names_the_field(api: Api, dataset: Json) -> None:
    classifier, unvalidated = train(api, dataset), train(api, dataset, "age", eval_fraction=0)
    assert unvalidated["max_interval"] is None
    for model, query in (
        (classifier, {"interval": 0.9}),
        (unvalidated, {"interval": 0.9}),
        (unvalidated, {"interval": 90}),
        (unvalidated, {"corrected": "true"}),
    ):
        assert [error["field"] for error in predict(api, model, 422, **query)["errors"]] == list(query)
    assert "two classes" in set_threshold(api, unvalidated, "F1", 422)["detail"]
    assert "give a probability" in set_threshold(api, classifier, 1.5, 422)["detail"]


def test_class_weights_are_warned_of_by_the_job_and_by_predictions(
    api: Api, client: Client, dataset: Json, tmp_path: Path
) -> None:
    model = train(api, dataset, more={"scale_pos_weight": 5})
    plain, corrected = predict(api, model), predict(api, model, corrected="true")
    [warning] = api.job({"id": model["job_id"]})["warnings"]
    assert warning in plain["warnings"] and warning not in corrected["warnings"]
    assert corrected["probabilities"] == plain["probabilities"]
    remote = client.model(model["id"])
    with pytest.warns(BoostyardWarning, match="Class weights"):
        assert (remote.predict_proba(ROWS)[:, 1] > remote.predict_proba(ROWS, corrected=True)[:, 1]).all()
    scored = pd.read_parquet(remote.predict_to_file(ROWS, tmp_path / "scores.parquet", corrected=True))
    names = ["corrected_probability_no", "corrected_probability_yes"]
    assert scored[names].to_numpy().tolist() == corrected["corrected_probabilities"]


def test_a_jobs_threshold_decides_its_labels_everywhere(api: Api, dataset: Json) -> None:
    model = train(api, dataset, more={"threshold": COSTS})
    assert model["threshold"] < 0.35 and follows(predict(api, model), model["threshold"])
    held = pd.DataFrame(api.items(f"/v1/jobs/{model['job_id']}/eval-predictions"))
    assert follows({"predictions": list(held.prediction), "probabilities": held.probabilities}, model["threshold"])
    body = {"dataset": dataset["id"], "before_refit": True}
    report = expect(200, api.post(f"/v1/models/{model['id']}/evaluate", json=body))
    assert report["confusion_matrix"]["counts"] == confusion_matrix(held.target, held.prediction).tolist()
    assert report["metrics"]["F1"] == pytest.approx(f1_score(held.target, held.prediction, pos_label="yes"))


@pytest.mark.parametrize("fields", [{}, {"weight": "spend"}])
def test_setting_a_threshold_makes_the_version_that_training_with_it_would(
    api: Api, client: Client, dataset: Json, tmp_path: Path, fields: Json
) -> None:
    plain, trained = (train(api, dataset, more=more, **fields) for more in ({}, {"threshold": COSTS}))
    before, changed = predict(api, plain), set_threshold(api, plain, COSTS)
    assert (changed["name"], changed["version"]) == (plain["name"], 2)
    assert (changed["threshold"], changed["fingerprint"]) == (trained["threshold"], trained["fingerprint"])
    assert predict(api, plain) == before and follows(before, 0.5)
    expect(204, api.delete(f"/v1/models/{plain['id']}"))
    assert load_model(client.model(plain["name"]).download(tmp_path / "model")).fingerprint == trained["fingerprint"]
    body = {"dataset": dataset["id"], "before_refit": True}
    ours, theirs = (
        expect(200, api.post(f"/v1/models/{each['id']}/evaluate", json=body)) for each in (changed, trained)
    )
    assert (ours["training_rows"], ours["metrics"]) == (theirs["training_rows"], theirs["metrics"])


def test_a_model_with_no_eval_predictions_takes_only_a_number(api: Api, client: Client, dataset: Json) -> None:
    unvalidated, orphan = train(api, dataset, eval_fraction=0), train(api, dataset)
    expect(204, api.delete(f"/v1/jobs/{orphan['job_id']}"))
    file = api.get(f"/v1/models/{orphan['id']}/download").content
    imported = expect(201, api.post("/v1/models", params={"name": new_name()}, content=file))
    for model, reason in ((unvalidated, "had none"), (orphan, "deleted"), (imported, "imported")):
        with pytest.raises(BoostyardError, match=reason):
            client.model(model["id"]).with_threshold("F1")
        changed = client.model(model["id"]).with_threshold(0.2).details
        assert changed.threshold == 0.2 and follows(predict(api, {"id": changed.id}), 0.2)


def test_a_schedule_chooses_afresh_and_a_threshold_gets_no_model_past_its_gate(api: Api) -> None:
    name = api.upload(customers(0, 600), name=new_name())["name"]
    schedule, models = add_schedule(api, name, {"params": PARAMS | {"threshold": "F1"}}), []
    for rows in (600, 1500):
        api.upload(customers(0, rows), name=name)
        run = ended(api, begin_run(api, schedule))
        models.append(expect(200, api.get(f"/v1/models/{run['model_id']}")))
        expect(200, api.patch(schedule, json={"promotion": {"min_gain": 10.0}}))
    assert [model["gate"] for model in models] == ["promoted", "rejected"]
    assert len({None, *(model["threshold"] for model in models)}) == 3
    assert set_threshold(api, models[1], 0.4)["gate"] == "rejected"
    assert expect(200, api.get(f"/v1/models/{name}"))["id"] == models[0]["id"]
