"""`CupyDriver` on real CuPy and NVRTC, with the emulator beneath them. Each test runs in a process of its own."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent

import pytest

from tests.emulator.runtime import Gpu

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("emulator"),
    pytest.mark.skipif(find_spec("cupy") is None, reason="CuPy is not installed."),
]


def run_on(gpu: Gpu, script: str) -> str:
    preamble = f"""
        from tests.emulator.runtime import Gpu, install
        install({gpu!r})
        from gpu_core.backends.cuda.device import gpu_count, open_device
    """
    command = [sys.executable, "-c", dedent(preamble) + dedent(script)]
    child = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[4])
    assert child.returncode == 0, child.stderr
    return child.stdout


def test_models_trained_through_cupy_and_its_graphs_are_the_cpu_models() -> None:
    script = """
        from tests.gpu_core.backends.cuda.test_ctr_models import ctr_plan
        from tests.gpu_core.backends.cuda.test_models import assert_same_model, make_plan

        device = open_device()
        assert_same_model(device, make_plan("MultiClass", eval_fraction=0.2, iterations=2))
        assert_same_model(device, make_plan("RMSE", grow_policy="Lossguide", iterations=2))
        assert_same_model(device, ctr_plan(iterations=6, model_size_reg=0.5))
        assert_same_model(device, ctr_plan(max_ctr_complexity=1, detailed_profile=True))
        pinned = {"gpu_cat_features_storage": "CpuPinnedMemory"}
        assert_same_model(device, ctr_plan("Logloss", boosting_type="Ordered", iterations=2, **pinned))
        print(device.traffic.graphs)
    """
    assert int(run_on(Gpu(), script)) > 0


def test_a_metric_that_sorts_shares_scratch_with_queued_combinations_across_a_resume(tmp_path: Path) -> None:
    script = f"""
        from pathlib import Path

        from gpu_core.backends.cuda.backend import CudaBackend
        from gpu_core.training.run import run_training
        from tests.gpu_core.backends.cuda.test_ctr_models import ctr_plan
        from tests.gpu_core.resuming import snapshot_after

        plan = ctr_plan("Logloss", iterations=5, eval_metric="AUC", custom_metric="PRAUC", metric_period=2)
        backend = CudaBackend(open_device())
        snapshot = snapshot_after(plan, 2, Path({str(tmp_path)!r}), backend=backend)
        for result in (run_training(plan), run_training(plan, backend=backend, snapshot=snapshot)):
            print(result.model.fingerprint, result.model.history)
    """
    on_cpu, on_gpu = run_on(Gpu(), script).splitlines()
    assert on_gpu == on_cpu and "PRAUC" in on_cpu


def test_caller_may_change_its_array_as_soon_as_an_upload_returns() -> None:
    script = """
        import numpy as np

        device, arrays = open_device(), []
        # The middle ones together overflow the staging buffer, and the last does so alone.
        for number, size in enumerate([3, 5, *[400_000] * 7, 5_000_000], start=1):
            values = np.full(size, number, np.uint8)
            arrays.append(device.upload(values))
            values[:] = 0
        print(*(value for array in arrays for value in np.unique(device.download(array))))
    """
    assert run_on(Gpu(), script).split() == [str(number) for number in range(1, 11)]


@pytest.mark.parametrize(
    ("gpu", "words"),
    [(Gpu(driver_is_too_old=True), "CUDA 13 needs driver 580"), (Gpu(capability=(6, 1)), "compute capability 6.1")],
    ids=["driver", "gpu"],
)
def test_what_is_too_old_is_named_without_opening_the_gpu(gpu: Gpu, words: str) -> None:
    script = """
        from gpu_core.errors import DeviceUnavailable

        try:
            gpu_count()
        except DeviceUnavailable as error:
            print(error)
    """
    assert words in run_on(gpu, script)
