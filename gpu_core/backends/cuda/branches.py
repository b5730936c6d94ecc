"""Launches branches.cu."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.search import ColumnGroups
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.histograms import build_histograms
from gpu_core.backends.cuda.sample import CudaSample
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "branches.cu")
_ITEMS_PER_BLOCK = 1024


def divide_nodes(work: Workspace, sample: CudaSample, tests: NDArray[np.uint64], nodes: NDArray[np.int64]) -> None:
    device = work.device
    staged_tests, staged_nodes = work.stage(tests, nodes)
    listed = _gather_ranges(work, sample, staged_nodes), len(nodes), sample.work_list
    division = staged_nodes, *listed, sample.ranges, sample.node_count
    blocks = device.blocks_for(len(sample.members), _ITEMS_PER_BLOCK, per_multiprocessor=4)
    device.launch(_KERNELS["plan_division"], 1, *division)
    device.launch(_KERNELS["divide_nodes"], blocks, staged_tests, sample.members, *division, sample.spare_members)
    device.launch(_KERNELS["copy_back"], blocks, sample.spare_members, *listed, sample.members)
    sample.node_count += len(nodes)


def count_node_rows(work: Workspace, sample: CudaSample) -> NDArray[np.int64]:
    ranges = work.device.download(sample.ranges[: sample.node_count]).astype(np.int64)
    return ranges[:, 1] - ranges[:, 0]


def build_node_histograms(
    work: Workspace, sample: CudaSample, columns: ColumnGroups, nodes: NDArray[np.int64], histograms: DeviceArray
) -> None:
    chosen = replace(sample, ranges=_gather_ranges(work, sample, *work.stage(nodes)))
    build_histograms(work, chosen, columns, histograms, first_node=0, from_parents=False)


def mark_nodes(work: Workspace, tests: NDArray[np.uint64], children: NDArray[np.uint32], leaves: DeviceArray) -> None:
    blocks = work.device.blocks_for(len(leaves), _ITEMS_PER_BLOCK)
    work.device.launch(_KERNELS["mark_nodes"], blocks, *work.stage(tests, children), len(tests), leaves, len(leaves))


def _gather_ranges(work: Workspace, sample: CudaSample, nodes: DeviceArray) -> DeviceArray:
    blocks = work.device.blocks_for(len(nodes), _ITEMS_PER_BLOCK)
    work.device.launch(_KERNELS["gather_ranges"], blocks, sample.ranges, nodes, len(nodes), sample.spare_ranges)
    return sample.spare_ranges
