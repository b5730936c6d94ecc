"""The CUDA launchers of `contracts.ranking`: the derivatives of ranking losses, and pairwise split scores."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import GroupKind
from gpu_core.backends.contracts.ranking import DeviceGroups, GroupLossSpec, PairColumns, PairDraw, PairRule
from gpu_core.backends.contracts.raw_scores import RawScores
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import WARP
from gpu_core.backends.cuda.memory import CudaMemory
from gpu_core.backends.cuda.sources import read_kernels

_KERNELS = read_kernels("group_terms.cu", "pair_buckets.cu")
_MOST_COLUMN_BLOCKS = 1024
# Every thread that scores has a matrix of its own.
_MATRIX_BYTES = 256 << 20


class CudaRanking(CudaMemory):
    """Implements `RankingKernels`."""

    def compute_group_terms(
        self,
        loss: GroupLossSpec,
        groups: DeviceGroups,
        raw_scores: RawScores,
        runs: NDArray[np.int64],
        values: NDArray[np.float64],
        terms: DeviceArray,
    ) -> None:
        kernel, entries = _KERNELS["compute_group_terms"], terms.shape[1]
        sorted_entries = (entries if loss.kind == GroupKind.YETI_RANK else 0,)
        parameters, *tables = self._work.stage(loss.parameters, runs, values)
        # The largest group takes the longest, and should have a thread for every few rows.
        threads = min(kernel.threads, WARP * max(1, groups.largest // (4 * WARP)))
        self._device.launch(
            kernel,
            (self._device.blocks_for(int((runs[:, 1] - runs[:, 0]).max()), 1, per_multiprocessor=32), len(runs)),
            *(loss.kind, parameters, len(parameters), loss.key, loss.curvature),
            *(groups.starts, groups.ranges, groups.partners, groups.pair_weight, groups.first_row),
            *(raw_scores.scores, raw_scores.targets, raw_scores.weight, raw_scores.leaves),
            *(*tables, values.shape[1], terms, entries),
            self._work.scratch("group scores", (entries,), np.float64),
            self._work.scratch("group odds", (entries,), np.float64),
            self._work.scratch("group keys", sorted_entries, np.int64),
            threads=threads,
        )

    def bucket_pairs(
        self,
        groups: DeviceGroups,
        group_count: int,
        draw: PairDraw,
        nodes: DeviceArray,
        gradient: DeviceArray,
        columns: PairColumns,
        scale: float,
        buckets: DeviceArray,
    ) -> None:
        kernel, device = _KERNELS["bucket_pairs"], self._device
        device.zero(buckets)
        device.launch(
            kernel,
            (device.blocks_for(group_count, 1), min(len(columns.bases), _MOST_COLUMN_BLOCKS)),
            *(groups.starts, group_count, groups.ranges, groups.partners, groups.pair_weight, groups.first_row, *draw),
            *(nodes, gradient, columns.bins, columns.bins.shape[-1], *self._work.stage(columns.bases, columns.offsets)),
            *(len(columns.bases), scale, len(buckets), buckets),
            threads=min(kernel.threads, WARP * max(1, groups.largest // (4 * WARP))),
        )

    def score_pair_splits(
        self, buckets: DeviceArray, offsets: NDArray[np.int32], rule: PairRule, scores: DeviceArray
    ) -> None:
        nodes, cells = len(buckets), len(scores)
        numbers = nodes * (2 * nodes + 1) + 4 * nodes
        blocks = min(self._device.blocks_for(cells, WARP, 32), max(1, _MATRIX_BYTES // (8 * numbers * WARP)))
        scratch = self._work.scratch("pair matrices", (numbers, blocks * WARP), np.float64)
        staged = self._work.stage(offsets)
        self._device.launch(
            _KERNELS["score_pair_splits"], blocks, buckets, nodes, cells, *staged, *rule, scores, scratch
        )
