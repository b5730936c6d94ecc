"""Schedules that train on labelled traffic, or run on drift."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from app.schedules.scheduler import fire_due
from app.schedules.tables import Run
from tests.support.deployment import expect
from tests.support.traffic import LOG, Served, frame, labels, requests, send, trained
from tests.support.weeks import PARAMS, add_schedule, customers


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


def append_traffic(served, **job):
    """Run a schedule on the labelled traffic, and return the dataset that it trained on."""
    job["params"] = PARAMS | {"iterations": 5}
    run = served.service.run(add_schedule(served.api, served.name, job, source=f"traffic:{served.name}"))
    assert run["outcome"] != "failed", run["reason"]
    return expect(200, served.api.get(f"/v1/datasets/{run['dataset_id']}"))


def test_long_integers_that_the_model_reads_keep_their_digits(service):
    table = frame(0, 400).assign(customer=lambda rows: 2**60 + rows.customer)
    served = trained(service, table[:300])
    served.predict(table[300:350].drop(columns="churned"))
    send(served, table[350:].drop(columns="churned"))
    served.label(table[300:].to_csv(index=False))
    assert append_traffic(served, id_column=None)["digest"] == service.api.upload(table.to_csv(index=False))["digest"]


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


def test_rows_with_a_weight_or_a_baseline_that_the_job_would_refuse_stay_out_of_its_dataset(service):
    table, params = frame(0, 306).assign(share=1.5, prior=0.25), {"iterations": 5, "ignored_features": ["prior"]}
    served = trained(service, table[:300], id_column="customer", weight="share", params=params)
    send(served, table[300:305].assign(share=[0, -1, np.inf, 1e300, 2], prior=[0, 0, 0, 0, -np.inf]))
    dated = table[305:].assign(share=pd.Timestamp("2026-01-01")).to_parquet()
    expect(200, served.api.post(f"{served.path}@latest/predict", content=dated))
    served.label(labels(300, 306))
    dataset = append_traffic(served, weight="share", baseline="prior")
    assert dataset["rows"] == 301
    assert "3 labelled rows were left out, since their 'share' is unusable: a weight must be 0 or more" in " ".join(
        dataset["warnings"]
    )


def test_rows_that_would_give_a_group_two_weights_stay_out_of_its_dataset(service):
    table = frame(0, 300).assign(town=np.arange(300) // 10, share=2)
    roles = {"group_id": "town", "group_weight": "share"}
    served = trained(service, table, id_column="customer", **roles)
    send(served, requests(300, 306).assign(town=[0, 0, 77, 77, 77, 77], share=[3, 2, -1, 1.5, 1.5, 2]))
    served.label(labels(300, 306))
    dataset = append_traffic(served, **roles)
    assert dataset["rows"] == 303
    assert [warning[:16] for warning in dataset["warnings"]] == ["1 labelled rows ", "2 labelled rows "]


def test_a_run_with_only_unusable_new_rows_says_why_and_spoils_no_later_run(service):
    served = trained(service, frame(0, 300).assign(share=1.5), id_column="customer", weight="share")
    job = {"weight": "share", "params": PARAMS | {"iterations": 5}}
    schedule = add_schedule(served.api, served.name, job, source=f"traffic:{served.name}")
    send(served, requests(300, 302).assign(share=[-1, 1]))
    served.label(labels(300, 301))
    run = service.run(schedule)
    assert run["outcome"] == "failed" and "'share': a weight must be 0 or more" in run["reason"]
    served.label(labels(301, 302))
    run = service.run(schedule)
    assert run["outcome"] != "failed"
    assert expect(200, service.api.get(f"/v1/datasets/{run['dataset_id']}"))["rows"] == 301
