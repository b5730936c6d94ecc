"""Launches sample.cu."""

from dataclasses import dataclass

import numpy as np

from gpu_core.backends.contracts.sampling import Bootstrap
from gpu_core.backends.contracts.search import BestSplits, BinTest
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.bin_test import spread
from gpu_core.backends.cuda.device import Argument, Device
from gpu_core.backends.cuda.sources import FOLDER, Kernel, kernels_in

_KERNELS = kernels_in(FOLDER / "sample.cu")
_ROWS_PER_BLOCK = 1024


@dataclass
class CudaSample:
    """A split copies the members and ranges into their spares, and the two change places."""

    statistics: DeviceArray  # int64 [capacity, statistics]
    members: DeviceArray  # uint64 [capacity]
    spare_members: DeviceArray
    ranges: DeviceArray  # uint32 [nodes, 2]: where each node begins and ends in `members`
    spare_ranges: DeviceArray
    work_list: DeviceArray  # uint32 [nodes + 1, 2]; see nodes.cuh
    node_count: int = 0


def new_sample(device: Device, capacity: int, statistics: int, nodes: int) -> CudaSample:
    return CudaSample(
        statistics=device.empty((capacity, statistics), np.int64),
        members=device.empty(capacity, np.uint64),
        spare_members=device.empty(capacity, np.uint64),
        ranges=device.empty((nodes, 2), np.uint32),
        spare_ranges=device.empty((nodes, 2), np.uint32),
        work_list=device.empty((nodes + 1, 2), np.uint32),
    )


def draw_sample(
    device: Device,
    sample: CudaSample,
    root: int,
    derivatives: DeviceArray,
    start: int,
    rows: DeviceArray,
    dimensions: int,
    bootstrap: Bootstrap,
    scales: tuple[float, float],
) -> None:
    statistic_count, capacity = derivatives.shape
    root_range = device.upload(np.array([start, start], np.uint32), sample.ranges[root])
    device.launch(
        _KERNELS["draw_sample"],
        device.blocks_for(len(rows), _ROWS_PER_BLOCK),
        *(derivatives, statistic_count, capacity, start, rows, len(rows), dimensions, *bootstrap, *scales),
        *(sample.statistics, sample.members, root_range),
    )
    sample.node_count = root + 1


def split_sample(device: Device, sample: CudaSample, test: BinTest) -> None:
    _split(device, sample, _KERNELS["split_sample"], *spread(test))


def split_sample_by_best(device: Device, sample: CudaSample, best_splits: BestSplits, level: int) -> None:
    _split(device, sample, _KERNELS["split_sample_by_best"], best_splits.splits[level], best_splits.addresses)


def _split(device: Device, sample: CudaSample, kernel: Kernel, *test: Argument) -> None:
    nodes = sample.ranges, sample.node_count, sample.work_list
    device.launch(_KERNELS["plan_split"], 1, *nodes, sample.spare_ranges)
    device.launch(
        kernel,
        device.blocks_for(len(sample.members), _ROWS_PER_BLOCK, per_multiprocessor=4),
        *(*test, sample.members, *nodes, sample.spare_members, sample.spare_ranges),
    )
    sample.members, sample.spare_members = sample.spare_members, sample.members
    sample.ranges, sample.spare_ranges = sample.spare_ranges, sample.ranges
    sample.node_count *= 2
