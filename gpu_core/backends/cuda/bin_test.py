"""Passes a split to a kernel."""

from gpu_core.backends.contracts.search import BinTest
from gpu_core.backends.cuda.device import Argument


def spread(test: BinTest) -> tuple[Argument, ...]:
    """The fields of `BinTest` in bin_test.cuh, as kernel arguments."""
    return test.bins, test.bins.shape[1], test.lane, test.low, test.high
