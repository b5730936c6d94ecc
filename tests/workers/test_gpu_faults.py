"""A GPU that is full, broken or too old, as real CuPy reports it to the service and to the command line."""

import json
import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.emulator.runtime import Gpu, settings_for
from tests.support.deployment import ENDLESS, Api, Deployment, Json, churn_csv
from tests.support.servers import eventually

pytestmark = [pytest.mark.slow, pytest.mark.skipif(find_spec("cupy") is None, reason="CuPy is not installed.")]

PARAMS = {"iterations": 3, "depth": 3}
FULL = Gpu(memory_bytes=1 << 20)
BROKEN = Gpu(breaks_once_exists=os.devnull)
OLD_DRIVER = Gpu(driver_is_too_old=True)


def deployment_with(gpu: Gpu, folder: Path, **settings: str) -> Deployment:
    return Deployment(folder, settings | settings_for(gpu, folder))


def fingerprint(api: Api, job: Json) -> str:
    return str(api.get(f"/v1/models/{job['model_id']}").json()["fingerprint"])


@pytest.mark.parametrize(
    ("gpu", "code", "words"),
    [(FULL, "gpu_out_of_memory", "ran out of memory"), (BROKEN, "device_unavailable", "cudaErrorECCUncorrectable")],
    ids=["full", "broken"],
)
def test_faulty_gpu_fails_only_the_jobs_that_ask_for_it(gpu: Gpu, code: str, words: str, tmp_path: Path) -> None:
    with deployment_with(gpu, tmp_path) as deployment:
        api = deployment.listen("serve")
        dataset = api.upload(churn_csv())
        on_cpu = api.train(dataset, params=PARAMS | {"task_type": "CPU"})
        assert (on_cpu["attempt"], on_cpu["device"]) == (1, "cpu")

        anywhere = api.train(dataset, params=PARAMS)
        assert (anywhere["attempt"], anywhere["device"]) == (2, "cpu")
        assert any("moved to the CPU" in warning and words in warning for warning in anywhere["warnings"])
        assert fingerprint(api, anywhere) == fingerprint(api, on_cpu)

        on_gpu = api.outcome(api.submit(dataset, params=PARAMS | {"task_type": "GPU"}))
        assert (on_gpu["status"], on_gpu["error"]["code"]) == ("failed", code)
        assert words in on_gpu["error"]["message"]


@pytest.mark.parametrize(
    ("gpu", "settings"), [(Gpu(), {"CUPY_GPU_MEMORY_LIMIT": "1024"}), (BROKEN, {})], ids=["full", "broken"]
)
def test_local_shards_move_to_the_cpu_too(gpu: Gpu, settings: dict[str, str], tmp_path: Path) -> None:
    with deployment_with(gpu, tmp_path, **settings) as deployment:
        api = deployment.listen("serve")
        job = api.train(api.upload(churn_csv()), params=PARAMS, shards=2)
    assert (job["attempt"], job["device"]) == (2, "cpu")
    assert any("moved to the CPU" in warning for warning in job["warnings"])


def test_job_whose_gpu_breaks_resumes_from_its_snapshot_on_the_cpu(server_settings, tmp_path: Path) -> None:
    switch = tmp_path / "broken"
    with deployment_with(Gpu(breaks_once_exists=str(switch)), tmp_path, **server_settings()) as deployment:
        api = deployment.listen("serve")
        job = api.submit(api.upload(churn_csv()), params=ENDLESS | {"snapshot_interval": 0.1})
        eventually(lambda: api.job(job)["progress"]["iteration"] > 200, "the job has a snapshot")
        assert api.job(job)["device"] == "gpu"
        switch.touch()
        moved = api.under_way(job, attempt=2)
        assert moved["device"] == "cpu"
        assert moved["resumed_from"] > 0


def test_worker_holds_gpu_memory_only_while_a_job_uses_it(tmp_path: Path) -> None:
    usage = tmp_path / "usage"
    with deployment_with(Gpu(usage_file=str(usage)), tmp_path) as deployment:
        api = deployment.listen("serve")
        dataset = api.upload(churn_csv())
        api.train(dataset, params=PARAMS | {"task_type": "CPU"})
        assert not usage.exists()
        assert api.train(dataset, params=PARAMS)["device"] == "gpu"
        eventually(lambda: usage.read_text() == "0", "the GPU's memory is free")


def test_old_driver_gives_a_cpu_worker_that_says_why(tmp_path: Path, capfd: pytest.CaptureFixture[str]) -> None:
    with deployment_with(OLD_DRIVER, tmp_path) as deployment:
        api = deployment.listen("serve")
        [worker] = api.workers()
        assert worker["device"] == "cpu"
        assert "needs driver 580" in worker["gpu_problem"]
        assert worker["gpu_problem"] in capfd.readouterr().err
        assert api.train(api.upload(churn_csv()))["device"] == "cpu"

        refused = deployment.run("worker", "--device=gpu")
        assert refused.returncode == 1
        assert worker["gpu_problem"] in refused.stderr


@pytest.mark.parametrize(
    ("gpu", "words"), [(OLD_DRIVER, "needs driver 580"), (FULL, "on the GPU")], ids=["old driver", "full"]
)
def test_training_with_no_server_leaves_a_faulty_gpu_unless_told_to_use_it(
    gpu: Gpu, words: str, tmp_path: Path
) -> None:
    (tmp_path / "churn.csv").write_text(churn_csv())
    command = ("train", "churn.csv", "--target=churned", "--iterations=3", "--output=churn.model", "--json")
    with deployment_with(gpu, tmp_path) as deployment:
        anywhere, on_gpu = deployment.run(*command), deployment.run(*command, "--device=gpu")
    assert anywhere.returncode == 0, anywhere.stderr
    summary = json.loads(anywhere.stdout)
    assert summary["device"] == "cpu"
    assert any(words in warning for warning in summary["warnings"])
    assert on_gpu.returncode == 1
    assert words in on_gpu.stderr
