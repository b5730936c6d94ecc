import json
import re
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.deployment import ENDLESS, Api, Json, churn_csv, expect, new_name


def events(api: Api, job: Json, **headers: str) -> list[tuple[str, Json]]:
    response = api.get(f"/v1/jobs/{job['id']}/events", headers=headers)
    assert response.headers["content-type"].startswith("text/event-stream")
    blocks = [dict(line.split(": ", 1) for line in block.splitlines()) for block in response.text.split("\r\n\r\n")]
    return [(block["event"], json.loads(block["data"])) for block in blocks if "event" in block]


def refusals(api: Api, **body: object) -> dict[str, str]:
    errors = expect(422, api.post("/v1/jobs", json=body))["errors"]
    return {error.get("field") or error["column"]: error["message"] for error in errors}


def test_finished_job_reports_its_progress_and_model(api: Api, trained: Json) -> None:
    assert (trained["attempt"], trained["device"], trained["stop_reason"]) == (1, "cpu", "iterations")
    assert (trained["progress"]["iteration"], trained["progress"]["remaining_seconds"]) == (30, 0)
    assert trained["resolved_params"]["loss_function"] == "Logloss"
    assert trained["created_at"] <= trained["started_at"] <= trained["finished_at"]
    model = expect(200, api.get(f"/v1/models/{trained['model_id']}"))
    assert (model["job_id"], model["tree_count"]) == (trained["id"], trained["best_iteration"] + 1)
    assert trained in api.items("/v1/jobs", status="succeeded")
    assert trained not in api.items("/v1/jobs", status="failed")


def test_metrics_page_by_iteration(api: Api, trained: Json) -> None:
    path = f"/v1/jobs/{trained['id']}/metrics"
    metrics = api.items(path, limit=7)
    assert [metric["iteration"] for metric in metrics] == list(range(30))
    assert metrics[-1]["learn"]["Logloss"] < metrics[0]["learn"]["Logloss"]
    assert min(metrics, key=lambda metric: metric["eval"]["Logloss"])["iteration"] == trained["best_iteration"]
    assert api.items(path, after=27) == metrics[28:]


def test_events_give_every_metric_and_end_with_the_outcome(api: Api, churn: Json) -> None:
    job = api.submit(churn)
    stream = events(api, job)
    assert [data for kind, data in stream if kind == "metrics"] == api.items(f"/v1/jobs/{job['id']}/metrics")
    assert stream[-1] == ("status", api.job(job))
    assert stream[-1][1]["status"] == "succeeded"
    assert [data.get("iteration") for _, data in events(api, job, **{"Last-Event-ID": "7"})] == [8, 9, None]


def test_eval_predictions_are_the_scores_from_before_the_refit(api: Api, churn: Json, trained: Json) -> None:
    held_out = api.items(f"/v1/jobs/{trained['id']}/eval-predictions", limit=25)
    assert 40 < len(held_out) < 80
    every_row = api.items(f"/v1/datasets/{churn['id']}/rows")
    rows = [every_row[item["row"] - 1] for item in held_out]
    unrefitted = api.train(churn, params={"iterations": 30, "learning_rate": 0.3}, refit=False, model_name=new_name())
    scored = expect(200, api.post(f"/v1/models/{unrefitted['model_id']}/predict?raw=true", json={"rows": rows}))
    assert [item["target"] for item in held_out] == [row["churned"] for row in rows]
    assert [item["raw"] for item in held_out] == scored["raw"]
    assert [item["prediction"] for item in held_out] == scored["predictions"]
    assert api.items(f"/v1/jobs/{trained['id']}/eval-predictions", after=300) == []


def test_held_out_rows_stay_held_out_as_the_dataset_grows(api: Api, trained: Json) -> None:
    grown = api.train(api.upload(churn_csv(400)))
    before, after = (api.items(f"/v1/jobs/{job['id']}/eval-predictions") for job in (trained, grown))
    assert [item["row"] for item in before] == [item["row"] for item in after if item["row"] <= 300]


def test_eval_dataset_takes_the_place_of_the_holdout(api: Api, churn: Json) -> None:
    job = api.train(churn, eval_dataset=api.upload(churn_csv(12))["id"])
    assert [item["row"] for item in api.items(f"/v1/jobs/{job['id']}/eval-predictions")] == list(range(1, 13))


def test_evaluating_on_the_training_dataset_is_warned_of(api: Api, churn: Json) -> None:
    body = {"dataset": churn["id"], "eval_dataset": churn["name"], "target": "churned"}
    assert "is the training dataset" in expect(200, api.post("/v1/jobs?dry_run=true", json=body))["warnings"][-1]


def test_several_targets_must_all_be_numbers(api: Api, churn: Json) -> None:
    assert "'churned' is categorical" in refusals(api, dataset=churn["id"], target=["age", "churned"])["target"]


def test_job_on_every_row_has_no_eval_predictions(api: Api, churn: Json) -> None:
    job = api.train(churn, eval_fraction=0)
    assert "no eval rows" in expect(404, api.get(f"/v1/jobs/{job['id']}/eval-predictions"))["detail"]


def test_profile_times_the_stages_of_this_job_alone(api: Api, churn: Json, trained: Json) -> None:
    api.train(churn)
    [worker] = api.workers()
    [used] = psutil.Process(worker["pid"]).children()
    job = api.train(churn, params={"iterations": 5, "detailed_profile": True})
    assert not used.is_running()  # Its peak memory was that of earlier jobs.
    profile = expect(200, api.get(f"/v1/jobs/{job['id']}/profile"))
    seconds = {stage["name"]: stage["seconds"] for stage in profile["stages"]}
    assert {"quantization", "histograms", "leaf_values"} <= seconds.keys()
    assert sum(seconds.values()) == pytest.approx(profile["seconds"])
    assert profile["peak_host_bytes"] > 0
    assert profile["peak_device_bytes"] is None
    assert "detailed_profile" in expect(404, api.get(f"/v1/jobs/{trained['id']}/profile"))["detail"]


def test_job_has_no_profile_until_it_succeeds(api: Api, churn: Json) -> None:
    path = f"/v1/jobs/{api.submit(churn, params=ENDLESS | {'detailed_profile': True})['id']}"
    unfinished = api.get(f"{path}/profile")
    expect(202, api.post(f"{path}/cancel"))
    assert re.search("is (queued|running)", expect(409, unfinished)["detail"])
    assert "is cancelled" in expect(409, api.get(f"{path}/profile"))["detail"]


def test_job_with_too_little_memory_fails_before_its_first_tree_and_says_how_much(api: Api, churn: Json) -> None:
    job = api.outcome(api.submit(churn, params={"iterations": 5, "used_ram_limit": "1kb"}))
    assert (job["status"], job["attempt"], job["error"]["code"]) == ("failed", 1, "out_of_memory")
    assert (job["progress"]["iteration"], api.items(f"/v1/jobs/{job['id']}/metrics")) == (0, [])
    needed = re.search(r"need at least (.+), but used_ram_limit", job["error"]["message"])
    assert needed, job["error"]
    api.train(churn, params={"iterations": 5, "used_ram_limit": needed[1]})


def test_resolved_params_train_the_same_model_again(api: Api, churn: Json, trained: Json) -> None:
    again = api.train(churn, params=trained["resolved_params"])
    first, second = (api.get(f"/v1/models/{job['model_id']}").json() for job in (trained, again))
    assert first["fingerprint"] == second["fingerprint"]


def test_dry_run_resolves_options_and_queues_nothing(api: Api, churn: Json) -> None:
    before = api.items("/v1/jobs")
    body = {"dataset": churn["name"], "target": "churned", "params": {"n_estimators": 7, "verbose": 0}}
    outline = expect(200, api.post("/v1/jobs?dry_run=true", json=body | {"shards": 1, "preset": "default"}))
    assert (outline["resolved_params"]["iterations"], outline["positive_label"]) == (7, "yes")
    assert outline["learn_rows"] + outline["eval_rows"] == 300
    assert any("verbose" in warning for warning in outline["warnings"])
    assert api.items("/v1/jobs") == before


def test_every_problem_is_named_at_once(api: Api, churn: Json) -> None:
    found = refusals(api, dataset=churn["id"], target="churnd", params={"depth": 99}, eval_fraction=2)
    assert found.keys() == {"target", "params.depth", "eval_fraction"}
    found = refusals(api, dataset=churn["id"], target="churned", params={"depth": 99}, preset="fast")
    assert found.keys() == {"params.depth", "preset"}

    for shards in (0, 1.5, 65):
        assert refusals(api, dataset=churn["id"], target="churned", shards=shards).keys() == {"shards"}

    found = refusals(api, dataset=churn["id"], targt="churned", baseline=3, params={"dept": 3})
    assert found.keys() == {"target", "targt", "baseline", "params.dept"}
    assert "Did you mean 'target'" in found["targt"]

    found = refusals(api, dataset="absent!", target="y", params={"depth": -1})
    assert found.keys() == {"dataset", "params.depth"}


def test_bad_target_value_is_refused_by_row_before_queueing(api: Api) -> None:
    dataset = api.upload("x,y\n1,1.5\n2,inf\n3,2.5\n")
    [error] = expect(422, api.post("/v1/jobs", json={"dataset": dataset["id"], "target": "y"}))["errors"]
    assert (error["column"], error["row"]) == ("y", 2)


def test_gpu_job_is_refused_where_there_is_no_gpu_worker(api: Api, churn: Json) -> None:
    found = refusals(api, dataset=churn["id"], target="churned", params={"task_type": "GPU"})
    assert "no GPU worker" in found["params.task_type"]


def test_params_that_json_cannot_hold_are_refused(api: Api, churn: Json) -> None:
    body = f'{{"dataset": "{churn["id"]}", "target": "churned", "params": {{"train_dir": NaN}}}}'
    reply = expect(422, api.post("/v1/jobs", content=body, headers={"Content-Type": "application/json"}))
    assert reply["errors"][0]["field"] == "params"


def test_retried_submission_queues_one_job(api: Api, churn: Json) -> None:
    body, headers = {"dataset": churn["id"], "target": "age", "params": {"iterations": 2}}, {"Idempotency-Key": "k"}
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: api.post("/v1/jobs", json=body, headers=headers), range(4)))
    [location] = {reply.headers["location"] for reply in replies}
    assert api.outcome(api.get(location).json())["attempt"] == 1
    expect(409, api.post("/v1/jobs", json=body | {"target": "churned"}, headers=headers))


def test_cancel_frees_the_worker_and_what_the_job_held(api: Api) -> None:
    dataset = api.upload(churn_csv())
    running = api.under_way(api.submit(dataset, params=ENDLESS))
    dropped, behind = api.submit(dataset), api.submit(dataset)
    path = f"/v1/jobs/{running['id']}"
    assert running["progress"]["remaining_seconds"] > 0
    assert [worker["job_id"] for worker in api.workers()] == [running["id"]]
    assert expect(200, api.get(path, params={"wait": 0.1}))["status"] == "running"
    assert "is needed by job" in expect(409, api.delete(f"/v1/datasets/{dataset['id']}"))["detail"]
    expect(409, api.delete(path))

    expect(202, api.post(f"/v1/jobs/{dropped['id']}/cancel"))
    cancelled = expect(202, api.post(f"{path}/cancel"))
    assert api.outcome(behind)["status"] == "succeeded"
    assert api.job(running) == cancelled
    assert (cancelled["status"], cancelled["model_id"], api.job(dropped)["attempt"]) == ("cancelled", None, 0)
    expect(409, api.post(f"/v1/jobs/{behind['id']}/cancel"))
    expect(204, api.delete(f"/v1/datasets/{dataset['id']}"))


def test_model_outlives_its_job(api: Api, churn: Json) -> None:
    job = api.train(churn, model_name=new_name())
    expect(204, api.delete(f"/v1/jobs/{job['id']}"))
    expect(404, api.get(f"/v1/jobs/{job['id']}/metrics"))
    assert expect(200, api.post(f"/v1/models/{job['model_name']}/predict", content=churn_csv(1)))["predictions"]


def test_jobs_are_found_by_dataset_and_by_text(api: Api, churn: Json, trained: Json) -> None:
    def found(**filters: str) -> list[str]:
        return [job["id"] for job in api.items("/v1/jobs", **filters)]

    assert found(search=trained["model_name"][2:].upper(), dataset=churn["name"]) == [trained["id"]]
    assert trained["id"] in found(search="hurne", status="succeeded")
    assert found(search="%") == found(dataset=new_name()) == []
