from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.deployment import Deployment, churn_csv, expect
from tests.support.servers import PATIENCE_SECONDS, FreshSettings, eventually


@pytest.mark.slow
def test_killed_study_resumes_on_one_worker_and_runs_no_finished_job_again(
    settings: FreshSettings, tmp_path: Path
) -> None:
    with Deployment(tmp_path, settings() | {"BOOSTYARD_LEASE_SECONDS": "5"}) as deployment:
        api = deployment.listen("serve", "--device=cpu")
        job = {"dataset": api.upload(churn_csv(), name="churn")["id"], "target": "churned"}
        body = {"kind": "tuning", "job": job | {"params": {"iterations": 30, "thread_count": 1}}, "trials": 5}
        path = f"/v1/studies/{expect(202, api.post('/v1/studies', json=body))['id']}"
        eventually(lambda: api.get(path).json()["progress"]["jobs_done"] >= 2, "two trials have ended")
        finished = api.items("/v1/jobs", status="succeeded")
        server = psutil.Process(deployment.server.pid)
        for process in [server, *server.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        deployment.server.wait()

        api = deployment.listen("serve", "--device=cpu")
        study = expect(200, api.get(path, params={"wait": PATIENCE_SECONDS}))
        assert study["status"] == "succeeded" and 2 <= len(finished) < len(study["jobs"])
        assert [api.job(job) for job in finished] == finished
        assert [job["number"] for job in study["jobs"] if job["role"] == "trial"] == list(range(5))
        assert [model["id"] for model in api.items("/v1/models")] == [study["model_id"]]
