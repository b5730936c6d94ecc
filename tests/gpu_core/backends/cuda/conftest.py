import shutil

import pytest

from gpu_core.backends.cuda.device import Device, gpu_count, open_device
from tests.emulator.device import EmulatedDevice


@pytest.fixture
def emulator() -> Device:
    if shutil.which("g++") is None:
        pytest.skip("The CUDA emulator needs g++.")
    return EmulatedDevice()


@pytest.fixture
def real_gpu() -> Device:
    if gpu_count() == 0:
        pytest.skip("This machine has no GPU that CuPy can use.")
    return open_device()


@pytest.fixture(params=["emulator", "real_gpu"])
def device(request: pytest.FixtureRequest) -> Device:
    chosen: Device = request.getfixturevalue(request.param)
    return chosen
