"""Counts what a tree asks of the device.

`python -m tests.gpu_core.backends.cuda.traffic` prints the table in docs/explanation/gpu.md.
"""

from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device
from gpu_core.boosting.history import IterationRecord
from gpu_core.dataset.roles import Roles
from gpu_core.training.callbacks import Callback
from gpu_core.training.plan import Plan, plan_training
from gpu_core.training.run import run_training
from tests.emulator.device import EmulatedDevice


class _Counter(Callback):
    def __init__(self, device: Device) -> None:
        self._device = device
        self.totals: list[dict[str, int]] = []

    def after_iteration(self, record: IterationRecord) -> None:
        self.totals.append(asdict(self._device.traffic))


def count_traffic(device: Device, plan: Plan) -> dict[str, float]:
    """Each field of `Traffic`, as a mean over the trees after the first."""
    counter = _Counter(device)
    run_training(plan, [counter], CudaBackend(device))
    first, *later = counter.totals
    return {name: (later[-1][name] - first[name]) / len(later) for name in first}


def main() -> None:
    random = np.random.default_rng(0)
    numbers = random.normal(size=(28, 10_000))
    signal = numbers[0] * numbers[1] + numbers[2:8].sum(axis=0)
    numeric = {f"x{index}": column for index, column in enumerate(numbers)}
    categorical = {f"c{count}": random.integers(count, size=len(signal)).astype(str) for count in (5, 20, 100, 1000)}
    mixed = {**numeric, **categorical, "y": signal > 0}
    cases: dict[str, tuple[dict[str, Any], dict[str, object]]] = {
        "RMSE": ({**numeric, "y": signal}, {}),
        "Logloss": ({**numeric, "y": signal > 0}, {}),
        "+ 4 categoricals": (mixed, {"max_ctr_complexity": 1}),
        "+ combinations": (mixed, {}),
        "+ Ordered": (mixed, {"boosting_type": "Ordered"}),
    }
    print(f"| Per tree | {' | '.join(cases)} |\n|---|{'---:|' * len(cases)}")
    counts = [
        count_traffic(
            EmulatedDevice(),
            plan_training(pa.table(table), Roles("y"), {"iterations": 11, "learning_rate": 0.1, **params}),
        )
        for table, params in cases.values()
    ]
    for name in counts[0]:
        cells = " | ".join(f"{count[name]:,.0f}" for count in counts)
        print(f"| {name.replace('_', ' ').capitalize()} | {cells} |")


if __name__ == "__main__":
    main()
