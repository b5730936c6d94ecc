"""Feature evaluation as a study, in one process."""

import numpy as np
import pyarrow as pa
import pytest

from boostyard.pipeline.jobs.stored import attempt_folder
from gpu_core.dataset.roles import Roles
from gpu_core.training.feature_evaluation import ExperimentDesign
from gpu_core.training.plan import plan_training
from tests.app.studies.test_studies import PARAMS, houses, service
from tests.gpu_core.training.test_feature_sets import evaluate
from tests.support.deployment import expect

__all__ = ["service"]

pytestmark = pytest.mark.slow

SETS = {"town": ["town"], "noise": ["noise"], "day": ["day"], "both": ["town", "noise"], "again": ["town"]}


def table():
    random = np.random.default_rng(1)
    days = pa.array(random.integers(18_000, 19_000, 600).astype("datetime64[D]"))
    return houses(600).append_column("noise", pa.array(random.normal(size=600))).append_column("day", days)


def test_a_study_finds_what_the_engine_does_and_registers_no_model(service):
    study = service.finish(service.submit("feature_evaluation", table=table(), feature_sets=SETS))
    assert (study["status"], study["model_id"], study["progress"]["jobs"]) == ("succeeded", None, 3)
    assert [job["role"] for job in study["jobs"]] == ["baseline", "continuation", "continuation"]
    expected = evaluate(plan_training(table(), Roles("price"), PARAMS, eval_fraction=0.2), ExperimentDesign(SETS))
    found = study["result"]["feature_sets"]
    assert found == [{"name": name, "columns": SETS[name], **vars(expected.effects[name])} for name in SETS]
    assert [each["name"] for each in found if each["verdict"] == "useful"] == ["town", "both", "again"]
    assert study["score"] == expected.baseline_score == study["jobs"][0]["score"]
    assert expect(200, service.api.get(f"/v1/jobs/{study['jobs'][1]['job_id']}"))["model_id"] is None


def test_a_continuation_counts_the_trees_of_its_own_sets(service):
    study = service.finish(service.submit("feature_evaluation", table=table(), feature_sets=SETS))
    trees_per_set = study["result"]["experiment_count"] * study["result"]["experiment_size"]
    for job, set_count in zip(study["jobs"][1:], (4, 1), strict=True):
        progress = service.api.job({"id": job["job_id"]})["progress"]
        assert progress["iteration"] == progress["iterations"] == set_count * trees_per_set


def test_a_continuation_reads_what_the_baseline_fitted_to_embeddings(service):
    rows = houses(400)
    noisy = rows["price"].to_numpy()[:, None] + np.random.default_rng(1).normal(size=(400, 3))
    rows = rows.drop_columns("town").append_column("vector", pa.array(noisy.tolist()))
    path = service.submit("feature_evaluation", table=rows, feature_sets={"vector": ["vector"]})
    folder = f"{attempt_folder(service.turn(path)['jobs'][0]['job_id'], 1)}/embeddings"
    stored = sorted(service.context.storage.files(folder))
    assert service.finish(path)["result"]["feature_sets"][0]["verdict"] == "useful"
    assert stored and sorted(service.context.storage.files(folder)) == stored  # A new fit would have been written.


def test_only_the_baseline_has_a_profile(service):
    job = {"params": PARAMS | {"detailed_profile": True}}
    study = service.finish(service.submit("feature_evaluation", job, feature_sets={"town": ["town"]}))
    assert [service.api.get(f"/v1/jobs/{each['job_id']}/profile").status_code for each in study["jobs"]] == [200, 404]


def test_a_continuation_whose_worker_is_killed_gives_the_same_result(service):
    paths = [service.submit("feature_evaluation", feature_sets={"town": ["town"]}) for _ in range(2)]
    service.turn(paths[0])
    killed = service.store.claim()
    service.store.release(service.store.worker_id)
    first, second = map(service.finish, paths)
    assert service.api.job({"id": killed.id})["attempt"] == 2
    assert first["result"]["feature_sets"] and first["result"] == second["result"]


def test_a_cancelled_continuation_loses_only_its_own_sets(service):
    path = service.submit("feature_evaluation", table=table(), feature_sets=SETS)
    first = service.turn(path)["jobs"][1]["job_id"]
    assert service.api.post(f"/v1/jobs/{first}/cancel").is_success
    study = service.finish(path)
    assert [each["name"] for each in study["result"]["feature_sets"]] == ["again"]
    assert any(first in warning for warning in study["warnings"])


def test_a_study_without_its_baseline_fails(service):
    path = service.submit("feature_evaluation", feature_sets={"town": ["town"]})
    baseline = expect(200, service.api.get(path))["jobs"][0]["job_id"]
    assert service.api.post(f"/v1/jobs/{baseline}/cancel").is_success
    study = service.finish(path)
    assert (study["status"], study["error"]["code"], len(study["jobs"])) == ("failed", "jobs_failed", 1)


@pytest.mark.parametrize(
    ("job", "fields", "field"),
    [
        ({}, {"feature_sets": None}, "feature_sets"),
        ({}, {"feature_sets": {"typo": ["twon"]}}, "feature_sets"),
        ({}, {"offset": 31}, "offset"),
        ({}, {"experiment_count": 1}, "experiment_count"),
        ({}, {"experiment_count": 9 * 10**4299, "experiment_size": 2}, "experiment_count"),
        ({}, {"experiment_size": 20}, "job.params.iterations"),
        ({"eval_fraction": 0}, {}, "job.eval_fraction"),
        ({"refit": True}, {}, "job.refit"),
        ({"time_limit_seconds": 5}, {}, "job.time_limit_seconds"),
    ],
)
def test_what_cannot_be_honoured_is_refused_at_submission(service, job, fields, field):
    reply = service.post("feature_evaluation", job, **{"feature_sets": {"town": ["town"]}} | fields)
    assert [error["field"] for error in expect(422, reply)["errors"]] == [field]
