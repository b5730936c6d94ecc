"""The race, and the benchmarks of scaling, bandwidth, overhead and time left, at a tiny size. None judges a time."""

import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from catboost.utils import eval_metric

from benchmarks import bandwidth, cli
from benchmarks.race import command
from benchmarks.scoring import error_of
from benchmarks.time_left import finish_errors
from benchmarks.trials import Case, Measurement, Outcome
from tests.benchmarks.test_benchmarks import benchmark, table_rows


def queries(seed: int) -> pa.Table:
    """Queries of 15 rows, with falling ids. Relevance follows `x`, with noise."""
    x, noise = np.random.default_rng(seed).random((2, 300))
    return pa.table({"query_id": -(np.arange(300) // 15), "x": x, "relevance": (2 * x + noise).astype(int)})


@pytest.fixture
def race(tmp_path, monkeypatch, capsys):
    """Runs the command with contenders that take a second, and 10 ms a tree. Returns who ran, and the tables."""
    measured = []

    def measure(contender, trials, compiled):
        measured.append((contender, trials[0].case.trees))
        return Measurement(1 + trials[0].case.trees / 100, 2**20, 0.5)

    def run(arguments):
        measured.clear()
        monkeypatch.setattr(sys, "argv", ["benchmarks", "race", "--shrink=10000", *arguments.split()])
        cli.main()
        return measured, table_rows(capsys.readouterr().out)

    monkeypatch.setattr(command, "measure", measure)
    monkeypatch.chdir(tmp_path)
    return run


def test_a_race_in_parts_measures_only_what_is_lacking_and_reports_on_all(race, tmp_path) -> None:
    assert race("--shapes dense-1m --contenders engine --points 1")[0] == [("engine", 200)]
    measured, rows = race("--shapes dense-1m --contenders engine catboost --points 2")
    assert measured == [("engine", 20), ("catboost", 200), ("catboost", 20)]
    assert rows["Boostyard, engine"] == ["3.00", "1", "0.500000", "1.00", "1.00", "1.0000"]
    assert rows["dense-1m"] == ["10.0", "10.0"]

    measured, rows = race("--shapes dense-1m --contenders engine --points 1 --again")
    assert (measured, rows["dense-1m"]) == ([("engine", 200)], ["n/a", "10.0"])
    assert (tmp_path / "build/race.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(SystemExit, match="another setting"):
        race("--shapes dense-1m --seeds 2")


def test_a_race_names_missing_datasets_before_it_measures(race, tmp_path) -> None:
    with pytest.raises(SystemExit, match="folder that holds letter"):
        race("")
    assert not (tmp_path / "build").exists()


@pytest.mark.parametrize("name", cli.BENCHMARKS)
def test_every_benchmark_gives_its_own_arguments(name, monkeypatch, capsys) -> None:
    monkeypatch.setattr(sys, "argv", ["benchmarks", name, "--help"])
    with pytest.raises(SystemExit):
        cli.main()
    assert "(default:" in capsys.readouterr().out


def test_ranking_error_is_catboosts_ndcg(tmp_path: Path) -> None:
    rows, file = queries(0), tmp_path / "rows.parquet"
    pq.write_table(rows, file)
    scores = np.random.default_rng(1).integers(4, size=300).astype(float)
    [ndcg] = eval_metric(rows["relevance"].to_numpy(), scores, "NDCG:top=10", group_id=rows["query_id"].to_pylist())
    case = Case("queries", file, file, "relevance", "YetiRank", group_id="query_id")
    assert error_of(case, Outcome(1.0, None, scores)) == pytest.approx(1 - ndcg)


def test_finish_errors_start_at_a_fifth_and_are_shares_of_the_whole_job() -> None:
    def reply(seconds, trees, left, status="running"):
        return seconds, {
            "status": status,
            "progress": {"iteration": trees, "iterations": 10, "remaining_seconds": left},
        }

    replies = [reply(1, 0, None), reply(2, 1, 90), reply(4, 2, 11), reply(18, 10, 4), reply(20, 10, 0, "succeeded")]
    assert finish_errors(replies) == pytest.approx([-0.25, 0.1])


def test_bandwidth_counts_a_rows_bins_statistics_and_index(capsys) -> None:
    bandwidth.run(Namespace(rows=3000, trees=2, mebibytes=1, threads=1))
    rows = table_rows(capsys.readouterr().out)
    assert rows["Histograms of the root"][2] == rows["Histograms of deeper levels"][2] == str(28 + 16 + 8)


@pytest.mark.slow
def test_every_contender_learns_to_rank(tmp_path: Path) -> None:
    for seed, part in enumerate(("train", "test")):
        pq.write_table(queries(seed), tmp_path / f"mq2008.{part}.parquet")
    files = f"--results={tmp_path}/race.json", f"--picture={tmp_path}/race.svg"

    result = benchmark("race", str(tmp_path), "--shapes=mq2008", "--points=1", *files)

    assert result.returncode == 0, result.stderr
    for title in ("Boostyard, engine", "CatBoost", "LightGBM", "XGBoost"):
        assert float(table_rows(result.stdout)[title][2]) < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "row"),
    [
        ("scaling rows --rows 300 --trees 5 --contenders lightgbm", "LightGBM"),
        ("overhead --rows 1000 --trees 5 --repeats 1", "Boostyard, service"),
        ("time-left --rows 5000 --trees 1000", "dense 5,000 x 28, 1000 trees of depth 6"),
    ],
)
def test_benchmark_reports_a_figure(arguments: str, row: str) -> None:
    result = benchmark(*arguments.split())
    assert result.returncode == 0, result.stderr
    assert float(table_rows(result.stdout)[row][0]) > 0
