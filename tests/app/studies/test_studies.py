"""Studies in one process: each test says when a step is done and when the one worker trains."""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from sqlalchemy import select, update
from sqlalchemy.exc import TimeoutError as PoolTimeout

from app.core import schema
from app.core.context import Context
from app.core.database import now
from app.core.settings import Settings
from app.jobs.lifecycle import cancel
from app.jobs.tables import Job
from app.studies import lifecycle, sampling, tuning
from app.studies.tables import Study
from app.webhooks.tables import Delivery, Webhook
from boostyard.pipeline.names import new_id
from boostyard.pipeline.training.messages import Failure
from gpu_core import train
from tests.app.schedules.test_runs import LONG_AGO
from tests.support.deployment import Api, Json, expect, new_name
from tests.support.servers import FreshSettings
from tests.support.stepped_service import routes_alone
from workers.job_store import JobStore
from workers.supervisor import Supervisor

pytestmark = pytest.mark.slow

PARAMS = {"iterations": 30, "depth": 3, "thread_count": 1}


def houses(count: int = 300, seed: int = 0) -> pa.Table:
    random = np.random.default_rng(seed)
    area, town = random.normal(size=count), random.integers(0, 5, count)
    price = area + np.sin(3 * area) + town + 0.3 * random.normal(size=count)
    return pa.table({"area": area, "town": [f"t{number}" for number in town], "price": price})


def upload(api: Api, table: pa.Table) -> str:
    pq.write_table(table, file := io.BytesIO())
    return api.upload(file.getvalue(), name=new_name())["id"]


@dataclass(frozen=True)
class Service:
    context: Context
    api: Api
    store: JobStore
    supervisor: Supervisor

    def post(self, kind: str, job: Json | None = None, table: pa.Table | None = None, **fields: object):
        job = {"dataset": upload(self.api, table or houses()), "target": "price", "params": PARAMS, **(job or {})}
        return self.api.post("/v1/studies", json={"kind": kind, "job": job, **fields})

    def submit(self, *arguments, **fields) -> str:
        return f"/v1/studies/{expect(202, self.post(*arguments, **fields))['id']}"

    def turn(self, path: str) -> Json:
        self.supervisor.run_queued_jobs()
        lifecycle.advance_studies(self.context)
        return expect(200, self.api.get(path))

    def finish(self, path: str) -> Json:
        for _ in range(40):
            if (study := self.turn(path))["finished_at"]:
                return study
        raise AssertionError(study)

    def fail_next_job(self) -> None:
        self.store.fail(self.store.claim(), [], Failure("out_of_memory", "Training ran out of memory."))


@pytest.fixture(scope="module")
def service(settings: FreshSettings, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    database_url = settings().get("BOOSTYARD_DATABASE_URL")
    context = Context.open(Settings(data_dir=tmp_path_factory.mktemp("studies"), database_url=database_url))
    schema.migrate(context)
    store = JobStore(context, "cpu")
    supervisor = Supervisor(context, store, "cpu")
    with routes_alone(context) as api:
        yield Service(context, api, store, supervisor)
    supervisor.close()
    context.database.engine.dispose()


def test_jobs_are_listed_with_or_without_those_of_studies(service: Service) -> None:
    dataset = service.api.upload(b"area,price\n" + b"1,2.5\n2,3.5\n3,4.5\n" * 20, name=new_name())
    job = {"dataset": dataset["id"], "target": "price", "params": PARAMS}
    own = expect(202, service.api.post("/v1/jobs", json=job))["id"]
    folds = {each["job_id"] for each in service.finish(service.submit("cross_validation", job, folds=2))["jobs"]}
    for query, expected in (({"in_study": False}, {own}), ({"in_study": True}, folds), ({}, {own, *folds})):
        assert {each["id"] for each in service.api.items("/v1/jobs", dataset=dataset["name"], **query)} == expected
    listed = [each["fold"] for each in service.api.items("/v1/jobs", dataset=dataset["name"])]
    assert listed == [{"number": 1, "of": 2}, {"number": 0, "of": 2}, None]


def test_cross_validation_equals_its_folds_trained_by_hand(service: Service) -> None:
    path = service.submit("cross_validation", folds=3)
    study, rows = service.finish(path), service.api.items(f"{path}/predictions", limit=128)
    assert [row["row"] for row in rows] == list(range(1, 301))
    folds, raw = np.array([row["fold"] for row in rows]), np.array([row["raw"] for row in rows])
    curves = []
    for fold in range(3):
        by_hand = train(houses().filter(folds != fold), "price", PARAMS, eval_set=houses().filter(folds == fold))
        assert raw[folds == fold].tolist() == by_hand.eval_scores.tolist()
        curves.append([record.eval["RMSE"] for record in by_hand.history.records])
    result, mean = study["result"], np.mean(curves, axis=0)
    assert result["eval"]["RMSE"]["mean"] == pytest.approx(mean, rel=1e-12)
    assert result["eval"]["RMSE"]["std"] == pytest.approx(np.std(curves, axis=0, ddof=1), rel=1e-9)
    assert (result["best_tree_count"], study["score"]) == (mean.argmin() + 1, pytest.approx(mean.min()))
    assert (study["status"], study["model_id"], study["progress"]["jobs_done"]) == ("succeeded", None, 3)
    assert [service.api.job({"id": job["job_id"]})["model_id"] for job in study["jobs"]] == [None] * 3


def test_folds_that_stop_at_different_trees_give_one_curve_without_false_points(service: Service) -> None:
    params = PARAMS | {"learning_rate": 1, "early_stopping_rounds": 2, "metric_period": 4}
    study = service.finish(service.submit("cross_validation", {"params": params}, folds=3))
    folds = [service.api.items(f"/v1/jobs/{job['job_id']}/metrics") for job in study["jobs"]]
    longest, result = max(folds, key=len), study["result"]
    assert min(map(len, folds)) < len(longest) == len(result["eval"]["RMSE"]["mean"])
    assert result["eval"]["RMSE"]["mean"][-1] == pytest.approx(np.mean([fold[-1]["eval"]["RMSE"] for fold in folds]))
    skipped = [record["iteration"] for record in longest if "RMSE" not in record["learn"]]
    assert skipped and {result["learn"]["RMSE"]["mean"][iteration] for iteration in skipped} == {None}


def test_best_tree_count_counts_the_trees_that_have_no_metrics(service: Service) -> None:
    params = PARAMS | {"learning_rate": 0.03, "metric_period": 10, "use_best_model": False}
    result = service.finish(service.submit("cross_validation", {"params": params}, folds=2))["result"]
    assert [tree for tree, mean in enumerate(result["eval"]["RMSE"]["mean"]) if mean] == [0, 10, 20, 29]
    assert result["best_tree_count"] == 30


def test_two_shards_give_a_study_the_same_scores(service: Service) -> None:
    def result(shards: int) -> Json:
        job = {"shards": shards, "eval_dataset": upload(service.api, houses(50, 1))}
        return service.finish(service.submit("tuning", job, trials=1))["result"]

    assert (whole := result(1))["test_score"] and result(2) == whole


def test_predictions_download_whole_with_labels_that_stay_text(service: Service) -> None:
    table = houses().set_column(2, "price", pa.array(["=low", "mid", "high"] * 100))
    path = service.submit("cross_validation", table=table, folds=2)
    expect(409, service.api.get(f"{path}/predictions"))
    assert service.finish(path)["result"]["splitting"] == "stratified"
    csv, parquet = (
        io.BytesIO(service.api.get(f"{path}/predictions", headers={"Accept": accept}).content)
        for accept in ("text/csv", "application/vnd.apache.parquet")
    )
    csv, parquet = pyarrow.csv.read_csv(csv), pq.read_table(parquet)
    assert parquet["target"].to_pylist() == table["price"].to_pylist()
    assert csv["target"][0].as_py() == "'=low"
    assert csv["probability_mid"].to_pylist() == parquet["probability_mid"].to_pylist()


def test_predictions_name_boolean_classes_as_a_models_do(service: Service) -> None:
    path = service.submit("cross_validation", table=houses().set_column(2, "price", [[True, False] * 150]), folds=2)
    service.finish(path)
    header = service.api.get(f"{path}/predictions", headers={"Accept": "text/csv"}).text.splitlines()[0]
    assert header.endswith('"probability_false","probability_true"')


def test_failed_fold_is_reported_and_the_others_count(service: Service) -> None:
    path = service.submit("cross_validation", folds=3)
    service.fail_next_job()
    study = service.finish(path)
    assert (study["status"], study["result"]["folds"]) == ("succeeded", 2)
    assert study["jobs"][0]["error"]["code"] == "out_of_memory"
    assert any("fold 0" in warning and "ran out of memory" in warning for warning in study["warnings"])
    assert len(service.api.items(f"{path}/predictions")) == 200

    path = service.submit("cross_validation", folds=2)
    service.fail_next_job()
    study = service.finish(path)
    assert (study["status"], study["error"]["code"], study["result"]["std"]) == ("failed", "jobs_failed", None)


def test_tuning_tries_the_defaults_first_prunes_and_registers_only_the_winner(service: Service) -> None:
    name, space = new_name(), {"depth": {"choices": [0, 3]}, "l2_leaf_reg": {"low": 1, "high": 2}}
    job = {"model_name": name, "params": {"n_estimators": 100, "thread_count": 1}}
    study = service.finish(service.submit("tuning", job, space=space, trials=8))
    first, *trials = (job for job in study["jobs"] if job["role"] == "trial")
    assert (study["status"], len(trials), list(first["params"])) == ("succeeded", 7, ["learning_rate"])
    assert not any(job["pruned"] for job in trials[:2])
    deep = [job["number"] for job in trials if job["params"]["depth"] and not job["pruned"]]
    stumps = [job for job in trials[deep[0] :] if job["params"]["depth"] == 0 and job["number"] > 2]
    assert stumps and all(job["pruned"] and job["tree_count"] <= 10 for job in stumps)
    assert any(job["params"]["l2_leaf_reg"] % 1 for job in trials)

    result = study["result"]
    [model] = service.api.items("/v1/models", name=name)
    assert (model["id"], model["metrics"]["eval"]["RMSE"]) == (study["model_id"], result["test_score"])
    assert model["refit"]


@pytest.mark.parametrize("has_eval_dataset", [False, True])
def test_the_rows_that_score_the_winner_choose_no_option(service: Service, has_eval_dataset: bool) -> None:
    def tuned(table: pa.Table, eval_table: pa.Table) -> Json:
        job = {"eval_dataset": upload(service.api, eval_table)} if has_eval_dataset else {"refit": False}
        return service.finish(service.submit("tuning", job, table, trials=2))

    study = tuned(houses(), houses(50, 1))
    held = [row["row"] - 1 for row in service.api.items(f"/v1/jobs/{study['jobs'][-1]['job_id']}/eval-predictions")]
    price = houses()["price"].to_numpy().copy()
    price[[] if has_eval_dataset else held] *= -1
    spoiled = tuned(houses().set_column(2, "price", pa.array(price)), houses(50, 2))
    assert [job["score"] for job in spoiled["jobs"][:-1]] == [job["score"] for job in study["jobs"][:-1]]
    assert spoiled["result"]["best_params"] == study["result"]["best_params"]
    assert spoiled["score"] != study["score"]


def test_idle_options_are_left_out_of_a_trial_and_a_refused_trial_fails_alone(service: Service) -> None:
    space = {
        "boosting_type": {"choices": ["Ordered"]},
        "grow_policy": {"choices": ["SymmetricTree", "Depthwise"]},
        "min_data_in_leaf": {"low": 2, "high": 9},
    }
    study = service.finish(service.submit("tuning", space=space, trials=6, parallel=3))
    outcomes = {
        (job["params"]["grow_policy"], "min_data_in_leaf" in job["params"], job["status"]) for job in study["jobs"][1:6]
    }
    assert outcomes == {("SymmetricTree", False, "succeeded"), ("Depthwise", True, "failed")}
    assert study["status"] == "succeeded"


def test_check_that_is_refused_fails_alone(service: Service) -> None:
    weights = np.where((np.arange(300) >= 160) & (np.arange(300) < 200), 0, 1)  # the fifth of six blocks of 40
    table = houses().append_column("day", pa.array(range(300))).append_column("weight", pa.array(weights))
    job = {"time_column": "day", "weight": "weight"}
    study = service.finish(service.submit("tuning", job, table, trials=2, space={"learning_rate": {"choices": [0.5]}}))
    statuses = [job["status"] for job in study["jobs"] if job["role"] == "check"]
    assert statuses == ["failed", "succeeded", "succeeded", "succeeded"] * 2
    assert study["status"] == "succeeded" and study["model_id"]


def test_default_space_has_no_value_that_the_loss_refuses(service: Service) -> None:
    table = houses().append_column("query", pa.array(np.arange(300) // 10))
    job = {"dataset": upload(service.api, table), "target": "price", "group_id": "query"}
    body = {"kind": "tuning", "job": job | {"params": {"loss_function": "PairLogitPairwise"}}}
    space = expect(200, service.api.post("/v1/studies?dry_run=true", json=body))["settings"]["space"]
    assert "model_size_reg" in space and "one_hot_max_size" not in space


def test_the_sampler_hears_of_choices_as_they_were_written(service: Service, monkeypatch: pytest.MonkeyPatch) -> None:
    heard, propose = [], sampling.propose
    monkeypatch.setattr(sampling, "propose", lambda *arguments: heard.append(arguments[1]) or propose(*arguments))
    path = service.submit("tuning", space={"simple_ctr": {"choices": ["Borders"]}}, trials=3, seconds=1e308)
    assert [service.turn(path)["status"] for _ in range(2)] == ["running"] * 2
    expect(202, service.api.post(f"{path}/cancel"))
    assert heard[-1][1].params["simple_ctr"] == "Borders"


def test_next_trial_waits_for_a_gpu_worker_that_is_restarting(service: Service) -> None:
    job, worker = {"params": PARAMS | {"task_type": "GPU"}}, JobStore(service.context, "gpu")
    expect(422, service.post("tuning", job))
    worker.report_alive()
    path = service.submit("tuning", job)
    worker.fail(worker.claim(), [], Failure("out_of_memory", "Training ran out of memory."))
    worker.retire()
    assert [job["status"] for job in service.turn(path)["jobs"]] == ["failed", "queued"]
    expect(202, service.api.post(f"{path}/cancel"))


def test_step_that_gets_no_connection_is_tried_again(service: Service, monkeypatch: pytest.MonkeyPatch) -> None:
    def busy(*_: object) -> None:
        raise PoolTimeout

    path = service.submit("tuning", trials=1)
    with monkeypatch.context() as patch, pytest.raises(PoolTimeout):
        patch.setattr(tuning, "count_live", busy)
        service.turn(path)
    with service.context.database.write() as session:
        session.execute(update(Study).filter_by(id=path.rpartition("/")[2]).values(lease_expires_at=LONG_AGO))
    assert service.finish(path)["status"] == "succeeded"


def test_study_whose_eval_dataset_goes_during_its_check_is_refused(
    service: Service, monkeypatch: pytest.MonkeyPatch
) -> None:
    eval_dataset, default_space = upload(service.api, houses(50, 1)), tuning.default_space

    def deleting(*arguments):
        expect(204, service.api.delete(f"/v1/datasets/{eval_dataset}"))
        return default_space(*arguments)

    monkeypatch.setattr(tuning, "default_space", deleting)
    assert eval_dataset in expect(409, service.post("tuning", {"eval_dataset": eval_dataset}))["detail"]


def test_study_cancelled_just_after_its_refit_names_the_model(service: Service) -> None:
    name = new_name()
    service.turn(path := service.submit("tuning", {"model_name": name}, trials=1))
    service.supervisor.run_queued_jobs()
    [model] = service.api.items("/v1/models", name=name)
    assert expect(202, service.api.post(f"{path}/cancel"))["model_id"] == model["id"]


def test_no_trial_starts_once_the_seconds_are_spent(service: Service) -> None:
    study = service.finish(service.submit("tuning", seconds=0.001))
    assert [job["role"] for job in study["jobs"]] == ["trial", "refit"]


def test_racing_and_interrupted_steps_make_each_job_once(service: Service) -> None:
    path = service.submit("tuning", trials=3)
    service.supervisor.run_queued_jobs()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lifecycle.advance_studies, [service.context] * 4))
    service.supervisor.run_queued_jobs()
    stale = lifecycle.claim(service.context)
    assert len(service.turn(path)["jobs"]) == 2
    with service.context.database.write() as session:
        session.execute(update(Study).filter_by(id=stale.id).values(lease_expires_at=LONG_AGO))
    lifecycle.advance_studies(service.context)
    lifecycle._step_under_lease(service.context, stale)
    assert [job["number"] for job in service.finish(path)["jobs"] if job["role"] == "trial"] == [0, 1, 2]


def test_study_holds_its_dataset_until_cancelled_and_takes_its_jobs_when_deleted(service: Service) -> None:
    api, hook = service.api, new_id("whk")
    with service.context.database.write() as session:
        events = ["study.cancelled", "job.succeeded", "job.cancelled"]
        session.add(Webhook(id=hook, created_at=now(session), url="unused", events=events, secret="unused"))
    path = service.submit("tuning", trials=5)
    service.supervisor.run_queued_jobs()
    dataset = f"/v1/datasets/{expect(200, api.get(path))['dataset_id']}"
    assert "needed by study" in expect(409, api.delete(dataset))["detail"]
    lifecycle.advance_studies(service.context)
    progress = expect(200, api.get(path))["progress"]
    assert (progress["jobs_done"], progress["jobs"]) == (1, 18) and progress["remaining_seconds"] > 0
    expect(409, api.delete(path))

    study = expect(202, api.post(f"{path}/cancel"))
    assert [job["status"] for job in study["jobs"]] == ["succeeded", "cancelled"]
    assert service.turn(path) == study and study["result"]["best_trial"] == 0
    assert study["id"] in [item["id"] for item in api.items("/v1/studies", status="cancelled", kind="tuning")]
    with service.context.database.read() as session:
        [body] = session.scalars(select(Delivery.body).filter_by(webhook_id=hook))
    assert "study.cancelled" in body and study["id"] in body
    job = f"/v1/jobs/{study['jobs'][0]['job_id']}"
    expect(409, api.delete(job))
    expect(204, api.delete(dataset))
    expect(204, api.delete(path))
    expect(404, api.get(job))


def test_search_ends_when_trial_after_trial_fails(service: Service) -> None:
    path = service.submit("tuning")
    for _ in range(5):
        with service.context.database.write() as session:
            cancel(session, session.scalars(select(Job.id).filter_by(status="queued")).one())
        lifecycle.advance_studies(service.context)
    study = expect(200, service.api.get(path))
    assert (study["status"], study["error"]["code"], len(study["jobs"])) == ("failed", "jobs_failed", 5)


def test_dry_run_queues_nothing_and_a_retry_makes_one_study(service: Service) -> None:
    api = service.api
    body = {"kind": "tuning", "job": {"dataset": upload(api, houses()), "target": "price", "params": {"max_depth": 3}}}
    outline = expect(200, api.post("/v1/studies?dry_run=true", json=body))
    assert {"learning_rate", "one_hot_max_size"} <= outline["settings"]["space"].keys()
    assert "depth" not in outline["settings"]["space"] and not api.items("/v1/jobs", status="queued")
    headers = {"Idempotency-Key": new_name()}
    [study_id] = {expect(202, api.post("/v1/studies", json=body, headers=headers))["id"] for _ in range(2)}
    expect(409, api.post("/v1/studies", json=body | {"trials": 2}, headers=headers))
    expect(202, api.post(f"/v1/studies/{study_id}/cancel"))


@pytest.mark.parametrize(
    ("kind", "job", "fields", "field"),
    [
        ("cross_validation", {}, {"trials": 3}, "trials"),
        ("cross_validation", {"eval_fraction": 0.3}, {}, "job.eval_fraction"),
        ("cross_validation", {"target": "cost"}, {}, "job.target"),
        ("tuning", {"eval_fraction": 0}, {}, "job.eval_fraction"),
        ("tuning", {}, {"space": {"depth": {"low": 2, "high": 4}}}, "space.depth"),
        ("tuning", {}, {"space": {"rsn": {"low": 0.1, "high": 1}}}, "space.rsn"),
        ("tuning", {}, {"space": {"rsm": {"low": 0.1, "high": 2}}}, "space.rsm"),
        ("tuning", {}, {"space": {"rsm": {"low": "a", "high": 1}}}, "space.rsm.low"),
        ("tuning", {}, {"space": {"rsm": [0.1, 1]}}, "space.rsm"),
        ("tuning", {}, {"space": {"l2_leaf_reg": {"low": 0, "high": 1, "log": True}}}, "space.l2_leaf_reg"),
        ("tuning", {}, {"space": {"max_leaves": {"low": 4, "high": 8}}}, "space.max_leaves"),
        ("tuning", {}, {"space": {"loss_function": {"choices": ["RMSE", "MAE"]}}}, "space.loss_function"),
        ("tuning", {}, {"space": {"used_ram_limit": {"low": 10**9, "high": 10**400}}}, "space.used_ram_limit"),
        ("tuning", {}, {"space": {"metric_period": {"choices": [1, 5]}}}, "space.metric_period"),
    ],
)
def test_study_that_cannot_work_is_refused(service: Service, kind: str, job: Json, fields: Json, field: str) -> None:
    assert [error["field"] for error in expect(422, service.post(kind, job, **fields))["errors"]] == [field]
