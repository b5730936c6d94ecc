"""A CatBoost model in the service, from its import to the run that replaces it."""

import io
import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from app.monitoring.checks import check_due
from tests.support.deployment import Json, expect, new_name
from tests.support.servers import FreshSettings
from tests.support.stepped_service import Service, stepped_service
from tests.support.weeks import add_schedule, customers

pytestmark = pytest.mark.slow

catboost = pytest.importorskip("catboost")


def frame(start: int, stop: int) -> pd.DataFrame:
    rows = pd.read_csv(io.StringIO(customers(start, stop)))
    return rows.assign(plan=" " + rows.plan)  # CatBoost trims nothing.


def features(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns=["customer", "churned"])


@pytest.fixture(scope="module")
def service(settings: FreshSettings, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    with stepped_service(settings, tmp_path_factory.mktemp("catboost")) as service:
        yield service


@pytest.fixture(scope="module")
def theirs() -> Any:
    rows = frame(0, 600)
    model = catboost.CatBoostClassifier(iterations=8, depth=3, verbose=0, allow_writing_files=False, thread_count=1)
    return model.fit(features(rows), rows.churned, cat_features=list(features(rows).select_dtypes(exclude="number")))


@pytest.fixture(scope="module")
def file(theirs: Any, tmp_path_factory: pytest.TempPathFactory) -> bytes:
    theirs.save_model(str(path := tmp_path_factory.mktemp("model") / "model"), format="json")
    return path.read_bytes()


def imported(service: Service, file: bytes, name: str, **query: str) -> Json:
    return expect(201, service.api.post("/v1/models", params={"name": name, **query}, content=file))


def upload(service: Service, rows: pd.DataFrame, name: str) -> Json:
    return service.api.upload(rows.to_csv(index=False), name=name)


def test_import_serves_evaluates_and_is_monitored(service: Service, theirs: Any, file: bytes) -> None:
    api, path = service.api, f"/v1/models/{imported(service, file, new_name(), target='churned')['name']}"
    assert api.get(f"{path}/download").content.startswith(b"BOOSTYRD")
    expect(200, api.put(f"{path}/monitor", json={"log": True, "id_column": "customer"}))
    rows = frame(600, 900)
    expected = theirs.predict_proba(features(rows))
    records = json.loads(rows.drop(columns="churned").to_json(orient="records"))
    for body in ({"json": {"rows": records}}, {"content": rows.drop(columns="churned").to_csv(index=False)}):
        reply = expect(200, api.post(f"{path}/predict", **body))
        np.testing.assert_allclose(reply["probabilities"], expected, atol=1e-9)
    logloss = -np.log(expected[np.arange(len(rows)), theirs.classes_.searchsorted(rows.churned)]).mean()
    evaluation = expect(200, api.post(f"{path}/evaluate", json={"dataset": upload(service, rows, new_name())["id"]}))
    assert evaluation["metrics"]["Logloss"] == pytest.approx(logloss)

    expect(200, api.get(f"{path}/monitor"))
    labels = rows[["customer", "churned"]].to_csv(index=False)
    assert api.post(f"{path}/labels", params={"wait": 0}, content=labels).is_success
    check_due(service.context, datetime.now(UTC) + timedelta(seconds=10))
    report = expect(200, api.get(f"{path}/monitor"))
    assert report["rows"] == 600
    assert report["metrics"]["Logloss"] == pytest.approx(logloss)
    assert set(pq.read_table(io.BytesIO(api.get(f"{path}/monitor/rows").content))["plan"].to_pylist()) >= {*rows.plan}


def test_evaluating_asks_for_the_target_that_the_import_left_out(service: Service, file: bytes) -> None:
    model, dataset = imported(service, file, new_name()), upload(service, frame(0, 50), new_name())
    reply = service.api.post(f"/v1/models/{model['id']}/evaluate", json={"dataset": dataset["id"]})
    assert "does not name its target" in expect(422, reply)["detail"]


@pytest.mark.parametrize("rows_come_first", [True, False])
def test_schedule_judges_on_rows_that_arrived_after_the_import(
    service: Service, file: bytes, rows_come_first: bool
) -> None:
    name = new_name()
    if rows_come_first:
        upload(service, frame(0, 300), name)
        upload(service, frame(0, 600), name)
    service.crown(champion := imported(service, file, name))
    if not rows_come_first:
        upload(service, frame(0, 600), name)
    schedule = add_schedule(service.api, name)
    waiting = service.run(schedule)
    assert waiting["outcome"] == "rejected"
    assert f"every row of {name}@{1 + rows_come_first}, and is judged only on rows that arrived" in waiting["reason"]

    upload(service, frame(0, 1000), name)
    run = service.run(schedule)
    assert (run["outcome"], run["champion_id"]) == ("promoted", champion["id"])
    assert 150 < run["rows"] < 250  # half of the 400 new rows
    rollback = service.api.post(f"/v1/models/{name}/aliases/champion/rollback", json={})
    assert expect(200, rollback)["model_id"] == champion["id"]
