"""Whole models are the same on CUDA as on the CPU."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.backends.constants import MAGNITUDE_BUCKETS
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import Plan, plan_training
from gpu_core.training.run import run_training
from tests.emulator.device import EmulatedDevice
from tests.emulator.driver import Order
from tests.gpu_core.backends.cuda.traffic import count_traffic
from tests.gpu_core.example_plugin import Focal, Profit
from tests.gpu_core.sharding import run_sharded

LOSSES = ["RMSE", "Logloss", "CrossEntropy", "MultiClass"]


def make_plan(
    loss: str, *, rows: int = 1500, numeric: int = 5, mixed: bool = False, eval_fraction: float = 0.0, **params: Any
) -> Plan:
    """A `mixed` table also has weights, missing values, a one-hot column and two with CTRs."""
    random = np.random.default_rng(1)
    numbers = random.normal(size=(numeric, rows))
    signal = numbers[0] * numbers[1] + np.sin(3 * numbers[-1]) + random.normal(0, 0.3, rows)
    columns: dict[str, Any] = {f"x{index}": column for index, column in enumerate(numbers)}
    if mixed:
        for count in (2, 9, 300):
            codes = random.integers(count, size=rows)
            signal += np.linspace(-1, 1, count)[codes]
            columns[f"category{count}"] = codes.astype(str)
        columns["x0"] = np.where(random.random(rows) < 0.1, np.nan, numbers[0])
        columns["weight"] = random.exponential(size=rows)
    columns["target"] = {
        "RMSE": signal,
        "Logloss": signal > 0,
        "CrossEntropy": 1 / (1 + np.exp(-signal)),
        "MultiClass": np.digitize(signal, [-1, 0, 1]),
    }[loss]
    roles = Roles("target", weight="weight" if mixed else None)
    params = {"loss_function": loss, "iterations": 5, "depth": 4, "learning_rate": 0.3, **params}
    return plan_training(pa.table(columns), roles, params, eval_fraction=eval_fraction)


def assert_same_model(device: Device, plan: Plan, shard_count: int = 1) -> None:
    expected = run_training(plan, backend=CpuBackend())
    backend = CudaBackend(device)
    actual = run_training(plan, backend=backend) if shard_count == 1 else run_sharded(plan, shard_count, backend)

    assert (expected.device, actual.device) == ("cpu", "gpu")
    assert expected.history.records[-1].learn != expected.history.records[0].learn
    assert actual.model.fingerprint == expected.model.fingerprint
    assert actual.model.history == expected.model.history


@pytest.mark.parametrize("mixed", [False, True], ids=["numeric", "mixed"])
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_gives_the_cpu_model(device: Device, loss: str, mixed: bool) -> None:
    assert_same_model(device, make_plan(loss, mixed=mixed, eval_fraction=0.2 if mixed else 0.0))


@pytest.mark.parametrize("shard_count", [1, 2])
def test_crossed_columns_give_the_cpu_model(device: Device, shard_count: int) -> None:
    plan = make_plan("RMSE", mixed=True, eval_fraction=0.2, crossed_columns=["x0", "x1", "x4"])
    assert_same_model(device, plan, shard_count)


@pytest.mark.parametrize("bootstrap_type", ["No", "Bernoulli", "Bayesian", "Poisson", "MVS"])
def test_every_bootstrap_gives_the_cpu_model(device: Device, bootstrap_type: str) -> None:
    assert_same_model(device, make_plan("Logloss", bootstrap_type=bootstrap_type, rsm=0.7))


@pytest.mark.parametrize("score_function", ["L2", "NewtonL2", "NewtonCosine"])
@pytest.mark.parametrize("loss", ["Logloss", "MultiClass"])
def test_every_score_gives_the_cpu_model(device: Device, loss: str, score_function: str) -> None:
    assert_same_model(device, make_plan(loss, score_function=score_function))


@pytest.mark.parametrize("backtracking", ["No", "AnyImprovement", "Armijo"])
@pytest.mark.parametrize("method", ["Newton", "Gradient"])
def test_every_leaf_method_gives_the_cpu_model(device: Device, method: str, backtracking: str) -> None:
    plan = make_plan(
        "MultiClass",
        leaf_estimation_method=method,
        leaf_estimation_iterations=3,
        leaf_estimation_backtracking=backtracking,
    )
    assert_same_model(device, plan)


@pytest.mark.parametrize(
    ("loss", "metrics"),
    [("RMSE", ["MAE", "R2", "SMAPE"]), ("Logloss", ["AUC", "Accuracy", "F1", "BrierScore"]), ("MultiClass", ["MCC"])],
)
def test_every_metric_has_the_cpu_history(device: Device, loss: str, metrics: list[str]) -> None:
    assert_same_model(device, make_plan(loss, eval_fraction=0.3, custom_metric=metrics))


@pytest.mark.parametrize("boosting_type", ["Plain", "Ordered"])
def test_plugins_give_the_cpu_model(device: Device, boosting_type: str) -> None:
    params = {"loss_function": Focal(), "eval_metric": Profit(), "leaf_estimation_iterations": 2, "iterations": 2}
    assert_same_model(device, make_plan("Logloss", rows=300, eval_fraction=0.3, boosting_type=boosting_type, **params))


@pytest.mark.parametrize(("numeric", "depth"), [(70, 3), (2, 10)], ids=["wide", "deep"])
def test_wide_table_and_deep_trees_give_the_cpu_model(device: Device, numeric: int, depth: int) -> None:
    assert_same_model(device, make_plan("RMSE", rows=5000, numeric=numeric, depth=depth, iterations=2))


@pytest.mark.parametrize("loss", ["Logloss", "MultiClass"])
def test_three_shards_give_the_model_of_one_cpu(device: Device, loss: str) -> None:
    plan = make_plan(loss, mixed=True, eval_fraction=0.2, iterations=3, max_ctr_complexity=1)
    assert_same_model(device, plan, shard_count=3)


@pytest.mark.usefixtures("emulator")
@pytest.mark.parametrize("order", [Order.FORWARD, Order.REVERSED])
def test_thread_order_does_not_change_the_model(order: Order) -> None:
    assert_same_model(EmulatedDevice(order), make_plan("MultiClass", mixed=True, eval_fraction=0.2, iterations=3))


@pytest.mark.parametrize("loss", ["Logloss", "MultiClass"])
def test_enough_rows_to_fill_a_multiprocessor_many_times_give_the_cpu_model(real_gpu: Device, loss: str) -> None:
    assert_same_model(real_gpu, make_plan(loss, rows=1_000_000, numeric=28, mixed=True, eval_fraction=0.1, depth=6))


def test_later_trees_without_combinations_allocate_nothing_and_copy_nothing_row_sized(device: Device) -> None:
    few, many = (
        count_traffic(device, make_plan("RMSE", rows=rows, mixed=True, iterations=3, depth=2, max_ctr_complexity=1))
        for rows in (2000, 20_000)
    )
    assert few["allocations"] == many["allocations"] == 0
    assert few["bytes_downloaded"] == many["bytes_downloaded"]
    assert many["bytes_uploaded"] < 20_000


def test_combinations_copy_nothing_row_sized(device: Device) -> None:
    simple, traffic = (
        count_traffic(device, make_plan("RMSE", rows=20_000, mixed=True, iterations=3, max_ctr_complexity=complexity))
        for complexity in (1, 4)
    )
    assert traffic["launches"] > simple["launches"]
    assert traffic["bytes_uploaded"] < 20_000
    assert traffic["bytes_downloaded"] < 8 * MAGNITUDE_BUCKETS + 20_000


@pytest.mark.usefixtures("emulator")
def test_injected_emulator_takes_training_that_asks_for_a_gpu() -> None:
    script = """
from gpu_core.backends.cuda.device import gpu_count
from gpu_core.training.run import run_training
from tests.gpu_core.backends.cuda.test_models import make_plan
from tests.emulator import inject

inject.install()
print(gpu_count(), run_training(make_plan("RMSE", task_type="GPU")).device)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=Path(__file__).parents[4])
    assert output.split() == ["1", "gpu"]
