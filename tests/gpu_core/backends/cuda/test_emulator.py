"""The emulator is worth trusting only if it catches the faults that a GPU would show."""

from pathlib import Path

import numpy as np
import pytest
from numpy.typing import NDArray

from gpu_core.backends.cuda.sources import kernels_in
from tests.emulator.compiler import Sanitizer
from tests.emulator.device import EmulatedDevice
from tests.emulator.driver import KernelFault, Order
from tests.emulator.sanitizers import run_sanitized

pytestmark = pytest.mark.usefixtures("emulator")


def run_faulty(name: str, order: Order = Order.FORWARD) -> NDArray[np.int32]:
    device = EmulatedDevice(order)
    values = device.zeros(64, np.int32)
    device.launch(kernels_in(Path(__file__).with_name("faults.cu"))[name], 1, values, shared_bytes=256)
    return device.download(values)


def test_missing_barrier_makes_the_result_depend_on_thread_order() -> None:
    assert (run_faulty("missing_barrier", Order.FORWARD) == 7).all()
    assert (run_faulty("missing_barrier", Order.REVERSED) != 7).any()
    assert (run_faulty("missing_barrier", Order.SHUFFLED) != 7).any()


def test_memory_that_was_never_written_holds_junk() -> None:
    device = EmulatedDevice()
    assert device.download(device.empty(8, np.int32)).all()
    assert run_faulty("uninitialised_shared_memory").all()


@pytest.mark.parametrize(
    ("name", "message"), [("exit_before_barrier", "__syncthreads"), ("lane_absent_from_shuffle", "lanes of a warp")]
)
def test_kernel_that_could_hang_is_reported_and_the_next_one_runs(name: str, message: str) -> None:
    with pytest.raises(KernelFault, match=message):
        run_faulty(name)
    assert (run_faulty("missing_barrier") == 7).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sanitizer", "name", "finding"),
    [("thread", "missing_atomic", "data race"), ("address", "overrun", "heap-buffer-overflow")],
)
def test_sanitizer_names_the_source_of_a_planted_fault(sanitizer: Sanitizer, name: str, finding: str) -> None:
    child = run_sanitized(
        sanitizer, "-c", f"from tests.gpu_core.backends.cuda.test_emulator import run_faulty; run_faulty({name!r})"
    )
    assert child.returncode != 0
    assert finding in child.stderr
    assert "faults.cu" in child.stderr
