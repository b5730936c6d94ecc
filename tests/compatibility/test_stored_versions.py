"""What each version stored still opens, answers as it did, and can be built on."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from gpu_core import load_model
from tests.compatibility.promises import Promises, known_part
from tests.compatibility.record import JOB, STORED, sign_in, train_with_snapshot
from tests.support.deployment import Api, Deployment, churn_csv, expect


@pytest.fixture(scope="module", params=sorted(folder.name for folder in STORED.iterdir()))
def stored(request: pytest.FixtureRequest) -> Path:
    return STORED / request.param


@pytest.fixture(scope="module")
def api(stored: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Api]:
    """Today's `serve`, on a copy of that version's data folder. The key that lets us in is the stored one."""
    folder = tmp_path_factory.mktemp("upgraded")
    shutil.copytree(stored / "files", folder / "boostyard-data/files")
    with closing(sqlite3.connect(folder / "boostyard-data/boostyard.db")) as database:
        database.executescript((stored / "database.sql").read_text())
    with Deployment(folder, {}) as deployment:
        yield sign_in(deployment.listen("serve", "--device=cpu"))


def test_api_honours_the_stored_openapi_document(api: Api, stored: Path) -> None:
    old, new = json.loads((stored / "openapi.json").read_text()), expect(200, api.get("/openapi.json"))
    assert list(Promises(old, new).broken()) == []
    # Generated clients name their classes after these.
    assert old["components"]["schemas"].keys() <= new["components"]["schemas"].keys()


def test_stored_resources_and_predictions_are_answered_as_they_were(api: Api, stored: Path) -> None:
    for exchange in json.loads((stored / "exchanges.json").read_text()):
        reply = expect(200, api.request(**exchange["request"]))
        assert known_part(reply, exchange["reply"]) == exchange["reply"], exchange["request"]


def test_stored_model_gives_the_services_predictions_through_the_library(stored: Path, tmp_path: Path) -> None:
    exchanges = {each["request"]["url"]: each for each in json.loads((stored / "exchanges.json").read_text())}
    exchange = exchanges["/v1/models/churn@champion/predict?raw=true"]
    model = load_model(stored / "files/models" / exchanges["/v1/models/churn@1"]["reply"]["id"] / "model.boostyard")
    rows = exchange["request"]["json"]["rows"]
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    for data in (rows, pd.DataFrame(rows), tmp_path / "rows.csv"):
        assert model.predict_raw(data).tolist() == exchange["reply"]["raw"]


@pytest.mark.parametrize("snapshot", sorted(STORED.glob("*/snapshot")), ids=lambda file: file.parent.name)
def test_stored_snapshot_resumes_to_the_model_of_an_uninterrupted_run(snapshot: Path, tmp_path: Path) -> None:
    expected = json.loads(snapshot.with_name("resumed.json").read_text())["fingerprint"]
    assert train_with_snapshot(Path(shutil.copy(snapshot, tmp_path))) == expected


def test_stored_dataset_takes_more_rows_and_stored_model_more_trees(api: Api) -> None:
    grown = api.upload(churn_csv(30), name="churn", append="true")
    assert (grown["version"], grown["rows"]) == (2, 150)
    assert [part["rows"] for part in api.items("/v1/datasets/churn/parts")] == [120, 30]
    assert "churn@1" in expect(409, api.post("/v1/datasets?name=churn&append=true", content=churn_csv(120)))["detail"]
    job = api.train(grown, init_model="churn@champion", model_name="more", eval_fraction=0, params=JOB["params"])
    before, after = (expect(200, api.get(f"/v1/models/{model}")) for model in ("churn@1", job["model_id"]))
    assert after["tree_count"] == before["tree_count"] + JOB["params"]["iterations"]


def test_stored_models_traffic_is_compared_with_its_training_rows_and_its_holdout(api: Api) -> None:
    expect(200, api.put("/v1/models/churn/monitor", json={"log": True}))
    expect(200, api.post("/v1/models/churn@1/predict", content=churn_csv(120)))
    report = expect(200, api.get("/v1/models/churn/monitor"))
    assert (report["logged_rows"], report["lost_rows"], report["warnings"]) == (120, 0, [])
    assert report["holdout_metrics"][report["metric"]] > 0 and report["score"]["training_mean"] is not None
    assert report["columns"] and not any(column["drifted"] for column in report["columns"])
