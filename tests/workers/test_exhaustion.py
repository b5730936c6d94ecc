"""A training process that really runs out of disk or memory fails its job with that reason."""

import os
from pathlib import Path

import psutil
import pytest

from tests.support.deployment import ROOT, Deployment, churn_csv
from tests.support.interruptions import resumable, trainer_of

# Python runs this as it starts. Files whose key begins with the text of `full` are written to a device with no space.
FULL_DISK = """
from contextlib import contextmanager
from pathlib import Path
from boostyard.pipeline.storage import Storage

writing = Storage.writing

@contextmanager
def on_a_full_disk(self, key):
    with writing(self, key) as path:
        if key.startswith(Path(__file__).with_name("full").read_text()):
            path.symlink_to("/dev/full")
        yield path

Storage.writing = on_a_full_disk
"""


@pytest.mark.slow
def test_full_disk_and_full_memory_have_their_codes_and_the_worker_goes_on(tmp_path: Path) -> None:
    (tmp_path / "sitecustomize.py").write_text(FULL_DISK)
    full = tmp_path / "full"
    full.write_text("nothing")
    with Deployment(tmp_path, {}) as deployment:
        assert deployment.run("migrate").returncode == 0
        api = deployment.listen("api")
        worker = deployment.add_worker(api, PYTHONPATH=f"{tmp_path}{os.pathsep}{ROOT}")
        dataset = api.upload(churn_csv())
        for folder in ("models/", "jobs/"):
            full.write_text(folder)
            job = api.outcome(api.submit(dataset))
            assert (job["error"]["code"], job["attempt"], job["model_id"]) == ("disk_full", 1, None), job
        full.write_text("nothing")
        api.train(dataset)

        trainer = trainer_of(worker.pid)
        trainer.rlimit(psutil.RLIMIT_AS, (trainer.memory_info().vms + (32 << 20),) * 2)
        job = api.outcome(api.submit(dataset, params=resumable(500, depth=16, snapshot_interval=10_000)))
        assert job["error"]["code"] == "out_of_memory", job
