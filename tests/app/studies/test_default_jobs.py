"""Studies of a job at its default options, where training chooses the tree count, and what tuning takes as evidence."""

import numpy as np
import pyarrow as pa
import pytest
from sqlalchemy import select

from app.jobs.tables import Job
from app.studies import lifecycle
from app.studies.tables import Study
from tests.app.studies.test_studies import PARAMS, Service, houses, service, upload
from tests.support.deployment import Json, expect

__all__ = ["service"]

pytestmark = pytest.mark.slow

DEFAULT = {"params": {"thread_count": 1}}
NO_WORSE = {"random_strength": {"low": 0.9, "high": 1.1}}


def noisy_houses(count: int = 600) -> pa.Table:
    table = houses(count)
    return table.set_column(2, "price", [table["price"].to_numpy() + np.random.default_rng(1).normal(size=count)])


def plain_job(service: Service, table: pa.Table, params: Json) -> Json:
    body = {"dataset": upload(service.api, table), "target": "price", "params": params}
    job = expect(202, service.api.post("/v1/jobs", json=body))
    service.supervisor.run_queued_jobs()
    return service.api.job(job)


def model_of(service: Service, maker: Json) -> Json:
    return expect(200, service.api.get(f"/v1/models/{maker['model_id']}"))


def options_of(service: Service, child: Json) -> Json:
    return service.api.job({"id": child["job_id"]})["resolved_params"]


def rows_of(service: Service, study: Json) -> list[Job]:
    with service.context.database.read() as session:
        return list(session.scalars(select(Job).filter_by(study_id=study["id"]).order_by(Job.id)))


def test_trial_0_is_the_job_and_the_others_differ_only_in_what_is_searched(service: Service) -> None:
    own = plain_job(service, noisy_houses(), DEFAULT["params"])["resolved_params"]
    study = service.finish(service.submit("tuning", DEFAULT, noisy_houses(), trials=3))
    first, *others = (options_of(service, job) for job in study["jobs"] if job["role"] == "trial")
    space = study["settings"]["space"]
    assert first == own and own["auto_iterations"]
    for other in others:
        changed = {name for name in own if other.get(name) != own[name]}
        assert changed and changed <= {*space, "leaf_estimation_backtracking"}
    assert space["depth"]["low"] + space["depth"]["high"] == 2 * own["depth"]
    for name in ("learning_rate", "l2_leaf_reg", "random_strength"):
        assert space[name]["low"] * space[name]["high"] == pytest.approx(own[name] ** 2, rel=0.01)


def test_a_lucky_trial_does_not_win_and_the_model_is_the_jobs_own(service: Service) -> None:
    space = {"l2_leaf_reg": {"low": 2, "high": 4}}
    params = PARAMS | {"learning_rate": 0.3}  # Which trial is lucky must not hang on the automatic defaults.
    study = service.finish(service.submit("tuning", {"params": params}, noisy_houses(), space=space, trials=8))
    result, checked = study["result"], {job["number"] for job in study["jobs"] if job["role"] == "check"}
    assert 0 in checked and len(checked) > 1 and result["gain"] < result["gain_needed"]
    assert (result["improved"], result["best_trial"]) == (False, 0)
    own = model_of(service, plain_job(service, noisy_houses(), params))
    assert model_of(service, study)["fingerprint"] == own["fingerprint"]
    assert result["test_score"] == own["metrics"]["eval"]["RMSE"]


@pytest.mark.parametrize("metric", ["RMSE", "R2"])
def test_a_clear_gain_wins_and_its_options_train_the_same_model(service: Service, metric: str) -> None:
    x, z = np.random.default_rng(0).choice([-1.0, 1.0], (2, 400))
    table = pa.table({"x": x, "z": z, "price": x * z + np.random.default_rng(1).normal(size=400) / 3})
    params = DEFAULT["params"] | {"grow_policy": "Lossguide", "eval_metric": metric, "iterations": 5}
    params |= {"auto_iterations": True}
    space = {"learning_rate": {"choices": [0.5]}}
    study = service.finish(service.submit("tuning", {"params": params}, table, space=space, trials=2))
    result = study["result"]
    assert (result["improved"], result["best_trial"]) == (True, 1) and result["gain"] > result["gain_needed"] > 0
    again = plain_job(service, table, params | result["best_params"])
    assert model_of(service, study)["fingerprint"] == model_of(service, again)["fingerprint"]


def test_a_job_that_no_trial_beats_needs_no_checks(service: Service) -> None:
    study = service.finish(service.submit("tuning", DEFAULT, space={"depth": {"choices": [0]}}, trials=2))
    assert [job["role"] for job in study["jobs"]] == ["trial", "trial", "refit"]
    assert (study["result"]["improved"], study["result"]["gain"]) == (False, None)
    own = model_of(service, plain_job(service, houses(), DEFAULT["params"]))
    assert model_of(service, study)["fingerprint"] == own["fingerprint"]


def test_the_best_trial_wins_if_the_jobs_own_options_never_give_a_score(service: Service) -> None:
    path = service.submit("tuning", trials=2)
    service.fail_next_job()
    for _ in range(2):
        service.turn(path)
    for _ in range(4):
        service.fail_next_job()
    assert service.finish(path)["result"]["best_trial"] == 1


def test_pruning_and_time_left_go_by_the_trees_that_trials_grow(service: Service) -> None:
    path = service.submit("tuning", DEFAULT, noisy_houses(), space=NO_WORSE, trials=4)
    study = [service.turn(path) for _ in range(3)][-1]
    *done, waiting = rows_of(service, study)
    longest = max(job.finished_trees for job in done)
    assert len(bars := waiting.part["bars"]) >= 8 and max(map(int, bars)) < longest < waiting.most_trees / 3
    progress, seconds = study["progress"], [(job.finished_at - job.started_at).total_seconds() for job in done]
    assert not progress["remaining_is_upper_bound"]
    assert progress["remaining_seconds"] == pytest.approx(np.mean(seconds) * (progress["jobs"] - 3), rel=0.2)
    expect(202, service.api.post(f"{path}/cancel"))


def test_cross_validation_estimates_what_the_job_gives(service: Service) -> None:
    table = noisy_houses(6000)
    known, new = table.slice(0, 1000), table.slice(1000)
    job = plain_job(service, known, DEFAULT["params"])
    study = service.finish(service.submit("cross_validation", DEFAULT, known, folds=3))
    assert [options_of(service, fold) for fold in study["jobs"]] == [job["resolved_params"]] * 3
    result = study["result"]
    assert result["best_tree_count"] < len(result["eval"]["RMSE"]["mean"]) < job["resolved_params"]["iterations"] / 3
    reply = service.api.post(f"/v1/models/{job['model_id']}/predict", json={"rows": new.to_pylist()})
    errors = np.array(expect(200, reply)["predictions"]) - new["price"].to_numpy()
    assert result["mean"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.07)  # three standard errors


def test_feature_evaluation_continues_the_trees_that_the_baseline_kept(service: Service) -> None:
    table = noisy_houses(1500).append_column("noise", pa.array(np.random.default_rng(2).normal(size=1500)))
    sets = {"town": ["town"], "noise": ["noise"]}
    study = service.finish(service.submit("feature_evaluation", DEFAULT, table, feature_sets=sets))
    result, baseline = study["result"], study["jobs"][0]
    assert result["baseline_trees"] == baseline["tree_count"] < options_of(service, baseline)["iterations"] / 3
    assert result["starts"][-1] + result["experiment_size"] <= result["baseline_trees"]
    assert [each["verdict"] == "useful" for each in result["feature_sets"]] == [True, False]
    progress = service.api.job({"id": study["jobs"][1]["job_id"]})["progress"]
    assert progress["iteration"] == progress["iterations"] == 2 * 10 * result["experiment_size"]


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("tuning", {"trials": 2}),
        ("cross_validation", {"folds": 3}),
        ("feature_evaluation", {"feature_sets": {"town": ["town"]}}),
    ],
)
def test_a_study_warns_of_a_leak_once_as_the_job_does(service: Service, kind: str, fields: Json) -> None:
    table = noisy_houses()
    table = table.append_column("tax", [table["price"].to_numpy() / 50])
    params = DEFAULT["params"] | {"auto_iterations": True, "iterations": 40}
    [warning] = plain_job(service, table, params)["warnings"]
    assert warning.startswith("Column 'tax' may leak")
    [found] = service.finish(service.submit(kind, {"params": params}, table, **fields))["warnings"]
    assert found.removeprefix("Without the sets: ") == warning


def test_cross_validation_says_once_that_the_folds_found_nothing(service: Service) -> None:
    table = houses(600).set_column(2, "price", [np.random.default_rng(5).normal(size=600)])
    [warning] = service.finish(service.submit("cross_validation", DEFAULT, table, folds=3))["warnings"]
    assert "no better than a constant" in warning


def as_stored_by_0_1_0(service: Service, path: str) -> None:
    """Take out of a study's rows all that 0.1.0 did not write, which had `auto_iterations` off without saying so."""

    def without(stored: Json | None, *names: str) -> Json | None:
        return stored and {name: value for name, value in stored.items() if name not in names}

    def unstated(request: Json) -> Json:
        return request | {"params": without(request["params"], "auto_iterations")}

    with service.context.database.write() as session:
        study = session.get(Study, path.rpartition("/")[2])
        study.job, study.result = unstated(study.job), without(study.result, "improved", "gain", "gain_needed")
        for job in session.scalars(select(Job).filter_by(study_id=study.id)):
            job.request, job.findings = unstated(job.request), without(job.findings, "without_block")


OLD_DEFAULT = {"params": {"auto_iterations": False, "depth": 2, "thread_count": 1}}


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("tuning", {"trials": 2}),
        ("cross_validation", {"folds": 2}),
        ("feature_evaluation", {"feature_sets": {"town": ["town"]}}),
    ],
)
def test_a_study_begun_by_0_1_0_finishes_with_its_own_defaults(service: Service, kind: str, fields: Json) -> None:
    as_stored_by_0_1_0(service, path := service.submit(kind, OLD_DEFAULT, **fields))
    study = service.finish(path)
    assert {job["status"] for job in study["jobs"]} == {study["status"]} == {"succeeded"}
    assert {options_of(service, job)["iterations"] for job in study["jobs"]} == {1000}
    as_stored_by_0_1_0(service, path)
    assert expect(200, service.api.get(path))["score"] == study["score"]


@pytest.mark.parametrize("has_chosen", [False, True])
def test_checks_of_0_1_0_are_no_evidence_but_its_choice_stands(service: Service, has_chosen: bool) -> None:
    job = {"params": PARAMS | {"l2_leaf_reg": 3}}  # which leaves it a rate that is far too low
    path = service.submit("tuning", job, trials=2, space={"learning_rate": {"choices": [0.3]}})
    for _ in range(2):
        service.turn(path)
    service.supervisor.run_queued_jobs()
    if has_chosen:
        lifecycle.advance_studies(service.context)
    as_stored_by_0_1_0(service, path)
    study = service.finish(path)
    assert (study["status"], study["result"]["best_trial"]) == ("succeeded", int(has_chosen))
