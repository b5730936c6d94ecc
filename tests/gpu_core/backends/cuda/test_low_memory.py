"""A GPU with too little free memory says how much the job needs."""

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.boosting.metrics import MetricTracker
from gpu_core.candidates.batches import WHOLE
from gpu_core.candidates.compressed_index import index_columns
from gpu_core.dataset.roles import Roles
from gpu_core.errors import NotEnoughMemory
from gpu_core.machine import write_size
from gpu_core.shards.memory import least_device_bytes, sorted_metric_bytes
from gpu_core.shards.set_up import whole_shard
from gpu_core.shards.shard_data import all_rows
from gpu_core.training.plan import plan_training
from gpu_core.training.reading import read_dataset
from gpu_core.training.run import run_training
from gpu_core.trees.factory import local_shards
from tests.emulator.device import EmulatedDevice
from tests.emulator.driver import EmulatedDriver
from tests.gpu_core.backends.cuda.test_models import make_plan
from workers.errors import explain


@pytest.mark.parametrize(("loss", "boosting"), [("RMSE", "Plain"), ("RMSE", "Ordered"), ("MultiClass", "Plain")])
def test_the_size_is_named_before_any_upload_and_is_close_below_what_is_taken(loss, boosting):
    plan = make_plan(loss, boosting_type=boosting, eval_fraction=0.2)
    data = read_dataset(plan)
    needed = least_device_bytes(all_rows(data), len(index_columns(data.features, data.one_hot_features)), WHOLE)
    small, large = EmulatedDevice(memory_bytes=needed - 1), EmulatedDevice()
    backend = CudaBackend(small)
    uploads = small.traffic.uploads
    with pytest.raises(NotEnoughMemory, match=f"at least {write_size(needed)}") as refusal:
        run_training(plan, backend=backend)
    assert (explain(refusal.value).code, small.traffic.uploads) == ("gpu_out_of_memory", uploads)
    backend = CudaBackend(large)
    at_rest = large.usage.held
    whole_shard(data, backend)
    assert needed <= large.usage.peak - at_rest < 1.5 * needed


@pytest.mark.parametrize(
    ("loss", "metric", "classes"), [("Logloss", "AUC", 2), ("RMSE", "NDCG", 2), ("MultiClass", "AUC", 5)]
)
def test_a_metric_that_sorts_is_counted_before_any_upload(loss, metric, classes):
    # Each class has more rows than the last, so AUC's later pairs of classes need more working space.
    y = np.repeat(np.arange(classes), np.arange(1, classes + 1) * 6000 // classes**2)
    table = pa.table({"x": np.random.default_rng(0).random(len(y)), "y": y, "query": np.arange(len(y)) // 7})
    params = {"loss_function": loss, "custom_metric": metric, "iterations": 1}
    data = read_dataset(plan_training(table, Roles("y", group_id="query"), params, eval_set=table))
    for_metric = sorted_metric_bytes(data)
    needed = least_device_bytes(all_rows(data), 1, WHOLE) + for_metric
    small, large = EmulatedDevice(memory_bytes=needed - 1), EmulatedDevice()
    with pytest.raises(NotEnoughMemory, match=f"at least {write_size(needed)}"):
        local_shards(data, CudaBackend(small))
    assert small.traffic.uploads == 0

    shards = local_shards(data, CudaBackend(large))
    at_rest = large.usage.held
    tracker = MetricTracker(data, shards, on_eval=True)
    tracker.measure(0)
    assert for_metric <= large.usage.held - at_rest < 1.1 * for_metric


def test_a_later_array_that_does_not_fit_names_the_size_with_it(monkeypatch):
    def refuse(*_):
        raise MemoryError

    device = EmulatedDevice()
    first = device.empty(1 << 20, "uint8")
    monkeypatch.setattr(EmulatedDriver, "allocate", refuse)
    with pytest.raises(NotEnoughMemory, match="at least 3072kb on the GPU, but could get only 1024kb") as refusal:
        device.empty(2 * first.size, "uint8")
    assert explain(refusal.value).code == "gpu_out_of_memory"
