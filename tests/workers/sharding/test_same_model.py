"""In real Dask processes, any number of shards gives the model of one process."""

import numpy as np
import pytest

from boostyard.pipeline.jobs.planning import open_plan
from boostyard.pipeline.jobs.request import JobCreate
from gpu_core.backends.selection import open_backend
from gpu_core.training.run import run_training
from tests.gpu_core.rankings import queries
from tests.gpu_core.seeded_tables import mixed_table
from tests.support.shard_jobs import ignore, stored_job
from workers.sharding.allocation import ShardRequirements
from workers.sharding.cluster import DaskCluster

pytestmark = pytest.mark.slow

BY_ROWS = {"boosting_type": "Plain", "max_ctr_complexity": 1, "data_partition": "DocParallel"}
NO_CTRS = BY_ROWS | {"one_hot_max_size": 255}
COMBINATIONS = {"boosting_type": "Ordered", "max_ctr_complexity": 3, "data_partition": "FeatureParallel"}
CASES = {
    "Newton": ("Logloss", NO_CTRS | {"leaf_estimation_method": "Newton", "leaf_estimation_iterations": 3}),
    "Gradient": ("Logloss", NO_CTRS | {"leaf_estimation_method": "Gradient"}),
    "Exact": ("RMSE", NO_CTRS | {"loss_function": "MAE", "leaf_estimation_method": "Exact"}),
    "multiclass": ("MultiClass", NO_CTRS),
    "Lossguide": ("RMSE", BY_ROWS | {"grow_policy": "Lossguide", "max_leaves": 9}),
    "simple CTRs": ("Logloss", BY_ROWS),
    "combinations with Ordered boosting": ("Logloss", COMBINATIONS),
}


def assert_same_model(storage, job, device="cpu"):
    with open_plan(storage, JobCreate.model_validate(job.request), job.inputs) as plan:
        expected = run_training(plan, backend=open_backend("cpu", 1)).model
        for shards in (1, 2, 3):
            with DaskCluster(job.placement.scheduler, job, ShardRequirements(shards, device, -1), ignore) as cluster:
                result = run_training(plan, (), open_backend("cpu", 1), cluster)
            assert (cluster.size, result.device) == (shards, device)
            assert result.model.fingerprint == expected.fingerprint
            assert result.model.history == expected.history


@pytest.mark.parametrize("case", CASES)
def test_one_two_and_three_shards_give_the_same_model(cluster, storage, case):
    loss, params = CASES[case]
    params = {"loss_function": loss, "iterations": 6, "depth": 4, "use_best_model": False} | params
    assert_same_model(storage, stored_job(storage, cluster.address, mixed_table(loss, 1500), params=params))


def test_calendar_parts_that_do_not_recur_are_passed_over_alike(cluster, storage):
    table = mixed_table("RMSE", 1500)
    table = table.append_column("day", [(19_700 + np.argsort(np.argsort(table["y"])) // 40).astype("datetime64[D]")])
    assert_same_model(storage, stored_job(storage, cluster.address, table, params=BY_ROWS | {"iterations": 6}))


def test_pairwise_leaves_are_the_same(cluster, storage):
    params = {"loss_function": "PairLogitPairwise", "iterations": 4, "depth": 3, "use_best_model": False}
    assert_same_model(storage, stored_job(storage, cluster.address, queries(60), group_id="query", params=params))


@pytest.mark.parametrize("layout", [BY_ROWS, COMBINATIONS], ids=["by rows", "by features"])
def test_shards_on_emulated_gpus_give_the_model_of_one_cpu(cluster, storage, layout):
    params = {"iterations": 2, "depth": 3, "use_best_model": False} | layout
    assert_same_model(storage, stored_job(storage, cluster.address, mixed_table("Logloss", 300), params=params), "gpu")
