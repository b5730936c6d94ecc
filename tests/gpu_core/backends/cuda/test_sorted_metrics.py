"""Training measures AUC, PRAUC and the ranking metrics on the device, and gets the CPU's values."""

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device
from gpu_core.dataset.roles import Roles
from gpu_core.explain.evaluation import evaluate
from gpu_core.training.plan import Plan, plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.backends.cuda.test_models import assert_same_model
from tests.gpu_core.backends.cuda.traffic import count_traffic

METRICS = ["AUC", "AUC:use_weights=false", "PRAUC:hints=skip_train~false", "NDCG:top=3", "MAP", "MRR", "PFound"]
FEW = {"iterations": 3, "depth": 2, "learning_rate": 0.5, "use_best_model": False, "leaf_estimation_iterations": 1}


def table(rows: int, classes: int = 2, seed: int = 0) -> pa.Table:
    random, query = np.random.default_rng(seed), np.arange(rows) // 7
    x = random.random(rows)
    y = ((x + random.random(rows)) * classes / 2).astype(int)
    return pa.table({"x": x, "y": y, "query": query, "w": random.random(rows), "gw": 1.0 + query % 3})


def plan_for(rows: int, **params: object) -> Plan:
    roles = Roles("y", weight="w", group_id="query", group_weight="gw")
    params = {"loss_function": "Logloss", "custom_metric": METRICS, **FEW, **params}
    return plan_training(table(rows), roles, params, eval_set=table(rows // 2, seed=1))


@pytest.mark.parametrize(("shard_count", "boosting_type"), [(1, "Plain"), (1, "Ordered"), (2, "Plain")])
def test_the_history_is_the_cpus(device: Device, shard_count: int, boosting_type: str) -> None:
    assert_same_model(device, plan_for(300, boosting_type=boosting_type), shard_count)


def test_the_last_values_are_those_of_evaluating_the_model(device: Device) -> None:
    model = run_training(plan_for(300), backend=CudaBackend(device)).model
    evaluated = evaluate(model, table(150, seed=1), "w").metrics
    assert {name: model.metrics["eval"][name] for name in METRICS} == {name: evaluated[name] for name in METRICS}


def test_no_score_is_downloaded_and_nothing_allocated(device: Device) -> None:
    few, many = (count_traffic(device, plan_for(rows)) for rows in (100, 1000))
    assert few["bytes_downloaded"] == many["bytes_downloaded"]
    assert many["allocations"] == 0


def test_auc_of_too_many_classes_to_store_is_still_measured(device: Device) -> None:
    rows = table(600, classes=9).select(["x", "y"])
    plan = plan_training(
        rows, Roles("y"), {"loss_function": "MultiClass", "custom_metric": "AUC", **FEW}, eval_set=rows
    )
    model = run_training(plan, backend=CudaBackend(device)).model
    assert model.metrics["eval"]["AUC"] == evaluate(model, rows).metrics["AUC"] > 0.5
