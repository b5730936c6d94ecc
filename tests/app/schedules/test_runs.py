"""Ticks and runs, in one process: each test says when a tick fires, a step is done and a job trains."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import Mock

import pytest
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError, InternalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from app.cleanup.retention import prune_versions
from app.schedules import runs
from app.schedules.gate import Comparison, Decision, decide
from app.schedules.request import Promotion
from app.schedules.scheduler import advance_runs, fire_due, scheduling
from app.schedules.start import start_run
from app.schedules.tables import Run, Schedule
from app.webhooks.tables import Delivery, Webhook
from boostyard.pipeline.names import new_id
from tests.support.deployment import expect, new_name
from tests.support.servers import FreshSettings, eventually
from tests.support.stepped_service import Service, stepped_service
from tests.support.weeks import PARAMS, add_schedule, begin_run, champion_id, customers, ended

# Postgres comes with every test run, since only there do transactions really race.
pytestmark = pytest.mark.parametrize(
    "settings", [pytest.param("embedded", marks=pytest.mark.slow), "postgres"], indirect=True, scope="session"
)

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def service(settings: FreshSettings, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    with stepped_service(settings, tmp_path_factory.mktemp("runs")) as service:
        yield service


@pytest.fixture
def name(service: Service) -> str:
    """Of a new dataset."""
    return str(service.api.upload(customers(0, 600), name=new_name())["name"])


@pytest.mark.parametrize("failure", [PoolTimeout(), InternalError("UPDATE", None, Exception("read-only standby"))])
def test_a_passing_failure_of_the_database_does_not_fail_a_run(
    service: Service, name: str, failure: Exception, monkeypatch: pytest.MonkeyPatch
) -> None:
    run = begin_run(service.api, add_schedule(service.api, name))
    with monkeypatch.context() as patch, pytest.raises(type(failure)):
        patch.setattr("app.schedules.scheduler.start_run", Mock(side_effect=failure))
        advance_runs(service.context, prune_versions)
    service.edit(Run, run, lease_expires_at=LONG_AGO)
    assert service.finish(run)["outcome"] == "promoted"


def test_years_of_missed_ticks_make_one_run_however_many_processes_look(service: Service, name: str) -> None:
    schedule = add_schedule(service.api, name, cron="0 3 1 1 *")
    upcoming = expect(200, service.api.get(schedule))["next_run_at"]
    service.edit(Schedule, schedule, next_run_at=LONG_AGO)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(fire_due, [service.context] * 12))
    (run,) = service.api.items(f"{schedule}/runs")
    assert datetime.fromisoformat(run["scheduled_for"]) == LONG_AGO
    assert service.finish(f"{schedule}/runs/{run['id']}")["outcome"] == "promoted"
    fire_due(service.context)
    after = expect(200, service.api.get(schedule))
    assert (after["next_run_at"], after["last_run"]["id"]) == (upcoming, run["id"])


def test_history_folds_consecutive_skips_and_marks_what_was_pruned(service: Service, name: str) -> None:
    api, schedule = service.api, add_schedule(service.api, name, keep_versions=1, promotion={"min_gain": 10})
    runs = [service.run(schedule) for _ in range(4)]
    for stop in (900, 1200):
        api.upload(customers(0, stop), name=name)
        runs += [service.run(schedule) for _ in range(2)]

    history = api.items(f"{schedule}/history", limit=2)
    assert history == api.items(f"{schedule}/history")
    assert [entry["id"] for entry in history] == [runs[at]["id"] for at in (7, 6, 5, 4, 3, 0)]
    assert [entry["runs"] for entry in history] == [1, 1, 1, 1, 3, 1]
    assert history[4]["since"] == runs[1]["created_at"]
    assert [entry["deleted"] for entry in history] == [[], [], [], [runs[4]["job_id"], runs[4]["model_id"]], [], []]
    assert api.items(f"{schedule}/runs", judged="true") == [runs[6], runs[4], runs[0]]
    assert len(api.items(f"{schedule}/runs", judged="false")) == 5
    counts = {"pending": 0, "promoted": 1, "rejected": 2, "skipped": 5, "failed": 0}
    assert expect(200, api.get(schedule))["run_counts"] == counts
    assert [job["id"] for job in api.items("/v1/jobs", dataset=name, in_run="true")] == [
        runs[at]["job_id"] for at in (6, 0)
    ]
    assert api.items("/v1/jobs", dataset=name, in_run="false") == []


def test_scheduler_threads_take_a_due_tick_to_an_outcome(service: Service, name: str) -> None:
    schedule = add_schedule(service.api, name)
    service.api.upload(customers(0, 600, without="churned"), name=name)
    service.edit(Schedule, schedule, next_run_at=LONG_AGO)
    with scheduling(service.context, prune_versions):
        (run,) = eventually(lambda: service.api.items(f"{schedule}/runs"), "the tick has fired")
        run = ended(service.api, f"{schedule}/runs/{run['id']}")
    assert (run["outcome"], "'churned'" in run["reason"]) == ("failed", True)


def test_tick_waits_for_a_pending_run_and_the_database_refuses_a_second(service: Service, name: str) -> None:
    schedule = add_schedule(service.api, name)
    run = begin_run(service.api, schedule)
    with pytest.raises(IntegrityError), service.context.database.write() as session:
        runs.add(session, session.get_one(Schedule, Path(schedule).name), None)
    service.edit(Schedule, schedule, next_run_at=LONG_AGO)
    fire_due(service.context)
    service.finish(run)
    fire_due(service.context)
    advance_runs(service.context, prune_versions)
    assert [run["outcome"] for run in service.api.items(f"{schedule}/runs")] == ["skipped", "promoted"]


def test_run_of_a_dead_process_is_taken_over_and_the_old_claim_can_write_nothing(service: Service, name: str) -> None:
    run = begin_run(service.api, add_schedule(service.api, name))
    with ThreadPoolExecutor(4) as pool:
        (stale,) = filter(None, pool.map(runs.claim, [service.context] * 4))
    assert service.finish(run)["job_id"] is None
    service.edit(Run, run, lease_expires_at=LONG_AGO)
    advance_runs(service.context, prune_versions)
    with pytest.raises(runs.LeaseLost):
        start_run(service.context, stale)
    assert service.finish(run)["outcome"] == "promoted"
    assert len(service.api.items("/v1/models", name=name)) == 1


def test_run_that_keeps_killing_its_process_fails(service: Service, name: str) -> None:
    run = begin_run(service.api, add_schedule(service.api, name))
    for _ in range(3):
        assert runs.claim(service.context)
        service.edit(Run, run, lease_expires_at=LONG_AGO)
    assert "stopped answering 3 times" in service.finish(run)["reason"]


def test_alias_moved_during_judging_is_judged_against_not_overwritten(
    service: Service, name: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    schedule = add_schedule(service.api, name)
    service.api.upload(customers(5000, 9000), name=f"{name}-more")
    better = service.train_by_hand(f"{name}-more", model_name=name)
    decisions = []

    def decide_as_someone_moves_the_alias(comparison: Comparison, rules: Promotion) -> Decision:
        service.crown(better)
        decisions.append(decide(comparison, rules))
        return decisions[-1]

    monkeypatch.setattr("app.schedules.promotion.decide", decide_as_someone_moves_the_alias)
    run = service.run(schedule)
    assert [decision.promoted for decision in decisions] == [True, False]
    assert (run["outcome"], run["champion_id"], champion_id(service.api, name)) == ("rejected", *[better["id"]] * 2)


def test_refit_takes_the_alias_on_its_holdout_models_score_and_is_never_judged_on_its_rows(
    service: Service, name: str
) -> None:
    schedule = add_schedule(service.api, name)
    first = service.run(schedule)
    model = expect(200, service.api.get(f"/v1/models/{name}@champion"))
    assert (model["id"], model["refit"]) == (first["model_id"], True)
    # Training sums in fixed point.
    assert first["challenger_score"] == pytest.approx(model["metrics"]["eval"]["Logloss"], abs=1e-6)

    # So few new rows cannot judge, so the models from before their refits meet on the holdout.
    service.api.upload(customers(600, 630), name=name, append="true")
    second = service.run(schedule)
    holdout = service.api.items(f"/v1/jobs/{second['job_id']}/eval-predictions")
    assert (second["outcome"], second["rows"]) == ("promoted", len(holdout))


@pytest.mark.parametrize(("target", "metric"), [("age", "R2"), ("age", "MAE"), ("plan", "MultiClass")])
def test_regression_and_multiclass_are_judged_by_the_trainers_metric(
    service: Service, target: str, metric: str
) -> None:
    name = service.api.upload(customers(0, 6000), name=new_name())["name"]
    job = {"target": target, "params": PARAMS | {"eval_metric": metric}}
    run = service.run(add_schedule(service.api, name, job, promotion={"metric": metric}))
    assert run["outcome"] == "promoted", run["reason"]
    model = expect(200, service.api.get(f"/v1/models/{run['model_id']}"))
    assert run["challenger_score"] == pytest.approx(model["metrics"]["eval"][metric], abs=1e-5)


def test_champion_with_the_other_positive_label_stays_until_the_job_has_it_too(service: Service, name: str) -> None:
    champion = service.train_by_hand(name, positive_label="no")
    service.crown(champion)
    run = service.run(schedule := add_schedule(service.api, name))
    assert run["outcome"] == "rejected" and "`positive_label` is 'yes', not 'no'" in run["reason"]
    expect(200, service.api.patch(schedule, json={"job": {"positive_label": "no"}}))
    run = service.run(schedule)
    assert run["champion_score"] == pytest.approx(champion["metrics"]["eval"]["Logloss"], abs=1e-6)


def test_imported_champion_needs_new_or_trusted_rows(service: Service, name: str) -> None:
    file = service.api.get(f"/v1/models/{service.train_by_hand(name)['id']}/download").content
    service.crown(expect(201, service.api.post("/v1/models", params={"name": name}, content=file)))
    schedule = add_schedule(service.api, name)
    assert "only on rows that arrived later" in service.run(schedule)["reason"]

    trusted = service.api.upload(customers(19_000, 19_200), name=new_name())
    expect(200, service.api.patch(schedule, json={"promotion": {"dataset": trusted["id"]}}))
    run = service.run(schedule)
    assert (run["outcome"], run["rows"], run["gain"]) == ("promoted", 200, 0)
    assert "taken to be new" in run["warnings"][0]


def test_column_that_the_last_run_used_may_vanish_only_once_a_person_agrees(service: Service, name: str) -> None:
    schedule = add_schedule(service.api, name, promotion={"min_rows": 500})
    assert service.run(schedule)["outcome"] == "rejected"
    service.api.upload(customers(0, 600, without="plan"), name=name)
    for _ in range(2):
        assert "Column 'plan', which the last challenger used" in service.run(schedule)["reason"]
    service.crown(service.train_by_hand(name))
    assert service.run(schedule)["outcome"] == "rejected"


def test_models_that_cannot_be_compared_are_left_for_a_person(service: Service, name: str) -> None:
    service.crown(service.train_by_hand(name, target="age"))
    run = service.run(add_schedule(service.api, name))
    assert (run["outcome"], "The champion predicts 'age' with RMSE" in run["reason"]) == ("rejected", True)


def test_training_rows_given_as_trusted_rows_do_not_count(service: Service, name: str) -> None:
    service.api.upload(customers(600, 900), name=f"{name}-eval")
    run = service.run(add_schedule(service.api, name, {"eval_dataset": f"{name}-eval"}, promotion={"dataset": name}))
    assert (run["outcome"], run["rows"]) == ("rejected", 0)


def test_source_is_pulled_first_and_every_outcome_is_an_event(service: Service) -> None:
    outcomes = ["promoted", "skipped", "rejected", "failed"]
    hook = Webhook(id=new_id("whk"), created_at=LONG_AGO, url="http://127.0.0.1/", secret="")
    hook.events = [f"run.{outcome}" for outcome in outcomes]
    with service.context.database.write() as session:
        session.add(hook)
    name = new_name()
    schedule = add_schedule(service.api, name, source="warehouse")
    service.export.write_text(customers(0, 600))
    played = [service.run(schedule), service.run(schedule)]
    service.export.write_text(customers(0, 600, "flipped"))
    played.append(service.run(schedule))
    service.export.unlink()
    played.append(service.run(schedule))

    assert [run["outcome"] for run in played] == outcomes
    assert "Source 'warehouse'" in played[-1]["reason"]
    assert champion_id(service.api, name) == played[0]["model_id"]
    with service.context.database.read() as session:
        events = [json.loads(body) for body in session.scalars(select(Delivery.body).order_by(Delivery.id))]
    assert [event["type"] for event in events] == hook.events
    assert [event["data"] for event in events] == [run | {"schedule_name": name} for run in played]


def test_keep_versions_spares_uploads_and_what_the_alias_holds_or_last_held(service: Service, name: str) -> None:
    by_hand = service.train_by_hand(name)
    schedule = add_schedule(service.api, name, source="warehouse", keep_versions=1)
    played = []
    for rows, min_gain in ((700, -1), (800, -1), (900, -1), (1000, 1), (1100, 1)):
        expect(200, service.api.patch(schedule, json={"promotion": {"min_gain": min_gain}}))
        service.export.write_text(customers(0, rows))
        played.append(service.run(schedule))
    assert [run["outcome"] for run in played] == ["promoted"] * 3 + ["rejected"] * 2

    kept = [played[4], played[2], played[1]]
    models, datasets = (service.api.items(f"/v1/{kind}", name=name) for kind in ("models", "datasets"))
    assert [model["id"] for model in models] == [*(run["model_id"] for run in kept), by_hand["id"]]
    assert [dataset["id"] for dataset in datasets] == [*(run["dataset_id"] for run in kept), by_hand["dataset_id"]]
    expect(404, service.api.get(f"/v1/jobs/{played[0]['job_id']}"))


def test_champions_threshold_is_missed_aloud_and_keeps_its_job_from_pruning(service: Service, name: str) -> None:
    api, schedule = service.api, add_schedule(service.api, name, keep_versions=1)
    first = service.run(schedule)
    for threshold in (0.3, 0.4):  # Twice, so that no rollback would bring the run's own model back.
        copy = expect(201, api.post(f"/v1/models/{first['model_id']}/threshold", json={"threshold": threshold}))
        expect(200, api.put(f"/v1/models/{name}/aliases/champion", json={"version": copy["version"]}))
    api.upload(customers(0, 1500), name=name)
    assert "has the threshold 0.4, but the challenger has none" in str(service.run(schedule)["warnings"])
    expect(200, api.get(f"/v1/jobs/{first['job_id']}"))


def test_model_that_a_schedule_continues_is_neither_pruned_nor_deleted(service: Service, name: str) -> None:
    schedule = add_schedule(service.api, name, keep_versions=1)
    first = service.run(schedule)
    expect(204, service.api.delete(f"/v1/models/{name}/aliases/champion"))
    expect(200, service.api.patch(schedule, json={"job": {"init_model": f"{name}@1"}}))

    second = service.run(schedule)
    models = service.api.items("/v1/models", name=name)
    assert [model["id"] for model in models] == [second["model_id"], first["model_id"]]
    assert f"schedule {name}" in expect(409, service.api.delete(f"/v1/models/{name}@1"))["detail"]


def test_challenger_that_has_lost_a_class_is_rejected(service: Service) -> None:
    name = service.api.upload(_tiers(customers(0, 1500)), name=new_name())["name"]
    trusted = service.api.upload(_tiers(customers(5000, 6000)), name=new_name())
    path = add_schedule(service.api, name, {"target": "tier"}, promotion={"dataset": trusted["id"]})
    first = service.run(path)
    assert first["outcome"] == "promoted"
    # On the rows whose labels it knows, a model that never met the class has the lower loss.
    lines = _tiers(customers(0, 4000)).splitlines()
    service.api.upload("\n".join(line for line in lines if not line.endswith(",yes-old")), name=name)
    run = service.run(path)
    assert (run["outcome"], champion_id(service.api, name)) == ("rejected", first["model_id"])
    assert "'yes-old'" in run["reason"]


def _tiers(csv: str) -> str:
    """In place of the label and the age, four classes that are made of both."""
    rows = [line.split(",") for line in csv.splitlines()[1:]]
    lines = [f"{n},{spend},{plan},{label}-{'old' if int(age) > 45 else 'young'}" for n, age, spend, plan, label in rows]
    return "\n".join(["customer,spend,plan,tier", *lines])
