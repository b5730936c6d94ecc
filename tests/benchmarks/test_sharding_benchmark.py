"""The benchmark of sharding at a tiny size. Nothing here judges a time."""

from argparse import Namespace

import pytest

from benchmarks import sharding
from tests.benchmarks.test_benchmarks import table_rows


@pytest.mark.slow
def test_every_contender_is_timed_and_traffic_is_measured_at_two_sizes(capsys):
    sharding.run(Namespace(folder=None, rows=8000, trees=3, shards=2, repeats=1))
    rows = table_rows(capsys.readouterr().out)
    assert {"One process", "2 shards", "XGBoost, 2 workers", "Coordinator", "Shard 2", "2,000", "8,000"} <= rows.keys()
