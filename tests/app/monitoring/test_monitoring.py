"""Monitoring over HTTP, in a service whose checks run only when the test says so."""

import io
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from sqlalchemy import select

from app.cleanup.housekeeping import find_orphans, tidy
from app.monitoring import recorder
from app.monitoring.checks import check_due
from app.monitoring.tables import LogFile, Monitor, TrafficHour
from app.schedules.scheduler import fire_due
from app.schedules.tables import Run
from app.webhooks.tables import Delivery, Webhook
from boostyard.pipeline.storage import StorageError
from tests.support.deployment import expect, new_name
from tests.support.stepped_service import age_removals, stepped_service
from tests.support.weeks import PARAMS, add_schedule, customers

LOG = {"log": True, "id_column": "customer"}
EVENTS = ["drift.started", "drift.ended", "quality.degraded", "quality.recovered"]


@pytest.fixture(scope="module")
def service(settings, tmp_path_factory):
    with stepped_service(settings, tmp_path_factory.mktemp("monitoring")) as service:
        with service.context.database.write() as session:
            session.add(Webhook(id="whk_0", created_at=datetime.now(UTC), url="unused", events=EVENTS, secret=""))
        yield service


class Served:
    """A dataset, and the requests about the models that share its name."""

    def __init__(self, service, content):
        self.service, self.api = service, service.api
        self.name = self.api.upload(content, name=new_name())["name"]
        self.path = f"/v1/models/{self.name}"

    def configure(self, **settings):
        return expect(200, self.api.put(f"{self.path}/monitor", json=settings))

    def predict(self, rows, version="latest", **query):
        body = (
            {"content": rows}
            if isinstance(rows, str)
            else {"json": {"rows": json.loads(rows.to_json(orient="records"))}}
        )
        reply = expect(200, self.api.post(f"{self.path}@{version}/predict", params=query, **body))
        return np.array(reply["probabilities"])[:, 1]

    def label(self, content, status=200, **query):
        body = {"json": {"rows": content}} if isinstance(content, list) else {"content": content}
        reply = expect(status, self.api.post(f"{self.path}/labels", params={"wait": 0, **query}, **body))
        self.check()
        return reply

    def report(self, **query):
        return expect(200, self.api.get(f"{self.path}/monitor", params=query))

    def check(self, **later):
        self.report()
        check_due(self.service.context, datetime.now(UTC) + timedelta(seconds=10, **later))

    def logged(self):
        return pq.read_table(io.BytesIO(self.api.get(f"{self.path}/monitor/rows").content)).to_pandas()

    def events(self):
        with self.service.context.database.read() as session:
            bodies = map(json.loads, session.scalars(select(Delivery.body).order_by(Delivery.id)))
            return [(body["type"], body["data"]) for body in bodies if body["data"]["name"] == self.name]

    def files(self):
        age_removals(self.service.context)
        tidy(self.service.context)
        return list(self.service.context.storage.files(self.folder))

    @property
    def folder(self):
        with self.service.context.database.read() as session:
            return session.scalars(select(Monitor).filter_by(name=self.name)).one().folder


@pytest.fixture
def served(service):
    served = Served(service, customers(0, 1500))
    served.model = service.train_by_hand(served.name)
    return served


def frame(start, stop, labels="true"):
    return pd.read_csv(io.StringIO(customers(start, stop, labels)))


def requests(start, stop):
    return frame(start, stop).drop(columns="churned")


def labels(start, stop, kind="true"):
    return frame(start, stop, kind)[["customer", "churned"]].to_csv(index=False)


def test_every_form_of_request_is_counted_and_by_default_no_row_is_stored(served):
    assert (served.report()["rows"], served.report()["columns"], served.report()["log"]) == (0, [], False)
    scores = [served.predict(requests(2000 + row, 2001 + row)) for row in range(5)]
    scores += [served.predict(customers(2005, 2100)), served.predict(customers(2100, 7000))]  # a thread's, the lane's
    scores += [served.predict(requests(7000, 9000)), served.predict(requests(9000, 9010).astype(str))]
    served.predict(requests(0, 10), monitor="false")
    expect(200, served.api.post(f"{served.path}/explain", content=customers(0, 10)))
    expect(422, served.api.post(f"{served.path}/predict", content=customers(0, 10) + "10,old,1,basic,no\n"))
    report = served.report()
    assert (report["rows"], report["lost_rows"], report["logged_rows"], report["version"]) == (7010, 0, 0, 1)
    assert report["score"]["mean"] == pytest.approx(np.concatenate(scores).mean())
    assert not report["score"]["drifted"] and not any(column["drifted"] for column in report["columns"])
    assert sum(period["rows"] for period in report["periods"]) == 7010
    assert not served.files()
    assert served.report(until="2020-01-01")["rows"] == 0
    assert f'boostyard_model_served_rows_total{{model="{served.name}"}} 7010.0' in served.api.get("/metrics").text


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


def test_live_metrics_are_those_of_what_was_served(served):
    served.predict(requests(1900, 2000))
    assert served.configure(**LOG) == LOG | {"keep_days": 90}
    first = served.predict(requests(2000, 2500))
    served.service.train_by_hand(served.name, eval_fraction=0.5)
    scores = np.concatenate([first, served.predict(customers(2500, 3500, "flipped"))])
    before = served.report()
    assert (before["logged_rows"], before["labelled_rows"], before["metrics"]) == (1500, 0, {})
    served.label(labels(1900, 3500))
    report, truth = served.report(), frame(2000, 3500).churned == "yes"
    assert (report["rows"], report["labelled_rows"], report["unmatched_labels"]) == (1600, 1500, 100)
    assert report["metrics"]["Logloss"] == pytest.approx(log_loss(truth, scores))
    assert report["metrics"]["AUC"] == pytest.approx(roc_auc_score(truth, scores))
    assert [(each["version"], each["labelled_rows"]) for each in report["versions"]] == [(2, 1000), (1, 500)]
    assert report["versions"][1]["metrics"]["Logloss"] == pytest.approx(log_loss(truth[:500], first))
    assert report["versions"][1]["holdout_metrics"]["Logloss"] == pytest.approx(
        served.model["metrics"]["eval"]["Logloss"]
    )
    assert sum(period["labelled_rows"] for period in report["periods"]) == 1500
    second = scores[500:]
    assert before["estimated_metrics"]["Accuracy"] == pytest.approx(np.maximum(second, 1 - second).mean())
    assert not served.events()
    expect(204, served.api.delete(f"{served.path}@1"))
    assert served.report()["metrics"] == report["metrics"]


def test_a_label_belongs_to_the_last_row_before_it_and_a_later_one_replaces_it(served):
    served.configure(**LOG)
    young, old = (requests(0, 1).assign(customer="007", age=age) for age in (18, 79))
    [first], between = served.predict(young), datetime.now(UTC)
    [second] = served.predict(old)

    def total_loss():
        report = served.report()
        return report["labelled_rows"], pytest.approx(report["labelled_rows"] * report["metrics"]["Logloss"])

    served.label([{"customer": "007", "churned": "no"}, {"customer": 7, "churned": "no"}])
    assert total_loss() == (1, -np.log(1 - second))
    served.label("Customer;churned\n007;no\n007;yes\n")
    assert total_loss() == (1, -np.log(second))
    served.label("customer,churned\n007,yes\n", served_before=between.isoformat())
    assert total_loss() == (2, -np.log(second) - np.log(first))
    assert served.report()["unmatched_labels"] == 1


def test_bad_labels_are_refused_with_their_cause(served):
    assert "PUT" in served.label(labels(0, 5), 409)["detail"]
    served.configure(**LOG)
    assert "'churned'" in served.label("customer,churn\n1,yes\n", 422)["detail"]
    assert "'maybe'" in served.label("customer,churned\n1,maybe\n", 422)["detail"]
    reply = served.label("customer,churned\n1,yes\n,no\n3,\n")
    assert (reply["labels"], len(reply["warnings"])) == (1, 2)
    expect(404, served.api.get("/v1/models/unheard-of/monitor"))
    expect(422, served.api.get(f"{served.path}/monitor", params={"since": "2999-01-01"}))


def test_clearly_worse_quality_raises_one_event_and_recovers(served):
    served.configure(**LOG)
    served.predict(requests(2000, 2600))
    served.label(labels(2000, 2300, "shuffled"))
    served.label(labels(2300, 2600, "shuffled"))
    worse = served.report()["degradation"]
    assert worse["value"] > worse["holdout"] and (worse["metric"], worse["labelled_rows"]) == ("Logloss", 600)
    served.label(labels(2000, 2600))
    assert [kind for kind, _ in served.events()] == ["quality.degraded", "quality.recovered"]


def test_a_candidate_is_scored_on_the_logged_rows_that_it_did_not_learn(served):
    served.configure(**LOG)
    theirs = served.predict(requests(2000, 3000))
    served.label(labels(2000, 3000))
    served.api.upload(customers(0, 2400), name=served.name)
    served.service.train_by_hand(served.name)
    ours, truth = served.predict(requests(2000, 3000), monitor="false"), frame(2400, 3000).churned == "yes"
    result = expect(200, served.api.get(f"{served.path}/monitor/compare", params={"model": f"{served.name}@2"}))
    assert (result["rows"], result["labelled_rows"], result["training_rows"]) == (1000, 600, 400)
    assert result["mean_difference"] == pytest.approx(abs(ours - theirs).mean())
    assert result["changed_labels"] == np.mean((ours > 0.5) != (theirs > 0.5))
    assert result["metrics"]["Logloss"] == pytest.approx(log_loss(truth, ours[400:]))
    assert result["served_metrics"]["Logloss"] == pytest.approx(log_loss(truth, theirs[400:]))


def test_a_schedule_takes_each_labelled_row_once_as_an_upload_would_have_given_it(served):
    served.configure(**LOG)
    schedule = add_schedule(served.api, served.name, source=f"traffic:{served.name}")
    served.predict(requests(1500, 2000))
    served.predict(customers(2000, 2600, "flipped"))
    served.label(labels(1500, 2200))
    assert served.service.run(schedule)["outcome"] == "promoted"
    assert served.service.run(schedule)["outcome"] == "skipped"
    served.label(labels(1500, 2500))
    run = served.service.run(schedule)
    dataset, uploaded = (
        expect(200, served.api.get(f"/v1/datasets/{run['dataset_id']}")),
        served.api.upload(customers(0, 2500)),
    )
    assert (dataset["rows"], dataset["digest"]) == (2500, uploaded["digest"])


def test_drift_starts_a_run_after_the_pause(served):
    schedule = add_schedule(served.api, served.name, on_drift={"pause_hours": 2})

    def runs():
        fire_due(served.service.context)
        return served.api.items(f"{schedule}/runs")

    assert not runs()
    served.predict(requests(2000, 2200).assign(age=None))
    served.check()
    [run] = runs()
    assert run["drifting_since"] == served.report()["drift"]["since"]
    served.service.finish(f"{schedule}/runs/{run['id']}")
    assert len(runs()) == 1
    served.service.edit(Run, run["id"], created_at=datetime.now(UTC) - timedelta(hours=3))
    expect(200, served.api.patch(schedule, json={"paused": True}))
    assert len(runs()) == 1
    expect(200, served.api.patch(schedule, json={"paused": False}))
    assert len(runs()) == 2
    expect(204, served.api.delete(schedule))


def test_small_files_are_merged_and_old_ones_expire(served):
    served.configure(**LOG, keep_days=2)
    scores = []
    for row in range(17):
        scores += [*served.predict(requests(row, row + 1).assign(note=f"row {row}"), raw=True)]
        served.configure(**LOG, keep_days=2)  # It flushes.
    served.predict(customers(17, 20))
    served.check(days=1, hours=2)
    logged = served.logged()
    assert len(served.files()) <= 2 and not find_orphans(served.service.context)  # two if midnight came between
    assert logged.customer.tolist() == list(map(str, range(20))) and logged.note[16] == "row 16"
    assert logged.age.tolist() == frame(0, 20).age.tolist() and set(logged.boostyard_version) == {1}
    assert 1 / (1 + np.exp(-logged.boostyard_raw[:17].to_numpy())) == pytest.approx(scores)
    served.check(days=3)
    assert not served.files() and served.report()["rows"] == 0


def test_deleting_the_last_version_deletes_the_log(served):
    served.configure(**LOG)
    served.predict(requests(0, 10))
    served.label(labels(0, 10))
    context, folder = served.service.context, served.folder
    served.predict(requests(10, 20))
    expect(204, served.api.delete(f"{served.path}@1"))
    expect(404, served.api.get(f"{served.path}/monitor"))
    age_removals(context)
    tidy(context)
    assert not list(context.storage.files(folder))
    served.service.train_by_hand(served.name)
    assert (served.report()["rows"], served.report()["log"]) == (0, False)


def test_rows_wait_out_a_failing_storage_and_those_past_the_bound_are_counted_as_lost(served, monkeypatch):
    def fail(*_):
        raise StorageError(5, "It is down.")

    served.configure(**LOG)
    with monkeypatch.context() as outage:
        outage.setattr(served.service.context.storage, "put", fail)
        outage.setattr(recorder, "_MOST_UNSTORED_BYTES", 100)
        for start in (0, 100, 200):
            served.predict(requests(start, start + 100))
            assert served.report()["rows"] == start + 100
    report = served.report()
    assert (report["logged_rows"], report["lost_rows"]) == (100, 200)


def test_a_long_request_is_logged_whole_from_the_disk(served, monkeypatch):
    served.configure(**LOG)
    monkeypatch.setattr("app.monitoring.log.FILE_BYTES", 2000)
    monkeypatch.setattr("boostyard.pipeline.models.scoring._LONGEST_BATCH", 50)
    served.predict(customers(0, 500))
    assert served.logged().customer.tolist() == list(map(str, range(500))) and len(served.files()) > 2


def test_labelled_rows_of_every_type_join_a_dataset_as_they_were_and_are_recognised_there(service):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "married": random.choice(["Yes", "No"], 900),
            "member": random.random(900) < 0.5,
            "code": random.choice(["007", "7", "NA", ""], 900),
            "floor": random.integers(0, 5, 900),
            "joined": (np.datetime64("2024-01-01") + random.integers(0, 300, 900)).astype(str),
            "price": random.normal(size=900).round(6),
        }
    )
    table["churned"] = (table.price + (table.married == "Yes") + random.normal(size=900) / 2) > 0.5
    served = Served(service, table[:600].to_csv(index=False))
    name, params = served.name, PARAMS | {"cat_features": ["floor"]}
    job = {"id_column": None, "params": params}
    service.api.submit({"id": name}, params=params)
    service.supervisor.run_queued_jobs()
    served.configure(log=True, id_column="request")
    sent = table.assign(request=table.index)
    served.predict(sent[600:750].drop(columns="churned"))
    served.predict(sent[750:].drop(columns="churned").to_csv(index=False))
    served.label(sent[600:][["request", "churned"]].to_csv(index=False))
    run = service.run(add_schedule(service.api, name, job, source=f"traffic:{name}"))
    dataset = expect(200, service.api.get(f"/v1/datasets/{run['dataset_id']}"))
    assert dataset["digest"] == service.api.upload(table.to_csv(index=False))["digest"]
    compared = expect(200, service.api.get(f"{served.path}/monitor/compare", params={"model": run["model_id"]}))
    assert (compared["rows"], compared["training_rows"]) == (300, 300)


def test_an_id_column_that_cannot_work_is_refused_or_pointed_out(served):
    assert "target" in expect(422, served.api.put(f"{served.path}/monitor", json={"id_column": "churned"}))["detail"]
    served.configure(log=True, id_column="custmer")
    served.predict(requests(0, 5))
    assert "'custmer'" in served.report()["warnings"][0]


def trained(service, table, **job):
    """A model of the table's `churned`, with its log on."""
    served = Served(service, table.to_csv(index=False))
    service.api.submit({"id": served.name}, **{"params": PARAMS | {"iterations": 5}, **job})
    service.supervisor.run_queued_jobs()
    served.configure(**LOG)
    return served


def send(served, table, **writing):
    expect(200, served.api.post(f"{served.path}@latest/predict", content=table.to_csv(index=False, **writing)))


def append_traffic(served, **job):
    """Run a schedule on the labelled traffic, and return the dataset that it trained on."""
    job["params"] = PARAMS | {"iterations": 5}
    run = served.service.run(add_schedule(served.api, served.name, job, source=f"traffic:{served.name}"))
    assert run["outcome"] != "failed", run["reason"]
    return expect(200, served.api.get(f"/v1/datasets/{run['dataset_id']}"))


def test_a_label_finds_its_row_in_a_wide_request_and_however_its_accents_are_composed(served):
    served.configure(**LOG)
    others = pd.DataFrame({f"other {number}": [1, 2] for number in range(250)})
    send(served, others.join(requests(0, 2).assign(customer=["a", "b"])))
    served.predict(requests(0, 1).assign(customer="Zoe\u0308"))
    served.label([{"customer": customer, "churned": "no"} for customer in ("a", "b", "Zo\xeb")])
    assert served.report()["labelled_rows"] == 3


def test_long_integers_that_the_model_reads_keep_their_digits(service):
    table = frame(0, 400).assign(customer=lambda rows: 2**60 + rows.customer)
    served = trained(service, table[:300])
    served.predict(table[300:350].drop(columns="churned"))
    send(served, table[350:].drop(columns="churned"))
    served.label(table[300:].to_csv(index=False))
    assert append_traffic(served, id_column=None)["digest"] == service.api.upload(table.to_csv(index=False))["digest"]


def test_labels_that_repeat_are_stored_once(served):
    def stored_rows():
        with served.service.context.database.read() as session:
            own = select(LogFile.rows).join(Monitor).where(Monitor.name == served.name, LogFile.kind == "labelled")
            return sum(session.scalars(own))

    served.configure(**LOG)
    served.predict(requests(0, 20))
    reply = served.label("customer,churned\n1,no\n2,no\n1,yes\n")
    assert reply["labels"] == 2 and "1 of 3 labels are replaced" in reply["warnings"][0]
    served.label("customer,churned\n1,yes\n2,no\n3,no\n")
    assert stored_rows() == 3
    before = served.report()["metrics"]
    for label in ("no", "yes"):
        served.label(f"customer,churned\n1,{label}\n")
    assert (stored_rows(), served.report()["metrics"], served.report()["unmatched_labels"]) == (5, before, 0)
    served.label(labels(0, 1), served_before="0001-01-01T00:00:00+05:00")
    assert served.report()["unmatched_labels"] == 1


@pytest.mark.parametrize(("classes", "kept"), [(["no", "yes"], 2), (["no", "yes", "later"], 3)])
def test_only_a_multiclass_model_takes_labels_of_a_new_class(service, classes, kept):
    served = trained(service, frame(0, 300).assign(churned=np.resize(classes, 300)), id_column="customer")
    send(served, requests(300, 303))
    assert served.label("customer,churned\n300,no\n301,yes\n302,maybe\n")["labels"] == kept
    report = served.report()
    assert report["labelled_rows"] == kept and len(report["warnings"]) == kept - 2


def test_a_rankers_metrics_leave_out_only_the_rows_without_a_group(service):
    table = frame(0, 400).assign(churned=lambda rows: (rows.churned == "yes") * 1, town=np.arange(400) // 10)
    params = {"loss_function": "YetiRank", "iterations": 5}
    served = trained(service, table[:300], id_column="customer", group_id="town", params=params)
    send(served, table[300:390].rename(columns={"town": "Town"}))
    served.label(table[300:390].to_csv(index=False))
    grouped = served.report()["metrics"]
    send(served, table[390:].drop(columns="town"))
    served.label(table[390:].to_csv(index=False))
    report = served.report()
    assert report["metrics"] == grouped and grouped["NDCG"] > 0
    assert report["warnings"] == ["The metrics leave out 10 labelled rows, which have no 'town'."]


def test_training_rows_without_a_label_or_a_baseline_are_no_part_of_the_reference(service):
    table = frame(0, 400).assign(prior=0.1)
    table.loc[300:, ["churned", "prior"]] = None
    served = trained(service, table, id_column="customer", baseline="prior")
    send(served, table[:300])
    score = served.report()["score"]
    assert score["mean"] == pytest.approx(score["training_mean"])


def test_cells_that_no_model_checked_cannot_stop_a_schedule(service):
    table = frame(0, 340).assign(share=np.resize([0.5, 1.25], 340))
    served = trained(service, table[:300], id_column="customer", weight="share")
    send(served, table[300:320], sep=";", decimal=",")
    served.predict(table[320:])
    served.predict(requests(340, 341).assign(share="much"))
    served.label(labels(300, 341))
    dataset = append_traffic(served, weight="share")
    assert dataset["digest"] == service.api.upload(table.to_csv(index=False))["digest"]
    assert "In 1 labelled rows 'share' is missing" in dataset["warnings"][0]


def test_rows_with_a_blank_that_the_job_would_refuse_stay_out_of_its_dataset(service):
    table = frame(0, 303).assign(share=1.5)
    served = trained(service, table[:300], id_column="customer", weight="share")
    served.configure(log=True, id_column="request")
    sent = table[300:].assign(request=[1, 2, 3], customer=["300", "", "302"], share=["1.5", "1.5", "NA"])
    served.predict(sent)
    served.label(sent.to_csv(index=False))
    dataset = append_traffic(served, weight="share")
    assert (dataset["rows"], len(dataset["warnings"])) == (301, 2)


@pytest.mark.parametrize("cause", ["deletion", "age"])
def test_alarms_that_no_rows_could_end_do_not_last_for_ever(served, cause):
    served.configure(**LOG, keep_days=7)
    served.predict(requests(2000, 2600).assign(age=None))
    served.label(labels(2000, 2600, "flipped"))
    content = served.api.get(f"{served.path}/download").content
    expect(201, served.api.post("/v1/models", content=content, params={"name": served.name}))
    if cause == "deletion":
        expect(204, served.api.delete(f"{served.path}@1"))
        served.check(minutes=15)
    else:
        served.predict(requests(0, 1))
        served.report()
        with served.service.context.database.write() as session:  # Too few rows to judge come a week later.
            own = TrafficHour.monitor_id == select(Monitor.id).filter_by(name=served.name).scalar_subquery()
            latest = session.scalars(select(TrafficHour).where(own).filter_by(version=2)).one()
            latest.hour, latest.served_at = latest.hour + timedelta(days=8), latest.served_at + timedelta(days=8)
        served.check(days=8)
    assert sorted(kind for kind, _ in served.events()) == sorted(EVENTS)


def test_traffic_that_cannot_be_stored_is_lost_and_holds_up_no_other(served, monkeypatch):
    served.configure(**LOG)
    served.predict(requests(0, 10))
    with monkeypatch.context() as fault:
        fault.setattr("app.monitoring.log.write", lambda *_: 1 / 0)
        served.report()
    with monkeypatch.context() as fault:
        fault.setattr("app.monitoring.log.logged_rows", lambda *_: 1 / 0)
        scores = served.predict(requests(0, 10))
        report = served.report()
    assert (report["rows"], report["lost_rows"], report["logged_rows"]) == (20, 20, 0)
    assert report["score"]["mean"] == pytest.approx(scores.mean())


def test_rows_that_wait_on_the_disk_take_no_room_from_those_of_other_requests(served, monkeypatch):
    served.configure(**LOG)
    monkeypatch.setattr("app.monitoring.log.FILE_BYTES", 2000)
    monkeypatch.setattr("boostyard.pipeline.models.scoring._LONGEST_BATCH", 50)
    monkeypatch.setattr(recorder, "_MOST_UNSTORED_BYTES", 15_000)
    served.predict(customers(0, 500))
    served.predict(customers(500, 510))
    assert served.report()["logged_rows"] == 510


def test_long_cells_count_against_the_memory_for_rows_that_wait(served, monkeypatch):
    served.predict(requests(0, 1), monitor="false")
    monkeypatch.setattr(recorder, "_MOST_UNCOUNTED_BYTES", 30_000)
    for _ in range(3):
        served.predict(requests(0, 1).assign(note="long " * 4000))
    assert served.report()["lost_rows"] == 1


def test_labels_are_matched_only_after_the_rows_before_them_are_stored(served):
    served.configure(**LOG)
    served.predict(requests(0, 10))
    expect(200, served.api.post(f"{served.path}/labels?wait=0", content=labels(0, 10)))
    check_due(served.service.context, datetime.now(UTC) + timedelta(seconds=10))
    assert served.report()["labelled_rows"] == 10
