"""A GPU job, from HTTP to a model with the CPU's fingerprint."""

import os
from pathlib import Path

import pytest

from gpu_core.backends.cuda.device import gpu_count
from tests.support.deployment import ENDLESS, ROOT, Api, Deployment, Json, churn_csv
from tests.support.servers import FreshSettings

PARAMS = {"iterations": 3, "depth": 3}


def fingerprint(api: Api, dataset: Json, task_type: str) -> str:
    job = api.train(dataset, params=PARAMS | {"task_type": task_type})
    assert job["device"] == task_type.lower()
    return str(api.get(f"/v1/models/{job['model_id']}").json()["fingerprint"])


@pytest.mark.slow
def test_gpu_job_through_redis_and_postgres_on_an_emulated_gpu(server_settings: FreshSettings, tmp_path: Path) -> None:
    # Python runs this file as it starts, in the worker and in its training process alike.
    (tmp_path / "sitecustomize.py").write_text("from tests.emulator.inject import install\ninstall()\n")
    with Deployment(tmp_path, server_settings()) as deployment:
        api = deployment.listen("serve", "--device=cpu")
        dataset = api.upload(churn_csv())
        on_cpu = fingerprint(api, dataset, "CPU")
        gpu_worker = deployment.add_worker(api, "gpu", PYTHONPATH=f"{tmp_path}{os.pathsep}{ROOT}")
        assert fingerprint(api, dataset, "GPU") == on_cpu

        # With its worker gone, a GPU job waits and says so, while the CPU worker passes it by.
        stranded = api.submit(dataset, params=ENDLESS | {"task_type": "GPU"})
        gpu_worker.terminate()
        gpu_worker.wait()
        api.train(dataset)
        stranded = api.job(stranded)
        assert stranded["status"] == "queued"
        assert "No GPU worker" in stranded["warnings"][-1]


def test_gpu_job_on_the_embedded_set_up_with_a_real_gpu(tmp_path: Path) -> None:
    if not gpu_count():
        pytest.skip("This machine has no GPU that CuPy can use.")
    with Deployment(tmp_path, {}) as deployment:
        api = deployment.listen("serve")
        dataset = api.upload(churn_csv(5000))
        assert fingerprint(api, dataset, "GPU") == fingerprint(api, dataset, "CPU")
        assert api.train(dataset)["device"] == "gpu"
