"""Models with combinations, every CTR type and Ordered boosting are the same on CUDA, in any memory that will do."""

import re
from pathlib import Path
from typing import Any, get_args

import pytest

from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device
from gpu_core.errors import NotEnoughMemory
from gpu_core.machine import read_size
from gpu_core.options.ctr_descriptions import CtrType
from gpu_core.shards.histograms import MOST_HISTOGRAM_BYTES
from gpu_core.shards.set_up import whole_shard
from gpu_core.training.plan import Plan
from gpu_core.training.reading import read_dataset
from gpu_core.training.run import run_training
from tests.emulator.device import EmulatedDevice
from tests.gpu_core.backends.cuda.test_models import assert_same_model, make_plan
from tests.gpu_core.resuming import snapshot_after


def ctr_plan(loss: str = "RMSE", **params: Any) -> Plan:
    params = {"iterations": 3, "model_size_reg": 0, **params}
    return make_plan(loss, rows=700, numeric=2, mixed=True, eval_fraction=0.2, **params)


def least_budget(device: Device, plan: Plan, limit_name: str) -> int:
    with pytest.raises(NotEnoughMemory, match=limit_name) as refusal:
        run_training(plan, backend=CudaBackend(device))
    return read_size(re.findall(r"at least (\d+[km]b)", str(refusal.value))[0])


@pytest.mark.parametrize("ctr_type", get_args(CtrType))
def test_combinations_of_every_ctr_type_give_the_cpu_model(device: Device, ctr_type: str) -> None:
    plan = ctr_plan(simple_ctr=[ctr_type], combinations_ctr=[ctr_type])
    tables = run_training(plan, backend=CpuBackend()).model.stages[0].ctr_tables
    assert any(tensor.categories[1:] or any(tensor[1:]) for tensor in tables)
    assert_same_model(device, plan)


@pytest.mark.parametrize("loss", ["RMSE", "Logloss", "MultiClass"])
def test_ordered_boosting_gives_the_cpu_model(device: Device, loss: str) -> None:
    assert_same_model(device, ctr_plan(loss, boosting_type="Ordered", iterations=2))


def test_codes_in_pinned_memory_give_the_cpu_model(device: Device) -> None:
    assert_same_model(device, ctr_plan(gpu_cat_features_storage="CpuPinnedMemory"))


def test_least_used_ram_limit_gives_the_model_of_no_limit(device: Device) -> None:
    least = least_budget(device, ctr_plan(used_ram_limit="1kb"), "used_ram_limit")
    tight = run_training(ctr_plan(used_ram_limit=f"{least}b"), backend=CudaBackend(device))
    assert tight.model.fingerprint == run_training(ctr_plan(), backend=CpuBackend()).model.fingerprint


@pytest.mark.usefixtures("emulator")
def test_least_gpu_ram_part_gives_the_same_model_in_less_memory() -> None:
    memory = 1 << 32
    least = least_budget(EmulatedDevice(memory_bytes=memory), ctr_plan(gpu_ram_part=1e-6), "gpu_ram_part")
    tight, roomy = EmulatedDevice(memory_bytes=memory), EmulatedDevice(memory_bytes=memory)
    actual = run_training(ctr_plan(gpu_ram_part=1.001 * least / memory), backend=CudaBackend(tight))
    expected = run_training(ctr_plan(), backend=CudaBackend(roomy))

    assert actual.model.fingerprint == expected.model.fingerprint
    assert tight.traffic.launches > roomy.traffic.launches
    assert tight.usage.peak < roomy.usage.peak


@pytest.mark.usefixtures("emulator")
def test_training_takes_what_it_needs_however_much_of_the_device_is_free() -> None:
    devices = [EmulatedDevice(memory_bytes=memory) for memory in (1 << 32, 80 << 30)]
    for device in devices:
        run_training(ctr_plan(iterations=1), backend=CudaBackend(device))
    assert devices[0].usage.peak == devices[1].usage.peak < 1 << 28


@pytest.mark.usefixtures("emulator")
def test_cache_leaves_room_on_the_device_for_the_raw_scores_histograms_and_metrics() -> None:
    # Many folds make the score sets larger than the working space that the budget sets aside.
    data = read_dataset(ctr_plan(boosting_type="Ordered", fold_len_multiplier=1.05))

    def held(memory: int, metric_bytes: int = 0) -> int:
        device = EmulatedDevice(memory_bytes=memory)
        whole_shard(data, CudaBackend(device), metric_bytes=metric_bytes)
        return device.usage.peak

    with_whole_cache = held(1 << 32)
    assert held(MOST_HISTOGRAM_BYTES + with_whole_cache - 1) < with_whole_cache
    assert held(1 << 32, metric_bytes=(1 << 32) - MOST_HISTOGRAM_BYTES - with_whole_cache + 1) < with_whole_cache


def test_profile_reports_peak_device_memory_and_leaves_the_model_alone(device: Device) -> None:
    backend = CudaBackend(device)
    at_rest = backend.peak_bytes()
    result = run_training(ctr_plan(detailed_profile=True), backend=backend)

    assert result.profile is not None
    assert result.profile.peak_device_bytes == device.usage.peak > at_rest
    assert result.model.fingerprint == run_training(ctr_plan(), backend=CpuBackend()).model.fingerprint


def test_training_gives_back_all_but_the_scratch_memory(device: Device) -> None:
    backend, held = CudaBackend(device), []
    for _ in range(2):
        run_training(ctr_plan(), backend=backend)
        held.append(device.usage.held)
    assert held[0] == held[1] < device.usage.peak


def test_a_run_moves_from_the_cpu_to_cuda_and_back(device: Device, tmp_path: Path) -> None:
    plan = ctr_plan("Logloss", iterations=4)
    snapshot = snapshot_after(plan, 3, tmp_path, snapshot_after(plan, 2, tmp_path), backend=CudaBackend(device))
    assert run_training(plan, snapshot=snapshot).model.fingerprint == run_training(plan).model.fingerprint
