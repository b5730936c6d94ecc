"""Gives a process one emulated GPU, so that a worker can take GPU jobs on a machine that has none."""

from unittest.mock import patch

from gpu_core.backends.cuda import driver
from tests.emulator.device import DEFAULT_LIMITS
from tests.emulator.driver import EmulatedDriver, Order


def install() -> None:
    """From now on `gpu_count()` is 1 and `open_device()` is emulated, however they were imported."""
    patch.object(driver, "count_gpus", lambda: 1).start()
    patch.object(driver, "open_driver", lambda: EmulatedDriver(DEFAULT_LIMITS, Order.SHUFFLED)).start()
