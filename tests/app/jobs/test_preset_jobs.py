"""`"preset": "best"` in the service."""

import pytest

from tests.support.deployment import Deployment, churn_csv, expect
from tests.support.interruptions import result_of, resumable, trainer_of
from tests.support.servers import eventually

pytestmark = pytest.mark.slow


def test_a_job_counts_its_members_trees_and_its_resolved_options_repeat_it(api):
    dataset = api.upload(churn_csv(400))
    body = {"dataset": dataset["id"], "target": "churned", "preset": "best", "params": {"iterations": 6, "rsm": 0.9}}
    outline = expect(200, api.post("/v1/jobs?dry_run=true", json=body))
    assert (outline["members"], outline["resolved_params"]["rsm"]) == (4, 0.9)
    assert "depth" not in outline["resolved_params"]

    job = api.train(dataset, preset="best", params=body["params"], refit=False)
    model = expect(200, api.get(f"/v1/models/{job['model_id']}"))
    history = api.items(f"/v1/jobs/{job['id']}/metrics")
    assert (job["progress"]["iteration"], job["progress"]["iterations"]) == (len(history), 24)
    assert model["metrics"]["eval"] == history[-1]["eval"]
    again = api.train(dataset, preset="best", params=job["resolved_params"], refit=False)
    assert expect(200, api.get(f"/v1/models/{again['model_id']}"))["fingerprint"] == model["fingerprint"]

    refit = api.train(dataset, preset="best", params=body["params"])
    refitted = expect(200, api.get(f"/v1/models/{refit['model_id']}"))
    assert (refitted["tree_count"], refitted["metrics"]["eval"]) == (model["tree_count"], model["metrics"]["eval"])
    assert refitted["fingerprint"] != model["fingerprint"]


def test_the_time_limit_stops_a_job_between_members(api):
    params = {"iterations": 1, "use_best_model": False}
    job = api.train(api.upload(churn_csv()), preset="best", params=params, time_limit_seconds=1e-9, eval_fraction=0)
    assert (job["stop_reason"], job["progress"]["iteration"]) == ("time_limit", 1)


def test_a_sharded_job_that_is_killed_in_a_later_member_ends_with_the_same_model(tmp_path):
    params = resumable(120, depth=2, max_ctr_complexity=1, use_best_model=True, learning_rate=0.01)
    with Deployment(tmp_path, {}) as deployment:
        api = deployment.listen("serve", "--device=cpu")
        dataset = api.upload(churn_csv(1000))
        expected = result_of(api, api.submit(dataset, preset="best", params=params))
        job = api.submit(dataset, preset="best", params=params, shards=2)
        eventually(lambda: api.under_way(job)["progress"]["iteration"] > 170, "the second member is under way")
        trainer_of(api.workers()[0]["pid"]).kill()
        assert result_of(api, job) == expected
        assert api.job(job)["resumed_from"] > 120


@pytest.mark.parametrize("kind", ["cross_validation", "tuning", "feature_evaluation"])
def test_a_study_says_why_it_takes_no_preset(api, kind):
    job = {"dataset": "any", "target": "churned", "preset": "best"}
    [error] = expect(422, api.post("/v1/studies", json={"kind": kind, "job": job}))["errors"]
    assert error["field"] == "job.preset"
    assert "cannot use the preset best: " in error["message"]
