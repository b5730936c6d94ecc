"""The benchmark programs at a tiny size. Nothing here judges a time."""

import math
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.contenders import CONTENDERS, Contender
from benchmarks.report import case_table, summary_table
from benchmarks.runner import measure
from benchmarks.scoring import error_of
from benchmarks.synthetic import dense_rows
from benchmarks.trials import Case, Loss, Measurement, Outcome, Unavailable


def benchmark(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "benchmarks", *arguments, "--threads", "1"]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def table_rows(text: str) -> dict[str, list[str]]:
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")]
    return {row[0]: row[1:] for row in rows}


def case_with_targets(folder: Path, loss: Loss, targets: list[object]) -> Case:
    pq.write_table(pa.table({"y": targets}), folder / "rows.parquet")
    return Case("tiny", folder / "rows.parquet", folder / "rows.parquet", "y", loss)


@pytest.fixture
def every_contender() -> None:
    missing = {package for each in CONTENDERS.values() for package in each.needs if find_spec(package) is None}
    if missing:
        pytest.skip(f"The benchmark needs {', '.join(sorted(missing))}.")


@pytest.mark.slow
@pytest.mark.usefixtures("every_contender")
def test_every_contender_learns_the_dense_shape() -> None:
    result = benchmark("dense", "--rows", "3000", "--trees", "10")

    assert result.returncode == 0, result.stderr
    rows = table_rows(result.stdout)
    for contender in CONTENDERS.values():
        assert float(rows[contender.title][2]) < math.log(2)
    assert rows["Boostyard, service"][2] == rows["Boostyard, engine"][2]
    assert rows["CatBoost"][3:] == ["1.00", "1.00", "1.0000"]
    if sys.platform == "linux":
        assert all(int(rows[contender.title][1]) > 30 for contender in CONTENDERS.values())


@pytest.mark.slow
@pytest.mark.usefixtures("every_contender")
def test_every_contender_reads_missing_and_unseen_categories_alike(tmp_path: Path) -> None:
    """The test rows lack the first category and bring a new one, which would shift codes that were made per file."""
    parts = {"train": ["Fair", "Good", "Ideal", None] * 100, "test": ["Good", "Ideal"] * 500 + ["New", None]}
    for part, cuts in parts.items():
        prices = [0.0 if cut in ("Fair", "Ideal") else 100.0 for cut in cuts]
        columns = {"cut": cuts, "color": ["D"] * len(cuts), "clarity": ["IF"] * len(cuts), "price": prices}
        pq.write_table(pa.table(columns), tmp_path / f"diamonds.{part}.parquet")

    result = benchmark("real", str(tmp_path), "--datasets", "diamonds", "--trees", "30")

    assert result.returncode == 0, result.stderr
    rows = table_rows(result.stdout)
    assert all(float(rows[contender.title][2]) < 15 for contender in CONTENDERS.values()), result.stdout


@pytest.mark.slow
@pytest.mark.usefixtures("every_contender")
def test_serving_times_batches_and_single_rows(tmp_path: Path) -> None:
    columns = {"cut": ["Fair", "Good", None] * 50, "color": ["D"] * 150, "clarity": ["IF"] * 150, "price": range(150)}
    for part in ("train", "test"):
        pq.write_table(pa.table(columns), tmp_path / f"diamonds.{part}.parquet")

    result = benchmark("serving", str(tmp_path), "--datasets=diamonds", "--trees=5", "--rows=500", "--single-rows=5")

    assert result.returncode == 0, result.stderr
    assert {"diamonds", "Geometric mean"} <= table_rows(result.stdout).keys()


def test_missing_dataset_is_named_with_where_it_is_published(tmp_path: Path) -> None:
    result = benchmark("real", str(tmp_path), "--datasets", "letter")
    assert result.returncode == 1
    assert "letter.train.parquet is missing" in result.stderr
    assert "UCI" in result.stderr


def test_absent_peer_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(CONTENDERS, "catboost", Contender("CatBoost", ("no_such_package",)))
    with pytest.raises(Unavailable, match="no_such_package not installed"):
        measure("catboost", [])


def test_dense_rows_depend_only_on_the_seed() -> None:
    assert dense_rows(100, seed=1).equals(dense_rows(100, seed=1))
    assert not dense_rows(100, seed=1).equals(dense_rows(100, seed=2))


def test_log_loss_follows_the_contenders_order_of_classes(tmp_path: Path) -> None:
    case = case_with_targets(tmp_path, "Logloss", ["a", "b"])
    outcome = Outcome(1.0, None, np.array([[0.5, 0.5], [0.25, 0.75]]), classes=("b", "a"))
    assert error_of(case, outcome) == pytest.approx(-(math.log(0.5) + math.log(0.25)) / 2)


def test_rmse(tmp_path: Path) -> None:
    case = case_with_targets(tmp_path, "RMSE", [1, 7])
    assert error_of(case, Outcome(1.0, None, np.zeros(2))) == 5.0


def test_ratios_to_catboost_and_their_geometric_means() -> None:
    catboost = Measurement(seconds=8.0, peak_bytes=400 * 2**20, error=1.0)
    first = {"engine": Measurement(4.0, 100 * 2**20, 0.5), "catboost": catboost}
    second = {"engine": Measurement(1.0, 400 * 2**20, 2.0), "catboost": catboost}

    table = table_rows(case_table("tiny", "RMSE", first))
    assert table["Boostyard, engine"] == ["4.00", "100", "0.500000", "2.00", "0.25", "0.5000"]
    summary = table_rows(summary_table({"first": first, "second": second}) or "")["Boostyard, engine"]
    assert summary == ["1.0000", "1.2500", "2.0000 (second)", "1", "4.00", "5.00", "2.00 (first)", "0.50"]


@pytest.mark.slow
@pytest.mark.usefixtures("every_contender")
def test_both_libraries_learn_the_digits_as_vectors_and_the_reviews_name_their_package() -> None:
    result = benchmark("text", "--datasets", "digits", "--trees", "5")

    assert result.returncode == 0, result.stderr
    for title in ("Boostyard, engine", "CatBoost"):
        assert float(table_rows(result.stdout)[title][2]) < math.log(10) / 2
    assert "movie-reviews" in benchmark("text").stderr


@pytest.mark.slow
def test_defaults_puts_back_only_the_values_that_differ(tmp_path: Path) -> None:
    for part, seed in (("train", 1), ("test", 2)):
        rows = dense_rows(10_000, seed).select(["x00", "x01", "x02"]).rename_columns(["a", "b", "median_house_value"])
        pq.write_table(rows, tmp_path / f"california.{part}.parquet")

    result = benchmark("defaults", str(tmp_path), "--datasets", "california", "--trees", "400")

    assert result.returncode == 0, result.stderr
    _, _, *rows = table_rows(result.stdout).items()
    assert [title for title, _ in rows] == ["leaves and rate"]
    assert float(rows[0][1][0]) < 1  # A lower rate overfits pure noise less.
