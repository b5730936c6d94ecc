"""Shards change nothing, whatever the table, the roles and the options."""

import io
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from boostyard.pipeline.datasets.stored import PartFiles, StoredTable
from tests.gpu_core.random_jobs import random_plan
from tests.gpu_core.sharding import assert_same


def stored(table):
    pq.write_table(table, file := io.BytesIO(), row_group_size=1 + len(table) // 4)
    return StoredTable(PartFiles(lambda _: pa.BufferReader(file.getvalue())))


@pytest.mark.parametrize(
    "seeds", [range(15), pytest.param(range(15, 200), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_random_jobs_on_stored_tables_give_the_same_model_and_history(seeds):
    plans = {seed: plan for seed in seeds if (plan := random_plan(seed, stored))}
    assert len(plans) > 0.8 * len(seeds)
    assert {plan.options.data_partition for plan in plans.values()} == {"DocParallel", "FeatureParallel"}
    for seed, plan in plans.items():
        print(f"Seed {seed}")
        assert_same(plan, [(2, 3, 7)[seed % 3]])


def test_random_jobs_with_every_column_crossed_give_the_same_model_and_history():
    for seed in range(15):
        if plan := random_plan(seed, stored):
            print(f"Seed {seed}")
            crossed = {"crossed_columns": tuple(column.name for column in plan.columns)}
            assert_same(replace(plan, options=plan.options.model_copy(update=crossed)))
