"""The client's calls on a model's traffic, against a running service."""

import io
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

import pandas as pd
import pytest

from boostyard import BoostyardError, BoostyardWarning, Client, RemoteModel
from tests.support.deployment import Api, new_name
from tests.support.weeks import PARAMS, customers

pytestmark = pytest.mark.parametrize("settings", ["embedded"], indirect=True, scope="session")


def frame(start: int, stop: int) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(customers(start, stop)))


@pytest.fixture
def client(api: Api, monkeypatch: pytest.MonkeyPatch) -> Iterator[Client]:
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Client(str(api.base_url)) as client:
        yield client


@pytest.fixture
def model(client: Client) -> RemoteModel:
    """A model under a name of its own, whose log is on."""
    name = new_name()
    model = client.train(frame(0, 600), "churned", id_column="customer", model_name=name, progress=False, **PARAMS)
    client.change_monitor(name, log=True, id_column="customer")
    return model


def test_changing_one_setting_keeps_the_others(client: Client, model: RemoteModel) -> None:
    name = model.details.name
    assert dict(client.change_monitor(name, keep_days=7)) == {"log": True, "id_column": "customer", "keep_days": 7}
    assert dict(client.change_monitor(name, id_column=None)) == {"log": True, "id_column": None, "keep_days": 7}
    with pytest.raises(BoostyardError, match="keep_day"):
        client.change_monitor(name, keep_day=1)
    with pytest.raises(BoostyardError, match=f"give '{name}' alone"):
        client.monitor(f"{name}@1")


def test_ids_reach_the_log_from_every_form_of_rows(client: Client, model: RemoteModel, tmp_path: Path) -> None:
    name, rows = model.details.name, frame(600, 608).drop(columns="churned")
    rows[4:6].to_csv(tmp_path / "rows.csv", index=False)
    for part in (rows[:2], rows[2:4].to_dict("records"), tmp_path / "rows.csv", client.upload(rows[6:])):
        model.predict(part)
    logged = pd.read_parquet(client.download_log(name, tmp_path / "log.parquet"))
    assert sorted(map(int, logged["customer"])) == list(range(600, 608))

    client.delete_monitor(name)
    report = client.monitor(name)
    assert (report.rows, report.log) == (0, False)


@pytest.mark.filterwarnings("ignore::boostyard.BoostyardWarning")
def test_trial_predictions_are_not_traffic(client: Client, model: RemoteModel, tmp_path: Path) -> None:
    rows = frame(600, 605)
    regressor = client.train(frame(0, 600), "spend", model_name=new_name(), progress=False, **PARAMS)
    for predict in (model.predict, model.predict_proba, model.predict_raw, regressor.predict_interval):
        assert len(predict(rows, monitor=False)) == 5
    model.predict_proba(rows, corrected=True, monitor=False)
    model.predict_to_file(rows, tmp_path / "scores.csv", monitor=False)
    model.predict(rows[:3])
    assert [client.monitor(each.details.name).rows for each in (model, regressor)] == [3, 0]


def test_window_takes_dates_datetimes_and_text(client: Client, model: RemoteModel) -> None:
    until = datetime(2025, 3, 2, 12, tzinfo=timezone(timedelta(hours=2)))
    for since in (date(2025, 3, 1), "2025-03-01"):
        report = client.monitor(model.details.name, since=since, until=until)
        assert (report.since, report.until) == (datetime(2025, 3, 1, tzinfo=UTC), until)


@pytest.mark.slow
def test_labels_as_rows_or_a_frame_give_live_metrics(client: Client, model: RemoteModel) -> None:
    name, rows = model.details.name, frame(600, 700)
    model.predict(rows.drop(columns="churned"))
    labels = rows[["customer", "churned"]]
    assert client.add_labels(name, labels[:40].to_dict("records"), wait=False).matched is None
    assert client.add_labels(name, labels[40:]).matched == 60
    with pytest.warns(BoostyardWarning, match="No logged row"):
        assert client.add_labels(name, labels, served_before=date(2020, 1, 1)).unmatched == 100

    report, itself = client.monitor(name), client.compare_candidate(name, f"{name}@1")
    assert report.metrics["Accuracy"] == pytest.approx((model.predict(rows, monitor=False) == rows["churned"]).mean())
    assert (itself.labelled_rows, itself.changed_labels) == (100, 0)
    assert itself.metrics == pytest.approx(report.metrics)
