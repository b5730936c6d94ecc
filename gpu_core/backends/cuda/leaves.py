"""The CUDA launchers of `contracts.leaves`: each row's leaf, and the estimation of leaf values."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import LossKind, leaf_terms
from gpu_core.backends.contracts.leaves import (
    MOST_UNSEEN_STEPS,
    LeafScales,
    LeafState,
    RadixDigit,
    StepMethod,
    StepRule,
)
from gpu_core.backends.contracts.raw_scores import RawScores, RowLoss, Span
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import WARP, Device
from gpu_core.backends.cuda.memory import CudaMemory, Workspace
from gpu_core.backends.cuda.sources import read_kernels

_KERNELS = read_kernels("leaves.cu", "best_splits.cu", "branches.cu", "leaf_steps.cu", "redundancy.cu")
_ROWS_PER_BLOCK = 1024
_LEAVES_PER_BLOCK = 256
# Spare copies of the sums are made only up to this size, which leaves room for four blocks on an H100 multiprocessor.
_BYTES_FOR_COPIES = 48 * 1024
_FITTED = Span._fields.index("fitted")


class CudaLeaves(CudaMemory):
    """Implements `LeafIndexKernels` and `LeafEstimationKernels`."""

    def mark_leaves(
        self,
        splits: DeviceArray,
        levels: NDArray[np.int32],
        first_bit: int,
        locations: NDArray[np.uint64],
        leaves: DeviceArray,
    ) -> None:
        blocks, staged = self._device.blocks_for(len(leaves), _ROWS_PER_BLOCK), self._work.stage(locations, levels)
        self._device.launch(
            _KERNELS["mark_leaves"], blocks, splits, *staged, len(levels), first_bit, leaves, len(leaves)
        )

    def mark_nodes(self, tests: NDArray[np.uint64], children: NDArray[np.uint32], leaves: DeviceArray) -> None:
        blocks = self._device.blocks_for(len(leaves), _ROWS_PER_BLOCK)
        self._device.launch(
            _KERNELS["mark_nodes"], blocks, *self._work.stage(tests, children), len(tests), leaves, len(leaves)
        )

    def gather_leaves(self, leaves: DeviceArray, rows: DeviceArray, gathered: DeviceArray) -> None:
        blocks = self._device.blocks_for(len(rows), _ROWS_PER_BLOCK)
        self._device.launch(_KERNELS["gather_leaves"], blocks, leaves, rows, len(rows), gathered)

    def drop_redundant_split(self, weights: DeviceArray, leaves: DeviceArray) -> NDArray[np.int32]:
        device, depth = self._device, len(weights).bit_length() - 1
        occupied = self._work.scratch("occupied nodes", weights.shape, np.uint8)
        redundancy = self._work.scratch("redundancy", (2,), np.int32)
        device.launch(_KERNELS["find_redundancy"], 1, weights, depth, occupied, redundancy)
        blocks = device.blocks_for(len(leaves), _ROWS_PER_BLOCK)
        device.launch(_KERNELS["drop_levels"], blocks, redundancy, leaves, len(leaves))
        return device.download(redundancy)

    def weigh_leaves(
        self, raw_scores: RawScores, spans: NDArray[np.int64], leaf_count: int, scale: float
    ) -> DeviceArray:
        sums = self._work.zeroed("leaf weights", (len(spans), leaf_count), np.int64)
        layout = _lay_out_sums(self._device, spans, sums)
        self._device.launch(
            _KERNELS["weigh_leaves"],
            layout.grid,
            *(raw_scores.weight, raw_scores.leaves, *self._work.stage(spans), leaf_count, scale, sums, layout.copies),
            shared_bytes=layout.shared_bytes,
        )
        return sums

    def sum_leaves(
        self,
        loss: RowLoss,
        raw_scores: RawScores,
        spans: NDArray[np.int64],
        values: NDArray[np.float64],
        active: NDArray[np.bool_],
        scales: LeafScales,
        state: LeafState | None = None,
    ) -> NDArray[np.int64]:
        sums = self._work.zeroed("leaf sums", (*active.shape, leaf_terms(loss.kind, values.shape[2])), np.int64)
        tables = self._work.stage(loss.parameters, spans, values, active.view(np.uint8))
        _add_sums(self._work, loss.kind, raw_scores, spans, tables, scales, sums)
        return self._device.download(sums)

    def start_leaf_state(
        self, shape: tuple[int, int, int], terms: int, weights: DeviceArray | None, scale: float
    ) -> LeafState:
        score_sets, leaves, dimensions = shape
        scratch = self._work.scratch
        state = LeafState(
            weights=None if weights is None else scratch("leaf state weights", (score_sets, leaves), np.float64),
            values=scratch("leaf state values", shape, np.float64),
            sums=scratch("leaf state sums", (score_sets, leaves, terms), np.int64),
            direction=scratch("leaf state direction", shape, np.float64),
            step=scratch("leaf state step", (score_sets,), np.float64),
            trial=scratch("leaf state trial", shape, np.float64),
            trial_sums=scratch("leaf sums", (score_sets, leaves, terms), np.int64),
            active=scratch("leaf state active", (score_sets, leaves), np.uint8),
        )
        self._device.launch(
            _KERNELS["start_leaf_state"],
            self._device.blocks_for(score_sets * leaves, _LEAVES_PER_BLOCK),
            *(score_sets * leaves, dimensions, terms, weights, scale),
            *(state.weights, state.trial, state.trial_sums, state.active),
        )
        return state

    def sum_trial(
        self, loss: RowLoss, raw_scores: RawScores, spans: NDArray[np.int64], state: LeafState, scales: LeafScales
    ) -> None:
        """The kernels of leaf_steps.cu leave `trial_sums` zeroed."""
        tables = [*self._work.stage(loss.parameters, spans), state.trial, state.active]
        _add_sums(self._work, loss.kind, raw_scores, spans, tables, scales, state.trial_sums)

    def step_leaves(self, state: LeafState, rule: StepRule, backtracks: bool, proposes: bool) -> bool:
        (score_sets, leaves, dimensions), terms = state.values.shape, state.sums.shape[2]
        coupled = rule.method == StepMethod.NEWTON and terms > 1 + 2 * dimensions
        gradient_units, l2 = self._work.stage(rule.gradient_units, rule.l2)
        self._device.launch(
            _KERNELS["step_leaves"],
            score_sets,
            *(leaves, dimensions, terms, backtracks, proposes),
            *(rule.method, gradient_units, rule.hessian_unit, l2, rule.tolerance, rule.least_gain),
            *(state.weights, state.values, state.sums, state.direction, state.step),
            *(state.trial, state.trial_sums, state.active, coupled),
        )
        if coupled:
            self._device.launch(
                _KERNELS["step_coupled_leaves"],
                (leaves, score_sets),
                *(dimensions, terms, proposes, gradient_units, rule.hessian_unit, l2, rule.tolerance),
                *(state.values, state.sums, state.direction, state.step, state.trial, state.trial_sums, state.active),
                threads=WARP * -(-dimensions // WARP),
                shared_bytes=8 * terms,
            )
        state.unseen_steps = (state.unseen_steps + 1) % MOST_UNSEEN_STEPS
        return proposes and bool(state.unseen_steps or self._device.download(state.active).any())

    def count_residuals(
        self, raw_scores: RawScores, spans: NDArray[np.int64], prefixes: NDArray[np.uint32], digit: RadixDigit
    ) -> NDArray[np.int64]:
        dimensions, entries = raw_scores.scores.shape
        counts = self._work.zeroed("leaf sums", (*prefixes.shape, 1 << digit.bits), np.int64)
        layout = _lay_out_sums(self._device, spans, counts)
        self._device.launch(
            _KERNELS["count_residuals"],
            layout.grid,
            *(raw_scores.scores, entries, dimensions, raw_scores.targets, raw_scores.weight, raw_scores.leaves),
            *(*self._work.stage(spans, prefixes), prefixes.shape[1], *digit, counts, layout.copies),
            shared_bytes=layout.shared_bytes,
        )
        return self._device.download(counts)


def _add_sums(
    work: Workspace,
    kind: LossKind,
    raw_scores: RawScores,
    spans: NDArray[np.int64],
    tables: list[DeviceArray],
    scales: LeafScales,
    sums: DeviceArray,
) -> None:
    """Launch `sum_leaves`. `tables` are the loss's parameters, the spans, the values and which leaves are active."""
    kernel = _KERNELS["sum_leaves"]
    dimensions, entries = raw_scores.scores.shape
    layout = _lay_out_sums(work.device, spans, sums)
    probabilities = None
    if sums.shape[2] > 1 + 2 * dimensions:
        shape = (len(spans), dimensions, layout.grid[0] * kernel.threads)
        probabilities = work.scratch("probabilities", shape, np.float64)
    work.device.launch(
        kernel,
        layout.grid,
        *(kind, tables[0], raw_scores.targets),
        *raw_scores.targets.shape,
        *(raw_scores.scores, entries, dimensions, raw_scores.weight, raw_scores.leaves),
        *tables[1:],
        *(*sums.shape[1:], *scales, probabilities, sums, layout.copies),
        shared_bytes=layout.shared_bytes,
    )


class _SumLayout(NamedTuple):
    """The grid of a kernel that sums by leaf, and its copies of each sum: see `LeafSums` in leaves.cu."""

    grid: tuple[int, int]
    copies: int
    shared_bytes: int


def _lay_out_sums(device: Device, spans: NDArray[np.int64], sums: DeviceArray) -> _SumLayout:
    size = sums[0].nbytes
    copies = WARP if size <= device.limits.shared_bytes else 0
    while copies > 1 and copies * size > _BYTES_FOR_COPIES:
        copies //= 2
    blocks = device.blocks_for(int(spans[:, _FITTED].max()), _ROWS_PER_BLOCK, per_multiprocessor=4)
    return _SumLayout((blocks, len(spans)), copies, copies * size)
