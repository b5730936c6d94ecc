"""Gives a process one emulated card, so that a worker can take GPU jobs on a machine that has none."""

from unittest.mock import patch

from gpu_core.backends.cuda import driver
from tests.emulator.card import EmulatedCard, Order
from tests.emulator.device import DEFAULT_LIMITS


def install() -> None:
    """From now on `gpu_count()` is 1 and `open_device()` is emulated, however they were imported."""
    patch.object(driver, "count_cards", lambda: 1).start()
    patch.object(driver, "open_card", lambda: EmulatedCard(DEFAULT_LIMITS, Order.SHUFFLED)).start()
