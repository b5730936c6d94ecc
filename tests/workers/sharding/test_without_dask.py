"""Dask is an extra."""

import sys

import pytest

from boostyard.pipeline.training.errors import ClusterUnavailable
from boostyard.pipeline.training.messages import Assignment
from tests.boostyard.test_launcher import modules_loaded_by
from tests.gpu_core.seeded_tables import mixed_table
from tests.support.shard_jobs import ignore, stored_job
from workers.kinds import train
from workers.sharding import local


def test_a_training_process_does_not_import_dask():
    assert modules_loaded_by("workers.trainer").isdisjoint({"dask", "distributed"})


def test_one_shard_needs_no_dask_and_two_say_what_to_install(storage, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    job = stored_job(storage, None, mixed_table("RMSE", 100), params={"iterations": 2})

    def on(shards):
        return train(Assignment(job.request | {"shards": shards}, job.inputs, "cpu", "m", "r"), storage, ignore)

    assert on(1).stop_reason == "iterations"
    with pytest.raises(ClusterUnavailable, match=r"install boostyard\[dask\]"):
        on(2)


@pytest.mark.parametrize(("visible", "gpus"), [("", ["0", "1"]), ("3,GPU-5e", ["3", "GPU-5e"])])
def test_local_shards_get_only_the_gpus_that_their_worker_may_use(monkeypatch, visible, gpus):
    monkeypatch.setattr(local, "gpu_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert local.visible_devices() == gpus
