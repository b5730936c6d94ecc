"""The benchmark of feature evaluation at a tiny size. Nothing here judges a time."""

from argparse import Namespace

from benchmarks import feature_evaluation
from tests.benchmarks.test_benchmarks import table_rows


def test_verdicts_are_counted_and_both_ways_are_timed(capsys):
    feature_evaluation.run(Namespace(seeds=1, rows=1000, trees=4, threads=1))
    assert {"useful number", "noise category", "Continuations", "Retraining", "product"} <= table_rows(
        capsys.readouterr().out
    ).keys()
