"""Prefix sums and sorts give NumPy's results, and the kernels that rank rows give the CPU's bits."""

from collections.abc import Iterator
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
