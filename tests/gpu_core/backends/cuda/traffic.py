"""Counts what a tree asks of the device."""

from dataclasses import asdict

from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device
from gpu_core.boosting.history import IterationRecord
from gpu_core.training.callbacks import Callback
from gpu_core.training.plan import Plan
from gpu_core.training.run import run_training


class _Counter(Callback):
    def __init__(self, device: Device) -> None:
        self._device = device
        self.totals: list[dict[str, int]] = []

    def after_iteration(self, record: IterationRecord) -> None:
        self.totals.append(asdict(self._device.traffic))


def count_traffic(device: Device, plan: Plan) -> dict[str, float]:
    """Each field of `DeviceTraffic`, as a mean over the trees after the first."""
    counter = _Counter(device)
    run_training(plan, [counter], CudaBackend(device))
    first, *later = counter.totals
    return {name: (later[-1][name] - first[name]) / len(later) for name in first}
