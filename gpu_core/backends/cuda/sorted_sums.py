"""The CUDA launchers of `contracts.sorted_sums`: AUC, PRAUC and the ranking metrics, with no download of scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu_core.arrays import Longs
from gpu_core.backends.contracts.recording import Recorder
from gpu_core.backends.contracts.sorted_sums import Curve, GainKind, SortedSum
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.memory import CudaMemory
from gpu_core.backends.cuda.sorting import KeyedRows, sort_by_key, sum_prefixes
from gpu_core.backends.cuda.sources import read_kernels

_KERNELS = read_kernels("sorted_sums.cu")
_ROWS_PER_BLOCK = 1024


class CudaCurve(NamedTuple):
    """A `Curve` on the device."""

    rows: DeviceArray
    coefficients: DeviceArray
    weights: DeviceArray
    units: tuple[float, float]
    of_precision: bool


class CudaGains(NamedTuple):
    """`RankedGains` on the device. Rows are listed by rising gain, so that a stable sort breaks ties as it should."""

    rows: DeviceArray
    coefficients: DeviceArray
    gains: DeviceArray  # of the listed rows
    groups: DeviceArray  # of the listed rows
    starts: DeviceArray
    place_weights: DeviceArray
    kind: GainKind
    decay: float


class CudaSortedSums(CudaMemory):
    """Implements `SortedSumKernels`."""

    def store_sorted_sum(self, described: SortedSum) -> CudaCurve | CudaGains:
        upload = self._device.upload
        if isinstance(described, Curve):
            rows, coefficients, weights, units, of_precision, _ = described
            return CudaCurve(upload(rows), upload(coefficients), upload(weights), units, of_precision)
        gains, starts, place_weights, kind, decay, _ = described
        rows = gains.argsort().astype(np.uint32)
        groups = np.repeat(np.arange(len(starts) - 1, dtype=np.uint32), np.diff(starts))
        listed = upload(rows), upload(np.ones(1)), upload(gains[rows]), upload(groups[rows])
        return CudaGains(*listed, upload(starts), upload(place_weights), kind, decay)

    def sum_sorted(
        self, sums: Sequence[CudaCurve | CudaGains], scores: DeviceArray, start: int, recorder: Recorder
    ) -> Longs:
        return recorder(self._sum_sorted, tuple(sums), scores, start)

    def _sum_sorted(self, sums: Sequence[CudaCurve | CudaGains], scores: DeviceArray, start: int) -> Longs:
        totals = self._work.zeroed("sorted sums", (len(sums),), np.int64)
        # The longest goes first, since a recording would keep every scratch array that a later sum outgrew.
        for number, stored in sorted(enumerate(sums), key=lambda numbered: -len(numbered[1].rows)):
            count, total = len(stored.rows), totals[number : number + 1]
            blocks = self._device.blocks_for(count, _ROWS_PER_BLOCK)
            lists = KeyedRows.in_scratch(self._work, "listed", (1, count))
            self._device.launch(
                _KERNELS["list_scores"],
                blocks,
                *(scores, scores.shape[1], start, stored.coefficients, len(stored.coefficients)),
                *(stored.rows, count, *lists),
            )
            # A key's eight bytes take an even number of passes, so the result is not in the next sort's spare room.
            lists = sort_by_key(self._work, lists, 2**64)
            if isinstance(stored, CudaCurve):
                self._sum_curve(stored, lists, blocks, total)
            else:
                self._sum_gains(stored, lists, blocks, total)
        return self._device.download(totals)

    def _sum_curve(self, curve: CudaCurve, by_score: KeyedRows, blocks: int, total: DeviceArray) -> None:
        launch, count = self._device.launch, len(curve.rows)
        above = self._work.scratch("sorted values", (2, count + 1), np.uint64)
        launch(_KERNELS["order_weights"], blocks, curve.weights, by_score.rows, count, above)
        sum_prefixes(self._work, above)
        launch(_KERNELS["sum_curve"], blocks, by_score.keys, above, count, *curve.units, curve.of_precision, total)

    def _sum_gains(self, ranking: CudaGains, by_score: KeyedRows, blocks: int, total: DeviceArray) -> None:
        launch, count, group_count = self._device.launch, len(ranking.rows), len(ranking.starts) - 1
        # All rows are sorted by score and then by group, so a huge group costs no more than as many rows in small ones.
        launch(_KERNELS["list_groups"], blocks, ranking.groups, by_score.rows, count, by_score.keys)
        by_group = sort_by_key(self._work, by_score, group_count)
        ranked = self._work.scratch("sorted values", (count,), np.float64)
        launch(_KERNELS["order_gains"], blocks, ranking.gains, by_group.rows, count, ranked)
        if ranking.kind != GainKind.OWN:
            kernel = _KERNELS["carry_gains"]
            group_blocks = self._device.blocks_for(group_count, kernel.threads)
            launch(kernel, group_blocks, ranking.starts, group_count, ranking.kind, ranking.decay, ranked)
        launch(_KERNELS["sum_gains"], blocks, ranked, ranking.place_weights, count, total)
