"""Prefix sums and sorts give NumPy's results, and the kernels that rank rows give the CPU's bits."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pytest
from numpy.random import Generator
from numpy.typing import NDArray

from gpu_core.backends.constants import GroupKind
from gpu_core.backends.contracts.ranking import DeviceGroups, GroupLossSpec, GroupRun
from gpu_core.backends.contracts.raw_scores import RawScores
from gpu_core.backends.cuda.device import Device
from gpu_core.backends.cuda.driver import Limits
from gpu_core.backends.cuda.memory import Workspace
from gpu_core.backends.cuda.sorting import KeyedRows, sort_by_key, sum_prefixes
from gpu_core.backends.interface import Backend
from gpu_core.objectives.groups import NO_PARTNERS
from gpu_core.objectives.metric import ScoredRows, SortedMetric, mean_share
from gpu_core.objectives.metrics import read_metric
from tests.emulator.device import EmulatedDevice
from tests.gpu_core.backends.cuda.comparison import assert_same_bits

Outputs = Iterator[NDArray[Any]]

# Around a warp, a warp's chunk, and the longest row that one block takes.
LENGTHS = [1, 33, 129, 16_384, 16_385, 20_011]


def assert_prefixes_are_numpys(device: Device, shape: tuple[int, int], dtype: type) -> None:
    values = np.random.default_rng(0).integers(np.iinfo(dtype).max // shape[1], size=shape, dtype=dtype)
    sum_prefixes(Workspace(device), on_device := device.upload(values))
    assert np.array_equal(device.download(on_device), values.cumsum(axis=1, dtype=dtype) - values)


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
@pytest.mark.parametrize("length", LENGTHS)
def test_prefix_sums_equal_numpys(device: Device, length: int, dtype: type) -> None:
    assert_prefixes_are_numpys(device, (2, length), dtype)


@pytest.mark.usefixtures("emulator")
def test_a_row_may_have_more_tiles_than_a_warp_has_lanes() -> None:
    assert_prefixes_are_numpys(EmulatedDevice(limits=Limits(132, 227 * 1024)), (1, 34 * 4096 + 1), np.uint32)


@pytest.mark.usefixtures("emulator")
def test_a_sort_whose_digit_table_has_several_tiles_is_stable() -> None:
    device, length = EmulatedDevice(limits=Limits(132, 227 * 1024)), 17 * 4096 + 5
    keys = np.random.default_rng(0).integers(300, size=(1, length), dtype=np.uint64)
    lists = KeyedRows(device.upload(keys), device.upload(np.arange(length, dtype=np.uint32)[None]))
    rows = device.download(sort_by_key(Workspace(device), lists, 300).rows)
    assert np.array_equal(rows, keys.argsort(kind="stable"))


@pytest.mark.parametrize("sizes", [[1, 2, 3, 31, 32, 33, 64, 65, 100], [5, 513, 1024], [5000]], ids=max)
def test_yeti_rank_orders_groups_of_any_size_as_numba_does(device: Device, sizes: list[int]) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        starts, rows = np.cumsum([0, *sizes]), sum(sizes)
        groups = DeviceGroups(*map(backend.upload, (starts, *NO_PARTNERS)), max(sizes), 7)
        scores, target, weight = random.normal(size=(1, rows)).round(1), random.random((1, rows)), np.ones(rows)
        raw_scores = RawScores(*map(backend.upload, (scores, target, weight, weight, np.zeros(rows, np.uint16))))
        # Two draws, and a weight for every rank, so that any row out of place shows.
        loss = GroupLossSpec(GroupKind.YETI_RANK, np.append(2, random.random(max(sizes))), np.uint64(3), True)
        runs, terms = np.array([GroupRun(0, len(sizes))], np.int64), backend.empty((3, rows), np.float64)
        backend.compute_group_terms(loss, groups, raw_scores, runs, np.empty((1, 0)), terms)
        yield backend.download(terms)

    assert_same_bits(device, steps)


def awkward_scores(random: Generator, dimensions: int, rows: int) -> NDArray[np.float64]:
    """Half of them tie, some differ in their last bit, and some are not ordinary numbers."""
    scores = random.normal(size=(dimensions, rows))
    scores[:, ::2] = scores[:, ::2].round(1)
    scores[:, ::11] = np.nextafter(0.5, random.integers(2, size=scores[:, ::11].shape))
    scores[0, 3::7] = random.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324], len(scores[0, 3::7]))
    return scores


def assert_metrics_equal_the_hosts(device: Device, scored: ScoredRows, names: list[str]) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        among_others = backend.upload(np.pad(scored.raw, [(0, 0), (5, 3)], constant_values=9.0))
        for metric in map(read_metric, names):
            assert isinstance(metric, SortedMetric)
            sums = list(metric.sorted_sums(scored))
            stored = [backend.store_sorted_sum(each) for each in sums]
            yield (totals := backend.sum_sorted(stored, among_others, 5, backend.new_recorder()))
            shares = zip(totals.tolist(), (each.whole for each in sums), strict=True)
            assert mean_share(shares) == metric.compute(scored)

    assert_same_bits(device, steps)


@pytest.mark.parametrize(("rows", "ties"), [(2, "some"), (33, "some"), (4097, "some"), (16_384, "some"), (5000, "all")])
def test_areas_under_curves_equal_the_cpus(device: Device, rows: int, ties: str) -> None:
    random = np.random.default_rng(0)
    target = np.append([0.0, 1.0], random.choice([0.0, 0.3, 1.0], rows - 2))[None]
    weight = np.append([1.0, 2.0], random.exponential(size=rows - 2) * (random.random(rows - 2) < 0.9))
    scores = awkward_scores(random, 1, rows) if ties == "some" else np.zeros((1, rows))
    assert_metrics_equal_the_hosts(device, ScoredRows("probability", target, scores, weight), ["AUC", "PRAUC"])


def test_areas_of_several_classes_equal_the_cpus(device: Device) -> None:
    random = np.random.default_rng(0)
    target = 1.0 * random.integers(3, size=(1, 300))
    scored = ScoredRows("multiclass", target, awkward_scores(random, 3, 300), random.random(300))
    names = ["AUC", "AUC:misclass_cost_matrix=0/0.5/2/1/0/1/0/0.5/0", "AUC:class=2", "PRAUC:class=1"]
    assert_metrics_equal_the_hosts(device, scored, names)


# More than 256 groups take a second pass of the sort.
@pytest.mark.parametrize("sizes", [[1], [1, 2, 31, 32, 33, 300], [1, 2, 5] * 100, [4500]], ids=sum)
def test_ranking_metrics_equal_the_cpus(device: Device, sizes: list[int]) -> None:
    random, rows = np.random.default_rng(0), sum(sizes)
    target = random.choice([0.0, 0.0, 0.25, 0.75, 1.0], (1, rows))
    scored = ScoredRows("rank", target, awkward_scores(random, 1, rows), np.ones(rows))
    scored = replace(scored, group_starts=np.cumsum([0, *sizes]), group_weight=random.random(len(sizes)))
    assert_metrics_equal_the_hosts(device, scored, ["NDCG", "NDCG:top=3;type=Exp", "MAP:top=40", "MRR", "PFound"])
