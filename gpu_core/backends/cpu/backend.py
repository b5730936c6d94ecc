"""The CPU back end. A device array is a NumPy array, and each method unpacks its arguments for a Numba kernel."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpu_core.arrays import Flags, Floats, Ints, Leaves, Longs
from gpu_core.backends.constants import MAGNITUDE_BUCKETS, leaf_terms
from gpu_core.backends.contracts.ctrs import CtrGrid, CtrInputs, KeyStep
from gpu_core.backends.contracts.leaves import LeafScales, LeafState, RadixDigit, StepRule
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.ranking import DeviceGroups, GroupLossSpec, PairColumns, PairDraw, PairRule
from gpu_core.backends.contracts.raw_scores import MeasureSum, RawScores, RowLoss, Span
from gpu_core.backends.contracts.recording import Recorder
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.contracts.search import ColumnGroups, ScoreRule, SelectionRule
from gpu_core.backends.contracts.sorted_sums import SortedSum
from gpu_core.backends.cpu.calls import ANY_PARTS
from gpu_core.backends.cpu.ctrs import (
    CpuCodes,
    CpuKeys,
    bin_ctr_values,
    build_ctrs,
    compute_ctr_values,
    derive_keys,
    group_bases,
)
from gpu_core.backends.cpu.histograms import ADD, CLEAR, SUBTRACT, build_histograms, keep_histograms
from gpu_core.backends.cpu.launcher import CpuRecorder, Launcher
from gpu_core.backends.cpu.leaf_steps import arrays_of, new_leaf_state, start_leaves, step_leaves
from gpu_core.backends.cpu.leaf_sums import sort_by_leaf, sum_leaves
from gpu_core.backends.cpu.leaves import (
    count_residuals,
    drop_redundant_split,
    gather_leaves,
    mark_leaves,
    mark_nodes,
    weigh_leaves,
)
from gpu_core.backends.cpu.primitives import add_up, clear
from gpu_core.backends.cpu.ranking import bucket_pairs, compute_group_terms, score_pair_splits
from gpu_core.backends.cpu.raw_scores import add_leaves, scale_leaves, shrink_scores, sum_measure
from gpu_core.backends.cpu.sampling import CpuSample, compute_derivatives, draw_sample
from gpu_core.backends.cpu.search import (
    choose_node_splits,
    choose_splits,
    divide_nodes,
    score_monotone_splits,
    score_splits,
    select_split,
    split_sample,
)
from gpu_core.backends.cpu.sorted_sums import sum_sorted

# A thread is worth its private sums only with about this many rows to work on.
_ROWS_PER_THREAD = 1024
# With so many rows for each cell, threads divide a histogram's rows and not its columns.
_ROWS_PER_CELL = 16
_CACHE_LINE = 64
_TRANSPOSED_AT_ONCE = 4096  # rows
_NO_DIRECTIONS = np.empty(0, np.int32)
_UNSORTED = np.empty((0, 2, 0), np.uint16)
_NO_WEIGHTS = np.empty((0, 0), np.int64)


class CpuBackend:
    """`Backend` on this machine's cores. The contracts document its methods."""

    name: Literal["cpu", "gpu"] = "cpu"

    def __init__(self, thread_count: int = -1) -> None:
        self._launcher = Launcher(thread_count)
        self._launch = self._launcher.launch
        self._orders: WeakValueDictionary[tuple[int, ...], Leaves] = WeakValueDictionary()
        self.threads = self._launcher.pool.size

    def _parts(self, rows: int) -> int:
        return max(1, min(self.threads, rows // _ROWS_PER_THREAD))

    def _total(self, by_thread: Longs) -> Longs:
        """Sum along the first axis, in place."""
        if len(by_thread) > 1:
            self._launch(add_up, by_thread.reshape(len(by_thread), -1))
        total: Longs = by_thread[0]
        return total

    # contracts.memory

    def upload(self, values: NDArray[Any]) -> Array:
        return np.require(values, requirements=["C", "W"])

    def upload_into(self, array: Array, values: NDArray[Any]) -> None:
        array[...] = values

    def download(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def download_together(self, *arrays: Array) -> list[NDArray[Any]]:
        return list(arrays)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        # A sum that straddles two cache lines takes several times as long to add to.
        size = math.prod(shape) * np.dtype(dtype).itemsize
        room = np.empty(size + _CACHE_LINE, np.uint8)
        return room[-room.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(shape)

    def address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def synchronize(self) -> None:
        """Kernels run in order, and a launch returns only when they are done."""

    def free_bytes(self) -> None:
        return None

    def peak_bytes(self) -> None:
        return None

    # contracts.recording

    def new_recorder(self) -> Recorder:
        return CpuRecorder(self._launcher)

    def one_wait(self) -> AbstractContextManager[None]:
        return nullcontext()

    def on_host(self, kernel: Callable[..., None], *arguments: Any) -> None:
        self._launch(kernel, *arguments)

    # contracts.columns

    def group_columns(self, columns: Sequence[Array], shape: tuple[int, int, int]) -> Array:
        grouped, (_, rows, width) = np.zeros(shape, np.uint8), shape
        for start in range(0, rows, _TRANSPOSED_AT_ONCE):
            stop = min(start + _TRANSPOSED_AT_ONCE, rows)
            for position, column in enumerate(columns):
                grouped[position // width, start:stop, position % width] = column[start:stop]
        return grouped

    # contracts.sampling

    def new_magnitudes(self, tallies: int, rows: int) -> Array:
        magnitudes = np.empty((tallies, self._parts(rows), MAGNITUDE_BUCKETS), np.int64)
        self._launch(clear, magnitudes.reshape(-1))
        return magnitudes

    def read_magnitudes(self, magnitudes: Array) -> Longs:
        for tally in magnitudes:
            self._total(tally)
        totals: Longs = magnitudes.reshape(len(magnitudes), -1)[:, :MAGNITUDE_BUCKETS]
        return totals

    def compute_derivatives(
        self,
        loss: RowLoss,
        raw_scores: RawScores,
        span: Span,
        newton: float,
        derivatives: Array,
        start: int,
        magnitudes: Array,
    ) -> None:
        rows = _rows(raw_scores, span, raw_scores.weight)
        self._launch(
            compute_derivatives,
            *(int(loss.kind), loss.parameters, *rows, float(newton), derivatives, start, magnitudes),
            parts=min(len(magnitudes), self._parts(span.length)),
        )

    def new_sample(self, capacity: int, statistics: int, nodes: int) -> CpuSample:
        parts = self._parts(capacity)
        return CpuSample(
            statistics=np.empty((capacity, statistics), np.int64),
            members=np.empty(capacity, np.uint64),
            scratch=np.empty((parts, capacity // parts + 2), np.uint64),
            runs=np.empty((nodes, parts, 2), np.int64),
        )

    def draw_sample(
        self,
        sample: CpuSample,
        root: int,
        derivatives: Array,
        start: int,
        rows: Array,
        dimensions: int,
        sampling: Sampling,
        first_counter: int,
    ) -> None:
        drawn = sample.statistics, sample.members, sample.runs[root]
        self._launch(
            draw_sample, derivatives, start, rows, dimensions, sampling, first_counter, *drawn, parts=sample.parts
        )

    # contracts.search

    def build_histograms(
        self, sample: CpuSample, columns: ColumnGroups, histograms: Array, first_node: int, from_parents: bool
    ) -> None:
        runs = sample.runs[first_node : first_node + len(histograms)]
        groups = columns.bins.view(np.uint32), columns.slots, _fresh(columns), columns.offsets
        arguments = *groups, sample.statistics, sample.members, runs, from_parents, histograms.reshape(len(runs), -1)
        by_rows = len(sample.members) >= _ROWS_PER_CELL * histograms.shape[1]
        for steps in (CLEAR, ADD, SUBTRACT) if by_rows and self.threads > 1 else (CLEAR | ADD | SUBTRACT,):
            self._launch(build_histograms, steps, *arguments, parts=ANY_PARTS)

    def score_splits(
        self, histograms: Array, columns: ColumnGroups, rule: ScoreRule, first_node: int, terms: Array
    ) -> None:
        if columns.directions is not None:
            self._launch(
                score_monotone_splits, histograms, columns.offsets, columns.directions, rule, first_node, terms
            )
            return
        groups = columns.slots, _fresh(columns), columns.offsets, columns.one_hot
        self._launch(score_splits, histograms, *groups, rule, first_node, terms, parts=ANY_PARTS)

    def choose_splits(self, terms: Array, columns: ColumnGroups, rule: ScoreRule, level: int, winners: Array) -> None:
        groups = columns.slots, _fresh(columns), columns.offsets, columns.names
        self._launch(choose_splits, terms, *groups, rule, level, winners, parts=ANY_PARTS)

    def select_split(self, winners: Array, rule: SelectionRule, sampling: Sampling, splits: Array, level: int) -> None:
        self._launch(select_split, winners, rule, sampling, splits, level)

    def split_sample(self, sample: CpuSample, node_count: int, split: Array, locations: NDArray[np.uint64]) -> None:
        nodes = sample.members, sample.scratch, sample.runs, node_count
        self._launch(split_sample, split, locations, *nodes, parts=sample.parts)

    def divide_nodes(self, sample: CpuSample, node_count: int, tests: NDArray[np.uint64], nodes: Longs) -> None:
        divided = sample.members, sample.scratch, sample.runs, node_count
        self._launch(divide_nodes, tests, nodes, *divided, parts=sample.parts)

    def count_node_rows(self, sample: CpuSample, node_count: int) -> Longs:
        runs = sample.runs[:node_count]
        return np.asarray((runs[:, :, 1] - runs[:, :, 0]).sum(axis=1))

    def build_node_histograms(self, sample: CpuSample, columns: ColumnGroups, nodes: Longs, histograms: Array) -> None:
        chosen = CpuSample(sample.statistics, sample.members, sample.scratch, sample.runs.take(nodes, axis=0))
        self.build_histograms(chosen, columns, histograms, first_node=0, from_parents=False)

    def keep_histograms(self, built: Array, parents: Longs, kept: Array, first: int) -> None:
        sums = built.reshape(len(built), -1), parents, kept.reshape(len(kept), -1)
        self._launch(keep_histograms, *sums, first, parts=ANY_PARTS)

    def choose_node_splits(self, histograms: Array, nodes: Longs, columns: ColumnGroups, rule: ScoreRule) -> Floats:
        winners = np.empty((len(nodes), len(columns.names), 3))
        directions = _NO_DIRECTIONS if columns.directions is None else columns.directions
        layout = columns.offsets, columns.one_hot, directions, columns.names
        self._launch(choose_node_splits, histograms, nodes, *layout, rule, winners, parts=ANY_PARTS)
        return winners

    # contracts.leaves

    def mark_leaves(
        self, splits: Array, levels: Ints, first_bit: int, locations: NDArray[np.uint64], leaves: Array
    ) -> None:
        self._launch(mark_leaves, splits, levels, first_bit, locations, leaves, parts=self._parts(len(leaves)))

    def mark_nodes(self, tests: NDArray[np.uint64], children: NDArray[np.uint32], leaves: Array) -> None:
        self._launch(mark_nodes, tests, children, leaves, parts=self._parts(len(leaves)))

    def gather_leaves(self, leaves: Array, rows: Array, gathered: Array) -> None:
        self._launch(gather_leaves, leaves, rows, gathered)

    def drop_redundant_split(self, weights: Array, leaves: Array) -> Ints:
        redundancy = np.empty(2, np.int32)
        self._launch(drop_redundant_split, weights, len(weights).bit_length() - 1, leaves, redundancy)
        return redundancy

    def weigh_leaves(self, raw_scores: RawScores, spans: Longs, leaf_count: int, scale: float) -> Longs:
        sums = np.empty((self._parts(len(raw_scores.weight)), len(spans), leaf_count), np.int64)
        self._launch(weigh_leaves, raw_scores.weight, raw_scores.leaves, spans, scale, sums, parts=len(sums))
        return self._total(sums)

    def sum_leaves(
        self,
        loss: RowLoss,
        raw_scores: RawScores,
        spans: Longs,
        values: Floats,
        active: Flags,
        scales: LeafScales,
        state: LeafState | None = None,
    ) -> Longs:
        terms = leaf_terms(loss.kind, values.shape[2])
        sums = np.empty((self._parts(len(raw_scores.weight)), *active.shape, terms), np.int64)
        order = state.order if state else None
        # As in `sum_trial`, a first pass does not pay for sorting, and nor does one whose order is not kept.
        if order is None and (terms > 3 or not active.all() or (state and values.any())):
            order = self._sort_by_leaf(raw_scores, spans, active.shape[1], len(sums))
        if state:
            state.order = order
        rows = _leaf_rows(loss, raw_scores, spans)
        self._launch(
            sum_leaves, *rows, _UNSORTED if order is None else order, values, active, scales, sums, parts=len(sums)
        )
        return self._total(sums)

    def _sort_by_leaf(self, raw_scores: RawScores, spans: Longs, leaf_count: int, parts: int) -> Leaves:
        shape = len(spans), 2, max(Span(*span).fitted for span in spans)
        # All recordings share this room while any of them lasts.
        order = self._orders.setdefault(shape, np.empty(shape, np.uint16))
        self._launch(sort_by_leaf, raw_scores.leaves, spans, leaf_count, order, parts=parts)
        return order

    def start_leaf_state(
        self, shape: tuple[int, int, int], terms: int, weights: Array | None, scale: float
    ) -> LeafState:
        state = new_leaf_state(shape, terms)
        state.trial_sums = np.empty((self.threads, *state.sums.shape), np.int64)  # by thread, and then in the first
        self._launch(start_leaves, arrays_of(state), _NO_WEIGHTS if weights is None else weights, scale)
        return state

    def sum_trial(
        self, loss: RowLoss, raw_scores: RawScores, spans: Longs, state: LeafState, scales: LeafScales
    ) -> None:
        sums = state.trial_sums[: self._parts(len(raw_scores.weight))]
        # A first pass for one output is over sooner than sorting would be, and is often the only one.
        if state.order is None and (state.unseen_steps or sums.shape[3] > 3):
            state.order = self._sort_by_leaf(raw_scores, spans, sums.shape[2], len(sums))
        rows, order = _leaf_rows(loss, raw_scores, spans), _UNSORTED if state.order is None else state.order
        self._launch(sum_leaves, *rows, order, state.trial, state.active, scales, sums, parts=len(sums))
        self._total(sums)

    def step_leaves(self, state: LeafState, rule: StepRule, backtracks: bool, proposes: bool) -> bool:
        self._launch(step_leaves, arrays_of(state), state.trial_sums[0], rule, backtracks, proposes)
        state.unseen_steps += 1
        return proposes

    def count_residuals(
        self, raw_scores: RawScores, spans: Longs, prefixes: NDArray[np.uint32], digit: RadixDigit
    ) -> Longs:
        counts = np.empty((self._parts(len(raw_scores.weight)), *prefixes.shape, 1 << digit.bits), np.int64)
        rows = raw_scores.scores, raw_scores.targets[0], raw_scores.weight, raw_scores.leaves
        self._launch(count_residuals, *rows, spans, prefixes, (*digit,), counts, parts=len(counts))
        return self._total(counts)

    # contracts.raw_scores

    def add_leaves(self, raw_scores: RawScores, spans: Longs, values: Floats) -> None:
        parts = self._parts(len(raw_scores.weight))
        self._launch(add_leaves, raw_scores.scores, raw_scores.leaves, spans, values, parts=parts)

    def add_fitted_leaves(self, raw_scores: RawScores, spans: Longs, fitted: Array, rate: float) -> Floats:
        values = np.empty((len(spans), *fitted.shape[1:]))
        self._launch(scale_leaves, fitted.reshape(len(fitted), -1), float(rate), values.reshape(len(spans), -1))
        self.add_leaves(raw_scores, spans, values)
        return values

    def shrink_scores(self, raw_scores: RawScores, origins: NDArray[np.float64], factor: float) -> None:
        self._launch(shrink_scores, raw_scores.scores, origins, factor)

    def sum_measures(self, sums: Sequence[MeasureSum], raw_scores: RawScores, span: Span, limit: float) -> Longs:
        limbs = np.empty((self._parts(span.length), len(sums), 2), np.int64)
        rows = _rows(raw_scores, span, raw_scores.metric_weight)
        for number, (measure, loss, scale) in enumerate(sums):
            measured = int(measure), int(loss.kind), loss.parameters
            self._launch(sum_measure, *measured, *rows, scale, limit, limbs, number, parts=len(limbs))
        return self._total(limbs)

    # contracts.sorted_sums

    def store_sorted_sum(self, described: SortedSum) -> SortedSum:
        return described

    def sum_sorted(self, sums: Sequence[SortedSum], scores: Array, start: int, recorder: Recorder) -> Longs:
        return np.array([sum_sorted(each, scores[:, start:]) for each in sums], np.int64)

    # contracts.ranking

    def compute_group_terms(
        self,
        loss: GroupLossSpec,
        groups: DeviceGroups,
        raw_scores: RawScores,
        runs: Longs,
        values: Floats,
        terms: Array,
    ) -> None:
        layout = groups.starts, groups.ranges, groups.partners, groups.pair_weight, groups.largest, groups.first_row
        rows = raw_scores.scores[0], raw_scores.targets[0], raw_scores.weight, raw_scores.leaves
        self._launch(
            compute_group_terms,
            *(int(loss.kind), *loss[1:], *layout, *rows, runs, np.array(values, order="C"), terms),
            parts=self._parts(len(raw_scores.weight)),
        )

    def bucket_pairs(
        self,
        groups: DeviceGroups,
        group_count: int,
        draw: PairDraw,
        nodes: Array,
        gradient: Array,
        columns: PairColumns,
        scale: float,
        buckets: Array,
    ) -> None:
        pairs = groups.starts[: group_count + 1], groups.ranges, groups.partners, groups.pair_weight, groups.first_row
        bins = columns.bins.reshape(-1), columns.bins.shape[-1], columns.bases, columns.offsets
        parts = min(self.threads, len(columns.bases))
        self._launch(bucket_pairs, *pairs, *draw, nodes, gradient, *bins, scale, buckets, parts=parts)

    def score_pair_splits(self, buckets: Array, offsets: Ints, rule: PairRule, scores: Array) -> None:
        self._launch(score_pair_splits, buckets, offsets, *rule, scores, parts=ANY_PARTS)

    # contracts.ctrs

    def store_codes(self, codes: Sequence[NDArray[Any]], code_counts: Sequence[int], pinned: bool) -> CpuCodes:
        starts = np.cumsum([0, *(-(-column.nbytes // 4) * 4 for column in codes)])
        data = np.empty(starts[-1], np.uint8)
        for start, column in zip(starts, codes, strict=False):
            data[start : start + column.nbytes] = column.view(np.uint8)
        layout = np.column_stack([starts[:-1], [column.itemsize for column in codes], code_counts])
        return CpuCodes(data, layout.astype(np.int64))

    def new_keys(self, sets: int, rows: int) -> CpuKeys:
        ids, grouped = np.zeros((2, sets + 1, rows), np.uint32)
        scratch = np.empty((self.threads, rows), np.uint32), np.empty((self.threads, rows), np.int64)
        return CpuKeys(ids, np.ones(sets + 1, np.int64), grouped, np.zeros(sets + 1, np.bool_), *scratch)

    def derive_keys(self, keys: CpuKeys, number: int, codes: CpuCodes, step: KeyStep) -> None:
        self._launch(derive_keys, keys, number, codes, step)

    def build_ctrs(
        self, keys: CpuKeys, inputs: CtrInputs, grid: CtrGrid, tasks: Ints, packs: Array, counts: Longs
    ) -> None:
        words = packs.view(np.uint32).reshape(packs.shape[:2])
        self._launch(group_bases, keys, inputs.codes, tasks)
        self._launch(
            build_ctrs,
            *(keys, inputs.codes, inputs.orders, inputs.classes, grid.kinds, grid.numbers, tasks, words, counts),
            parts=ANY_PARTS,
        )

    def compute_ctr_values(
        self,
        keys: CpuKeys,
        number: int,
        inputs: CtrInputs,
        permutation: int,
        mean: bool,
        prior: tuple[float, float],
        values: Array,
    ) -> int:
        ids, count, order = keys.ids[number], keys.counts[number], inputs.orders[permutation]
        return compute_ctr_values(ids, count, order, inputs.values, inputs.unit, mean, prior, values)

    def bin_ctr_values(self, values: Array, borders: NDArray[np.float32], pack: Array, lane: int) -> None:
        bin_ctr_values(values, borders, pack, lane)

    def ctr_work_bytes(self, rows: int, sets: int) -> int:
        # A set is two words a row. A thread has three words of scratch a row, and at most two int64 for each key.
        return rows * (8 * sets + 28 * self.threads)


def _rows(raw_scores: RawScores, span: Span, weight: Floats) -> tuple[Floats, int, Floats, int, Floats]:
    """A span's scores, targets and weights, as kernel arguments."""
    return (
        raw_scores.scores,
        span.score_start,
        raw_scores.targets,
        span.row_start,
        weight[span.row_start :][: span.length],
    )


def _leaf_rows(loss: RowLoss, raw_scores: RawScores, spans: Longs) -> tuple[Any, ...]:
    """The first arguments of `sum_leaves`."""
    source = raw_scores.scores, raw_scores.targets, raw_scores.weight
    return int(loss.kind), loss.parameters, source, raw_scores.leaves, spans


def _fresh(columns: ColumnGroups) -> Flags:
    return np.zeros(len(columns.slots), np.bool_) if columns.fresh is None else columns.fresh
