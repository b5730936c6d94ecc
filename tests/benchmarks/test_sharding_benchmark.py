"""The benchmark of sharding at a tiny size. Nothing here judges a time."""

from argparse import Namespace

import pytest

from benchmarks import sharding
from tests.benchmarks.test_benchmarks import table_rows


@pytest.mark.slow
def test_every_contender_is_timed_and_traffic_and_memory_are_measured(capsys):
    sharding.run(Namespace(folder=None, rows=8000, trees=3, shards=2, repeats=1))
    rows = table_rows(capsys.readouterr().out)
    assert {"One process", "2 shards", "XGBoost, 2 workers", "Coordinator", "Shard 2"} <= rows.keys()
    assert {"On 2 shards", "On 4 shards", "On 8 shards", "28 columns", "224 columns"} <= rows.keys()
