"""A recording replays as graphs, and the emulator refuses what CUDA would during and after a capture."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pytest

from gpu_core.arrays import Floats
from gpu_core.backends.cuda import graphs
from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device
from gpu_core.backends.cuda.memory import Workspace
from gpu_core.backends.cuda.sources import read_kernels
from gpu_core.jit import kernel
from tests.emulator.device import DEFAULT_LIMITS
from tests.emulator.driver import EmulatedDriver, GraphFault, Order
from tests.gpu_core.backends.cuda.test_ctr_models import ctr_plan
from tests.gpu_core.backends.cuda.test_models import assert_same_model


@kernel
def double(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = 2 * source[i]


def test_replay_reads_host_arrays_again_and_keeps_the_order_of_host_steps(device: Device) -> None:
    backend, given = CudaBackend(device), np.zeros(3)
    recorded, array, calls = backend.new_recorder(), backend.upload(given), []

    def there_and_back() -> Floats:
        calls.append(None)
        backend.upload_into(array, given)
        backend.on_host(double, backend.download(array), given)
        backend.upload_into(array, given)
        return backend.download(array)

    for start in (1.0, 5.0, 5.0):
        given[:] = start, 0, -start
        assert recorded(there_and_back).tolist() == [2 * start, 0, -2 * start]
    assert (len(calls), device.traffic.graphs, device.traffic.waits) == (1, 6, 6)


def test_recordings_share_one_wait_and_their_results_outlive_them(device: Device) -> None:
    backend = CudaBackend(device)
    recorded, arrays = backend.new_recorder(), [backend.upload(np.array([value])) for value in (3, 4)]
    with backend.one_wait():
        results = [recorded(backend.download, array) for array in arrays]
    del backend, recorded
    assert (np.concatenate(results).tolist(), device.traffic.waits) == ([3, 4], 1)


def test_host_array_that_a_replay_could_not_read_in_place_is_refused(device: Device) -> None:
    backend = CudaBackend(device)
    array = backend.empty((2,), np.float64)
    with pytest.raises(ValueError, match="contiguous"):
        backend.new_recorder()(lambda: backend.upload_into(array, np.zeros(4)[::2]))
    assert device.recording is None


def test_scratch_that_has_grown_is_not_kept_by_a_forgetful_recorder(device: Device) -> None:
    work = Workspace(device)
    recorded, at_rest = work.new_forgetful_recorder(), device.usage.held
    for size in (1000, 3000):
        recorded(lambda size: work.zeroed("room", (size,), np.uint8), size)
    assert device.usage.peak - at_rest == 3000


def test_tables_and_downloads_may_span_many_allocations(device: Device, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(graphs, "_CHUNK_BYTES", 64)
    assert_same_model(device, ctr_plan(depth=3))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda gpu, _: gpu.allocate(8, pinned=False), "cannot allocate"),
        (lambda gpu, _: gpu.synchronize(), "cannot wait"),
        (lambda gpu, address: gpu.upload(address, bytes(8)), "cannot upload"),
        (lambda gpu, address: gpu.download(address, address, 8), "cannot wait"),
        (lambda gpu, _: gpu.load(read_kernels("shrinking.cu")["shrink_scores"]), "cannot load"),
        (lambda gpu, address: gpu.copy(address + (1 << 40), address, 8), "only device memory and pinned"),
    ],
)
def test_emulator_refuses_in_a_capture(call: Callable[[EmulatedDriver, int], None], words: str) -> None:
    gpu = EmulatedDriver(DEFAULT_LIMITS, Order.FORWARD)
    _memory, address = gpu.allocate(8, pinned=False)
    with pytest.raises(GraphFault, match=words):
        gpu.capture([partial(call, gpu, address)])


def test_emulator_refuses_a_graph_whose_memory_has_been_freed() -> None:
    gpu = EmulatedDriver(DEFAULT_LIMITS, Order.FORWARD)
    memory, address = gpu.allocate(8, pinned=False)
    launch = gpu.capture([partial(gpu.zero, address, 8)])
    launch()
    del memory
    with pytest.raises(GraphFault, match="freed"):
        launch()
