"""When the alarms of drift and of worse quality start and end."""

from datetime import timedelta

import pytest
from sqlalchemy import select

from app.core.versions import resolve
from app.models.tables import ModelVersion
from app.monitoring.reference import reference_of
from app.monitoring.tables import Monitor, TrafficHour
from tests.support.deployment import expect
from tests.support.traffic import EVENTS, LOG, frame, labels, requests, send, trained
from tests.support.weeks import customers


def test_drift_starts_within_200_rows_of_a_busy_hour_and_ends_once_mended(served):
    served.predict(customers(2000, 20_000))
    served.check()
    assert served.report()["drift"] is None
    broken = requests(0, 100).assign(plan="gold", spend=lambda rows: 100 * rows.spend)
    for row in range(100):
        served.predict(broken[row : row + 1])
    served.check()
    served.check()
    [(kind, event)] = served.events()
    assert (kind, sorted(event["columns"])) == ("drift.started", ["plan", "spend"])
    assert served.report()["drift"] == {key: value for key, value in event.items() if key != "name"}
    assert f'boostyard_model_drifted_columns{{model="{served.name}"}} 2.0' in served.api.get("/metrics").text
    for minutes in (1, 2, 15):
        served.predict(customers(2000, 4000))
        served.check(minutes=minutes)
        assert (served.report()["drift"] is None) == (minutes == 15)
    assert [kind for kind, _ in served.events()] == ["drift.started", "drift.ended"]


def test_a_model_whose_rows_are_unknown_is_judged_by_its_file_and_says_so(served):
    content = served.api.get(f"{served.path}/download").content
    expect(201, served.api.post("/v1/models", content=content, params={"name": served.name}))
    served.predict(requests(2000, 2200).assign(age=None))
    report = served.report()
    assert [column["name"] for column in report["columns"] if column["drifted"]] == ["age"]
    assert "not known" in report["warnings"][0] and report["score"]["training_mean"] is None


@pytest.mark.parametrize("deleted", ["dataset", "job"])
def test_a_model_is_watched_alike_if_its_dataset_or_job_is_deleted_before_it_serves(service, deleted):
    whole, cleaned = (trained(service, frame(0, 600)) for _ in range(2))
    model = expect(200, cleaned.api.get(cleaned.path))
    expect(204, cleaned.api.delete(f"/v1/{deleted}s/{model[f'{deleted}_id']}"))
    references = []
    for served in (whole, cleaned):
        served.predict(requests(2000, 2600).assign(age=lambda rows: rows.age.clip(upper=rows.age.quantile(0.3))))
        report = served.report()
        assert [column["name"] for column in report["columns"] if column["drifted"]] == ["age"]
        assert report["warnings"] == []
        with service.context.database.read() as session:
            version = resolve(session, ModelVersion, served.name)
        references.append(reference_of(service.context, version))
    assert references[0] == references[1] and references[1].holdout.rows > 0


def test_a_dataset_whose_files_are_lost_can_still_be_deleted(served, caplog):
    dataset_id = expect(200, served.api.get(served.path))["dataset_id"]
    served.service.context.storage.delete(f"datasets/{dataset_id}")
    expect(204, served.api.delete(f"/v1/datasets/{dataset_id}"))
    assert f"{served.name}@1 is compared with could not be stored" in caplog.text
    served.predict(requests(2000, 2200))
    assert "not known" in served.report()["warnings"][0]


def test_clearly_worse_quality_raises_one_event_and_recovers(served):
    served.configure(**LOG)
    served.predict(requests(2000, 2600))
    served.label(labels(2000, 2300, "shuffled"))
    served.label(labels(2300, 2600, "shuffled"))
    worse = served.report()["degradation"]
    assert worse["value"] > worse["holdout"] and (worse["metric"], worse["labelled_rows"]) == ("Logloss", 600)
    served.label(labels(2000, 2600))
    assert [kind for kind, _ in served.events()] == ["quality.degraded", "quality.recovered"]


def test_training_rows_without_a_label_or_a_baseline_are_no_part_of_the_reference(service):
    table = frame(0, 400).assign(prior=0.1)
    table.loc[300:, ["churned", "prior"]] = None
    served = trained(service, table, id_column="customer", baseline="prior")
    send(served, table[:300])
    score = served.report()["score"]
    assert score["mean"] == pytest.approx(score["training_mean"])


@pytest.mark.parametrize("cause", ["deletion", "age"])
def test_alarms_that_no_rows_could_end_do_not_last_for_ever(served, cause):
    served.configure(**LOG, keep_days=7)
    served.predict(requests(2000, 2600).assign(age=None))
    served.label(labels(2000, 2600, "flipped"))
    content = served.api.get(f"{served.path}/download").content
    expect(201, served.api.post("/v1/models", content=content, params={"name": served.name}))
    if cause == "deletion":
        expect(204, served.api.delete(f"{served.path}@1"))
        served.check()
        assert served.report()["drift"] is None
    else:
        served.predict(requests(0, 1))
        served.report()
        with served.service.context.database.write() as session:  # Too few rows to judge come a week later.
            own = TrafficHour.monitor_id == select(Monitor.id).filter_by(name=served.name).scalar_subquery()
            latest = session.scalars(select(TrafficHour).where(own).filter_by(version=2)).one()
            latest.hour, latest.served_at = latest.hour + timedelta(days=8), latest.served_at + timedelta(days=8)
        served.check(days=8)
    assert sorted(kind for kind, _ in served.events()) == sorted(EVENTS)
