"""`Device` refuses what CuPy would pass to a GPU unchecked."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest

from gpu_core.backends.cuda.device import Device, gpu_count, open_device
from gpu_core.backends.cuda.sources import kernels_in
from gpu_core.backends.cuda.traffic import DeviceTraffic
from gpu_core.errors import DeviceUnavailable

KERNEL = kernels_in(Path(__file__).with_name("exact_functions.cu"))["exact_functions"]


def test_copies_go_through_views_and_are_counted(device: Device) -> None:
    table = device.upload(np.arange(12, dtype=np.int16).reshape(3, 4).T)
    device.zero(table[1])
    device.copy(table[0][1:], table[-1][:2])

    assert device.download(table[1:]).tolist() == [[0, 0, 0], [2, 6, 10], [4, 8, 11]]
    assert device.traffic == DeviceTraffic(
        fills_and_copies=2, waits=1, allocations=1, uploads=1, downloads=1, bytes_uploaded=24, bytes_downloaded=18
    )


def test_host_code_can_neither_read_device_memory_nor_stride_over_it(device: Device) -> None:
    table: Any = device.zeros((4, 4), np.float64)
    for misuse in (lambda: np.asarray(table), lambda: table[::2], lambda: table[:, 0], lambda: float(table[0][0])):
        with pytest.raises(TypeError):
            misuse()


@pytest.mark.parametrize(
    ("name", "wrong", "error"),
    [
        ("inputs", np.zeros(1), TypeError),
        ("inputs", 0, TypeError),
        ("count", 1.0, TypeError),
        ("count", 2**63, OverflowError),
        ("key", np.int64(-1), OverflowError),
    ],
)
def test_argument_of_the_wrong_type_is_refused(device: Device, name: str, wrong: Any, error: type[Exception]) -> None:
    values = device.zeros(5, np.float64)
    arguments = {"inputs": values, "positives": values, "count": 1, "key": 1, "results": values, name: wrong}
    with pytest.raises(error):
        device.launch(KERNEL, 1, *arguments.values())


def test_wrong_dtype_and_argument_count_are_named(device: Device) -> None:
    values = device.zeros(5, np.float32)
    with pytest.raises(TypeError, match="float64 for `inputs`, not a device array of float32"):
        device.launch(KERNEL, 1, values, values, 1, 1, values)
    with pytest.raises(TypeError, match="takes 5 arguments, not 1"):
        device.launch(KERNEL, 1, values)


@pytest.mark.parametrize(
    ("grid", "options"),
    [(0, {}), ((1, 65536), {}), (1, {"threads": 512}), (1, {"threads": 48}), (1, {"shared_bytes": 1 << 20})],
)
def test_launch_beyond_a_limit_is_refused(device: Device, grid: Any, options: dict[str, int]) -> None:
    with pytest.raises(ValueError, match="exact_functions"):
        device.launch(KERNEL, grid, None, None, 0, 0, None, **options)


def test_machine_without_a_gpu_says_why() -> None:
    if gpu_count():
        pytest.skip("This machine has a GPU.")
    with pytest.raises(DeviceUnavailable, match=r"CuPy is not installed|NVIDIA driver"):
        open_device()
