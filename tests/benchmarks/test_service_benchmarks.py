"""The load and history benchmarks at a tiny size. Nothing here judges a time."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.deployment import user_environment

pytestmark = pytest.mark.slow


def benchmark(folder: Path, command: str) -> str:
    program = [sys.executable, "-m", "benchmarks", *command.split()]
    result = subprocess.run(program, cwd=folder, env=user_environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_crowd_is_served_without_error_beside_a_running_job(tmp_path: Path) -> None:
    report = benchmark(tmp_path, "load --pollers 10 --streams 3 --predictions 4 --rows 50000 --seconds 4")
    assert "Poll the job" in report and "Predict one row" in report
    assert re.search(r"Events for each stream: [1-9]", report)
    assert "Errors: 0." in report


def test_heavy_reports_one_row_latency_beside_each_kind_of_work(tmp_path: Path) -> None:
    report = benchmark(tmp_path, "heavy --trees 5 --explanations 3 --explained-rows 50 --megabytes 1 --seconds 1")
    assert len(re.findall(r"^\| [^|]+(\| +[\d.,]+ +){6}\|$", report, re.MULTILINE)) == 3, report


def test_throughput_reports_each_number_of_connections(tmp_path: Path) -> None:
    for part in ("train", "test"):
        table = pa.table({"rooms": range(200), "median_house_value": np.sqrt(range(200))})
        pq.write_table(table, tmp_path / f"california.{part}.parquet")
    report = benchmark(tmp_path, "throughput . --dataset california --trees 5 --connections 1 4 --seconds 1")
    assert len(re.findall(r"^(\| +[\d.,]+ +){6}\|$", report, re.MULTILINE)) == 2, report


def test_history_reports_a_ratio_for_listing_and_claiming(tmp_path: Path) -> None:
    report = benchmark(tmp_path, "history --jobs 300 --repeats 3")
    for operation in ("List", "Claim"):
        assert re.search(rf"^\| {operation} +(\| +[\d.]+ ){{3}}\|$", report, re.MULTILINE), report


def test_tuning_reports_its_test_error_beside_the_defaults(tmp_path: Path) -> None:
    rooms = np.linspace(0, 6, 200)
    for part, values in (("train", rooms), ("test", rooms + 0.01)):
        table = pa.table({"rooms": values, "median_house_value": np.sin(values)})
        pq.write_table(table, tmp_path / f"california.{part}.parquet")
    report = benchmark(tmp_path, "tuning . --datasets california --trials 3 --trees 20 --workers 2")
    assert re.search(r"^Geometric mean of tuned / defaults: \d", report, re.MULTILINE), report


def test_retraining_reports_errors_and_decisions_for_each_kind_of_week(tmp_path: Path) -> None:
    random = np.random.default_rng(0)
    for part in ("train", "test"):
        rooms, noise = random.uniform(0, 6, (2, 1200))
        table = pa.table({"rooms": rooms, "median_house_value": 5 * rooms + noise})
        pq.write_table(table, tmp_path / f"california.{part}.parquet")
    report = benchmark(tmp_path, "retraining . --datasets california --weeks 1 --trees 30 --threads 1")
    assert re.search(r"^\| Geometric mean, and totals (\| +[\d.]+ ){2}\| +0 of 8 \| +0 of 10 \|$", report, re.M), report


def test_upload_reports_a_ratio_for_long_and_wide_files(tmp_path: Path) -> None:
    report = benchmark(tmp_path, "upload --rows 1000 --wide-columns 50 --wide-rows 20 --repeats 1")
    assert len(re.findall(r"^(\| +[\d.,]+ +){6}\|", report, re.MULTILINE)) == 4, report


def test_appends_report_their_room_and_times(tmp_path: Path) -> None:
    pq.write_table(pa.table({"rooms": np.arange(200)}), tmp_path / "houses.train.parquet")
    report = benchmark(tmp_path, "appends . --datasets houses --weeks 3 --week-rows 50")
    assert re.search(r"^\| houses +(\| +[\d.]+ ){5}\|$", report, re.MULTILINE), report


def test_monitoring_reports_alarms_and_overhead(tmp_path: Path) -> None:
    for part, rooms in zip(("train", "test"), np.random.default_rng(0).uniform(1, 9, (2, 400)), strict=True):
        pq.write_table(pa.table({"rooms": rooms, "median_house_value": rooms}), tmp_path / f"california.{part}.parquet")
    chosen = "--parts alarms overhead --datasets california --served california"
    report = benchmark(tmp_path, f"monitoring . {chosen} --trees 5 --windows 3 --seconds 1 --rounds 1")
    assert re.search(r"california +\| +0 of 3 \| +none \| +1 of 1 \| +2 of 2", report), report
    assert re.search(r"One JSON row +(\| +[\d.]+ ){3}", report), report
