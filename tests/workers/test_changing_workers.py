"""A job that is interrupted at a chosen tree: in its refit, or to go on with the other kind of device."""

import os
from pathlib import Path

import pytest

from tests.support.deployment import ROOT, Deployment, churn_csv
from tests.support.interruptions import result_of, resumable

# Python runs this as it starts. The first trainer to finish a third tree has it recorded, and then sends the signal.
INTERRUPTING = """
import os, signal, time
from boostyard.pipeline.training.snapshots import SnapshotKeeper

after_iteration = SnapshotKeeper.after_iteration

def then_interrupt(self, record):
    after_iteration(self, record)
    done = __file__ + ".done"
    if bool(self._earlier) == {refit} and record.iteration == 2 and not os.path.exists(done):
        open(done, "w").close()
        self.save()
        self._saving.result()
        os.kill({pid}, signal.{signal})
        while not self._link.must_suspend:
            time.sleep(0.01)

SnapshotKeeper.after_iteration = then_interrupt
"""
KILLED_IN_REFIT = INTERRUPTING.format(refit=True, pid="os.getpid()", signal="SIGKILL")
WORKER_STOPPED = INTERRUPTING.format(refit=False, pid="os.getppid()", signal="SIGTERM")
EMULATED = "from tests.emulator.inject import install\ninstall()\n"
PARAMS = resumable(6, depth=3, snapshot_interval=10_000)


def starting_with(folder: Path, code: str) -> str:
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(code)
    return f"{folder}{os.pathsep}{ROOT}"


@pytest.mark.slow
def test_job_killed_in_its_refit_ends_as_an_undisturbed_one(tmp_path: Path) -> None:
    with Deployment(tmp_path, {}) as deployment:
        assert deployment.run("migrate").returncode == 0
        api = deployment.listen("api")
        deployment.add_worker(api, PYTHONPATH=starting_with(tmp_path / "start", KILLED_IN_REFIT))
        dataset = api.upload(churn_csv())
        job = api.outcome(api.submit(dataset, params=PARAMS, refit=True))
        assert (job["attempt"], job["resumed_from"]) == (2, 6)
        assert job["warnings"] == ["Attempt 1 was lost: the training process was killed."]
        assert result_of(api, job) == result_of(api, api.submit(dataset, params=PARAMS, refit=True))


@pytest.mark.slow
def test_job_begun_on_the_cpu_ends_on_an_emulated_gpu(tmp_path: Path) -> None:
    with Deployment(tmp_path, {}) as deployment:
        assert deployment.run("migrate").returncode == 0
        api = deployment.listen("api")
        on_cpu = deployment.add_worker(api, PYTHONPATH=starting_with(tmp_path / "cpu", WORKER_STOPPED))
        dataset = api.upload(churn_csv())
        job = api.submit(dataset, params=PARAMS)
        assert on_cpu.wait(120) == 0
        deployment.add_worker(api, "gpu", PYTHONPATH=starting_with(tmp_path / "gpu", EMULATED))
        job = api.outcome(job)
        assert (job["attempt"], job["resumed_from"], job["device"]) == (2, 4, "gpu")
        assert result_of(api, job) == result_of(api, api.submit(dataset, params=PARAMS | {"task_type": "CPU"}))
