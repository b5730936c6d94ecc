"""The benchmark of losses at a tiny size. Nothing here judges a time."""

from argparse import Namespace

import pyarrow.parquet as pq
import pytest

from benchmarks import losses
from benchmarks.loss_cases import CASES
from gpu_core.objectives.losses import LOSSES
from tests.benchmarks.test_benchmarks import table_rows
from tests.gpu_core.seeded_tables import mixed_table


def test_every_loss_has_a_case():
    assert {name for name, loss in LOSSES.items() if loss.in_catboost} <= set(CASES)


def test_both_libraries_are_scored_on_the_same_rows(tmp_path, capsys):
    for seed, part in enumerate(("train", "test")):
        table = mixed_table("RMSE", 300, seed).rename_columns({"y": "median_house_value"})
        pq.write_table(table, tmp_path / f"california.{part}.parquet")
    losses.run(Namespace(folder=tmp_path, only=["RMSE"], trees=5, seeds=1, threads=1))
    ours, theirs, ratio = map(float, table_rows(capsys.readouterr().out)["RMSE"][2:5])
    assert ratio == pytest.approx(ours / theirs, abs=1e-3)
    assert 0.8 < ratio < 1.25
