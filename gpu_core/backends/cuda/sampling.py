"""The CUDA launchers of `contracts.sampling`: the loss's derivatives, and the bootstrap sample."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import MAGNITUDE_BUCKETS
from gpu_core.backends.contracts.raw_scores import RawScores, RowLoss, Span
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.memory import CudaMemory, Workspace
from gpu_core.backends.cuda.sources import read_kernels

_KERNELS = read_kernels("derivatives.cu", "sample.cu")
_ROWS_PER_BLOCK = 1024
# A block clears and flushes all the buckets, which is worth it only over several rows a thread.
_DERIVATIVE_ROWS_PER_BLOCK = 2048


@dataclass
class CudaSample:
    """The bootstrapped rows of one tree, kept grouped by node.

    A split copies the members and ranges into their spares, and the two change places.
    """

    statistics: DeviceArray  # int64 [capacity, statistics]
    members: DeviceArray  # uint64 [capacity]
    spare_members: DeviceArray
    ranges: DeviceArray  # uint32 [nodes, 2]: where each node begins and ends in `members`
    spare_ranges: DeviceArray
    work_list: DeviceArray  # uint32 [nodes + 1, 2]; see nodes.cuh
    is_swapped: bool = False

    def swap(self) -> None:
        self.members, self.spare_members = self.spare_members, self.members
        self.ranges, self.spare_ranges = self.spare_ranges, self.ranges
        self.is_swapped = not self.is_swapped

    def rewind(self) -> None:
        """Put the arrays back in their first places, where every recorded search expects the roots."""
        if self.is_swapped:
            self.swap()


def stage_sampling(work: Workspace, sampling: Sampling) -> DeviceArray:
    """The record on the device, as sampling.cuh declares it."""
    return work.stage(np.frombuffer(cast(np.record, sampling).data, np.uint8))[0]


class CudaSampling(CudaMemory):
    """Implements `SamplingKernels`."""

    def new_magnitudes(self, tallies: int, rows: int) -> DeviceArray:
        return self._work.zeroed("magnitudes", (tallies, MAGNITUDE_BUCKETS), np.int64)

    def read_magnitudes(self, magnitudes: DeviceArray) -> NDArray[np.int64]:
        return self.download(magnitudes)

    def compute_derivatives(
        self,
        loss: RowLoss,
        raw_scores: RawScores,
        span: Span,
        newton: float,
        derivatives: DeviceArray,
        start: int,
        magnitudes: DeviceArray,
    ) -> None:
        dimensions, entries = raw_scores.scores.shape
        rows = slice(span.row_start, span.row_start + span.length)
        self._device.launch(
            _KERNELS["compute_derivatives"],
            self._device.blocks_for(span.length, _DERIVATIVE_ROWS_PER_BLOCK),
            *(loss.kind, self._work.stage(loss.parameters)[0], raw_scores.targets),
            *raw_scores.targets.shape,
            *(raw_scores.scores, entries, dimensions, span.score_start),
            *(span.row_start, raw_scores.weight[rows], span.length, float(newton)),
            *(derivatives, derivatives.shape[1], start, magnitudes),
        )

    def new_sample(self, capacity: int, statistics: int, nodes: int) -> CudaSample:
        return CudaSample(
            statistics=self._device.empty((capacity, statistics), np.int64),
            members=self._device.empty(capacity, np.uint64),
            spare_members=self._device.empty(capacity, np.uint64),
            ranges=self._device.empty((nodes, 2), np.uint32),
            spare_ranges=self._device.empty((nodes, 2), np.uint32),
            work_list=self._device.empty((nodes + 1, 2), np.uint32),
        )

    def draw_sample(
        self,
        sample: CudaSample,
        root: int,
        derivatives: DeviceArray,
        start: int,
        rows: DeviceArray,
        dimensions: int,
        sampling: Sampling,
        first_counter: int,
    ) -> None:
        if root == 0:
            sample.rewind()
            self._work.in_turn(sample.rewind)  # A search may be recorded after this is only replayed.
        statistic_count, capacity = derivatives.shape
        root_range = self._device.upload(np.array([start, start], np.uint32), sample.ranges[root])
        self._device.launch(
            _KERNELS["draw_sample"],
            self._device.blocks_for(len(rows), _ROWS_PER_BLOCK),
            *(derivatives, statistic_count, capacity, start, rows, len(rows), dimensions),
            *(stage_sampling(self._work, sampling), first_counter),
            *(sample.statistics, sample.members, root_range),
        )
