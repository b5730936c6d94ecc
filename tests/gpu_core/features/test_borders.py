from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from numpy.typing import NDArray

from gpu_core.features.borders import choose_borders

KINDS = ["GreedyLogSum", "Median", "Uniform", "MinEntropy", "MaxLogSum"]


def cost(values: NDArray[np.float32], borders: NDArray[np.float32], kind: str) -> float:
    sizes = np.bincount(np.searchsorted(borders, values))
    return float(np.sum(np.log(sizes) * (sizes if kind == "MinEntropy" else -1)))


def catboost_borders(values: NDArray[np.float32], count: int, kind: str, folder: Path) -> NDArray[np.float32]:
    pool = pytest.importorskip("catboost").Pool(values[:, None], np.arange(len(values)), thread_count=1)
    pool.quantize(border_count=count, feature_border_type=kind)
    pool.save_quantization_borders(str(folder / "borders"))
    return np.loadtxt(folder / "borders", np.float32, usecols=1, ndmin=1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [1, 7, 31])
def test_borders_are_catboosts(kind: str, count: int, tmp_path: Path) -> None:
    rng = np.random.default_rng(count)
    for values in (rng.normal(size=1024), rng.lognormal(size=3000).round(1), rng.integers(0, 5, 100)):
        sample = values.astype(np.float32)
        expected = catboost_borders(sample, count, kind, tmp_path)
        # CatBoost rounds each step of the uniform grid to float32; we round once.
        np.testing.assert_allclose(choose_borders(sample, count, kind), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("size", [3, 5, 101, 1001])
def test_one_border_breaks_a_tie_as_catboost_does(size: int, tmp_path: Path) -> None:
    values = np.arange(size, dtype=np.float32)
    assert choose_borders(values, 1, "MinEntropy") == catboost_borders(values, 1, "MinEntropy", tmp_path)


@pytest.mark.parametrize("kind", ["MinEntropy", "MaxLogSum"])
def test_no_other_choice_of_borders_costs_less(kind: str) -> None:
    rng = np.random.default_rng(0)
    for largest_run in [1, 2, 3, 50] * 10:
        values = np.repeat(np.arange(10, dtype=np.float32), rng.integers(1, largest_run + 1, 10))
        count = int(rng.integers(1, 10))
        least = min(cost(values, np.array(chosen), kind) for chosen in combinations(np.arange(9) + 0.5, count))
        borders = choose_borders(values, count, kind)
        assert len(borders) == count
        assert cost(values, borders, kind) == pytest.approx(least, abs=1e-9)


@pytest.mark.parametrize(("size", "count"), [(1_000_000, 1), (100_003, 254)])
def test_min_entropy_shares_many_distinct_values_evenly(size: int, count: int) -> None:
    values = np.arange(size, dtype=np.float32)
    sizes = np.bincount(np.searchsorted(choose_borders(values, count, "MinEntropy"), values))
    assert len(sizes) == count + 1
    assert np.ptp(sizes) <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_constant_gets_no_border_and_neighbouring_floats_are_separated(kind: str) -> None:
    assert len(choose_borders(np.ones(5, np.float32), 8, kind)) == 0
    low = np.nextafter(np.float32(1), np.float32(2))
    assert choose_borders(np.array([low, np.nextafter(low, np.float32(2))]), 8, kind).tolist() == [low]
