"""The CPU back end. A device array is a NumPy array, and each method unpacks its arguments for a Numba kernel."""

import os
from collections.abc import Sequence
from typing import Any, Literal

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpu_core.arrays import Floats, Ints, Longs
from gpu_core.backends.constants import MAGNITUDE_BUCKETS, leaf_terms
from gpu_core.backends.contracts.ctrs import CtrGrid, CtrInputs
from gpu_core.backends.contracts.leaves import LeafScales, LeafState, RadixDigit, StepRule
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.ranking import DeviceGroups, GroupLossSpec, PairColumns, PairDraw, PairRule
from gpu_core.backends.contracts.raw_scores import MeasureSum, RawScores, RowLoss, Span
from gpu_core.backends.contracts.sampling import Bootstrap
from gpu_core.backends.contracts.search import BestSplits, BinTest, ColumnGroups, ScoreRule, SelectionRule
from gpu_core.backends.cpu.ctrs import (
    CpuCodes,
    CpuKeys,
    bin_ctr_values,
    build_ctrs,
    compute_ctr_values,
    extend_keys,
    group_rows,
    multiplies,
    split_keys,
)
from gpu_core.backends.cpu.histograms import build_histograms, keep_histograms
from gpu_core.backends.cpu.leaf_steps import start_leaf_state, step_leaves
from gpu_core.backends.cpu.leaves import (
    count_residuals,
    gather_leaves,
    mark_nodes,
    mark_split,
    sum_leaves,
    weigh_leaves,
)
from gpu_core.backends.cpu.ranking import bucket_pairs, compute_group_terms, score_pair_splits
from gpu_core.backends.cpu.raw_scores import add_leaves, shrink_scores, sum_measure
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
from gpu_core.machine import usable_cores

# A thread is worth its private sums only with about this many rows to work on.
_ROWS_PER_THREAD = 1024
_NO_DIRECTIONS = np.empty(0, np.int32)

# An idle OpenMP thread spins for milliseconds by default. When another process (the API, say) wants a core too, the
# spinner keeps its own partner waiting, and training slows many times over. This many spins bridge two kernels.
_SPINS = "GOMP_SPINCOUNT", "4000"


class CpuBackend:
    """`Backend` on Numba's threads. The contracts document its methods."""

    name: Literal["cpu", "gpu"] = "cpu"

    def __init__(self, thread_count: int = -1) -> None:
        self.threads = start_threads(thread_count)

    def _parts(self, rows: int) -> int:
        return max(1, min(self.threads, rows // _ROWS_PER_THREAD))

    # contracts.memory

    def upload(self, values: NDArray[Any]) -> Array:
        return np.require(values, requirements=["C", "W"])

    def download(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def download_together(self, *arrays: Array) -> list[NDArray[Any]]:
        return list(arrays)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)

    def address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def synchronize(self) -> None:
        """Kernels return only when they are done."""

    def free_bytes(self) -> None:
        return None

    def peak_bytes(self) -> None:
        return None

    # contracts.sampling

    def new_magnitudes(self, tallies: int, rows: int) -> Array:
        return np.zeros((tallies, self._parts(rows), MAGNITUDE_BUCKETS), np.int64)

    def read_magnitudes(self, magnitudes: Array) -> Longs:
        return _total(magnitudes.swapaxes(0, 1))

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
        rows, counts = _rows(raw_scores, span, raw_scores.weight), magnitudes[: self._parts(span.length)]
        compute_derivatives(int(loss.kind), loss.parameters, *rows, float(newton), derivatives, start, counts)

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
        bootstrap: Bootstrap,
        scales: tuple[float, float],
    ) -> None:
        plain = (int(bootstrap.kind), *bootstrap[1:])
        draw_sample(
            derivatives, start, rows, dimensions, plain, scales, sample.statistics, sample.members, sample.runs[root]
        )
        sample.node_count = root + 1

    # contracts.search

    def build_histograms(
        self, sample: CpuSample, columns: ColumnGroups, histograms: Array, first_node: int, from_parents: bool
    ) -> None:
        build_histograms(
            columns.bins.view(np.uint32),
            columns.slots,
            columns.offsets,
            sample.statistics,
            sample.members,
            sample.runs[first_node : first_node + len(histograms)],
            from_parents,
            histograms.reshape(len(histograms), -1),
        )

    def score_splits(
        self, histograms: Array, columns: ColumnGroups, rule: ScoreRule, first_node: int, terms: Array
    ) -> None:
        units = rule.gradient_unit, rule.weight_unit
        if columns.directions is not None:
            score_monotone_splits(
                histograms, columns.offsets, columns.directions, units, rule.paired, rule.l2, first_node, terms
            )
            return
        score_splits(
            histograms,
            columns.offsets,
            columns.one_hot,
            rule.dimensions,
            units,
            rule.paired,
            rule.l2,
            first_node,
            terms,
            self.threads,
        )

    def choose_splits(
        self, terms: Array, columns: ColumnGroups, rule: ScoreRule, noise: float, key: np.uint64
    ) -> tuple[Floats, Ints]:
        return choose_splits(terms, columns.offsets, columns.names, rule.cosine, noise, key)

    def split_sample(self, sample: CpuSample, test: BinTest) -> None:
        split_sample(*test, sample.members, sample.scratch, sample.runs, sample.node_count)
        sample.node_count *= 2

    def select_split(
        self,
        terms: Array,
        columns: ColumnGroups,
        rule: ScoreRule,
        selection: SelectionRule,
        best_splits: BestSplits,
        level: int,
    ) -> bool:
        return select_split(
            terms, columns.offsets, columns.names, columns.one_hot, rule.cosine, *selection, level, best_splits.splits
        )

    def split_sample_by_best(self, sample: CpuSample, best_splits: BestSplits, level: int) -> None:
        column, _, low, high = best_splits.splits[level].tolist()
        self.split_sample(sample, BinTest(best_splits.columns[column], 0, low, high))

    def divide_nodes(self, sample: CpuSample, tests: NDArray[np.uint64], nodes: Longs) -> None:
        divide_nodes(tests, nodes, sample.members, sample.scratch, sample.runs, sample.node_count)
        sample.node_count += len(nodes)

    def count_node_rows(self, sample: CpuSample) -> Longs:
        runs = sample.runs[: sample.node_count]
        return _total((runs[:, :, 1] - runs[:, :, 0]).T)

    def build_node_histograms(self, sample: CpuSample, columns: ColumnGroups, nodes: Longs, histograms: Array) -> None:
        chosen = CpuSample(sample.statistics, sample.members, sample.scratch, sample.runs.take(nodes, axis=0))
        self.build_histograms(chosen, columns, histograms, first_node=0, from_parents=False)

    def keep_histograms(self, built: Array, parents: Longs, kept: Array, first: int) -> None:
        keep_histograms(built.reshape(len(built), -1), parents, kept.reshape(len(kept), -1), first, self.threads)

    def choose_node_splits(
        self, histograms: Array, nodes: Longs, columns: ColumnGroups, rule: ScoreRule, noise: float, key: np.uint64
    ) -> Floats:
        winners = np.empty((len(nodes), len(columns.names), 3))
        directions = _NO_DIRECTIONS if columns.directions is None else columns.directions
        plain = rule.dimensions, rule.gradient_unit, rule.weight_unit, float(rule.l2[0]), rule.cosine, noise
        layout = columns.offsets, columns.one_hot, directions, columns.names
        choose_node_splits(histograms, nodes, *layout, plain, key, winners, self.threads)
        return winners

    # contracts.leaves

    def mark_split(self, test: BinTest, level: int, leaves: Array) -> None:
        mark_split(*test, level, leaves)

    def mark_best_splits(self, best_splits: BestSplits, leaves: Array) -> None:
        for level, (column, _, low, high) in enumerate(best_splits.splits.tolist()):
            mark_split(best_splits.columns[column], 0, low, high, level, leaves)

    def mark_nodes(self, tests: NDArray[np.uint64], children: NDArray[np.uint32], leaves: Array) -> None:
        mark_nodes(tests, children, leaves, self._parts(len(leaves)))

    def gather_leaves(self, leaves: Array, rows: Array, gathered: Array) -> None:
        gather_leaves(leaves, rows, gathered)

    def weigh_leaves(self, raw_scores: RawScores, spans: Longs, leaf_count: int, scale: float) -> Longs:
        sums = np.zeros((self._parts(len(raw_scores.weight)), len(spans), leaf_count), np.int64)
        weigh_leaves(raw_scores.weight, raw_scores.leaves, spans, scale, sums)
        return _total(sums)

    def sum_leaves(
        self,
        loss: RowLoss,
        raw_scores: RawScores,
        spans: Longs,
        values: Floats,
        active: NDArray[np.bool_],
        scales: LeafScales,
    ) -> Longs:
        terms = leaf_terms(loss.kind, values.shape[2])
        sums = np.zeros((self._parts(len(raw_scores.weight)), *active.shape, terms), np.int64)
        rows = raw_scores.scores, raw_scores.targets, raw_scores.weight, raw_scores.leaves
        sum_leaves(int(loss.kind), loss.parameters, *rows, spans, values, active, (*scales,), sums)
        return _total(sums)

    def start_leaf_state(
        self, shape: tuple[int, int, int], terms: int, weights: Array | None, scale: float
    ) -> LeafState:
        return start_leaf_state(shape, np.empty((0, 0)) if weights is None else weights / scale)

    def sum_trial(
        self, loss: RowLoss, raw_scores: RawScores, spans: Longs, state: LeafState, scales: LeafScales
    ) -> None:
        state.trial_sums = self.sum_leaves(loss, raw_scores, spans, state.trial, state.active, scales)

    def step_leaves(self, state: LeafState, rule: StepRule, backtracks: bool, proposes: bool) -> bool:
        return step_leaves(state, rule, backtracks, proposes)

    def count_residuals(
        self, raw_scores: RawScores, spans: Longs, prefixes: NDArray[np.uint32], digit: RadixDigit
    ) -> Longs:
        counts = np.zeros((self._parts(len(raw_scores.weight)), *prefixes.shape, 1 << digit.bits), np.int64)
        rows = raw_scores.scores, raw_scores.targets[0], raw_scores.weight, raw_scores.leaves
        count_residuals(*rows, spans, prefixes, (*digit,), counts)
        return _total(counts)

    # contracts.raw_scores

    def add_leaves(self, raw_scores: RawScores, spans: Longs, values: Floats) -> None:
        add_leaves(raw_scores.scores, raw_scores.leaves, spans, values, self.threads)

    def shrink_scores(self, raw_scores: RawScores, origins: NDArray[np.float64], factor: float) -> None:
        shrink_scores(raw_scores.scores, origins, factor)

    def sum_measures(self, sums: Sequence[MeasureSum], raw_scores: RawScores, span: Span, limit: float) -> Longs:
        limbs = np.empty((len(sums), self._parts(span.length), 2), np.int64)
        rows = _rows(raw_scores, span, raw_scores.metric_weight)
        for number, (measure, loss, scale) in enumerate(sums):
            sum_measure(int(measure), int(loss.kind), loss.parameters, *rows, scale, limit, limbs[number])
        return _total(limbs.swapaxes(0, 1))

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
        parts = self._parts(len(raw_scores.weight))
        compute_group_terms(int(loss.kind), *loss[1:], *layout, *rows, runs, np.array(values, order="C"), terms, parts)  # type: ignore[arg-type]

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
        bucket_pairs(*pairs, *draw, nodes, gradient, *bins, scale, buckets, min(self.threads, len(columns.bases)))  # type: ignore[arg-type]

    def score_pair_splits(self, buckets: Array, offsets: Ints, rule: PairRule, scores: Array) -> None:
        score_pair_splits(buckets, offsets, *rule, scores, self.threads)

    # contracts.ctrs

    def store_codes(self, codes: Sequence[NDArray[Any]], code_counts: Sequence[int], pinned: bool) -> CpuCodes:
        starts = np.cumsum([0, *(-(-column.nbytes // 4) * 4 for column in codes)])
        data = np.empty(starts[-1], np.uint8)
        for start, column in zip(starts, codes, strict=False):
            data[start : start + column.nbytes] = column.view(np.uint8)
        layout = np.column_stack([starts[:-1], [column.itemsize for column in codes], code_counts])
        return CpuCodes(data, layout.astype(np.int64), len(codes[0]))

    def extend_keys(self, keys: CpuKeys | None, codes: CpuCodes, feature: int) -> CpuKeys:
        base = _ready_to_extend(keys, codes, int(codes.layout[feature, 2]))
        ids = np.empty(codes.row_count, np.uint32)
        return CpuKeys(ids, extend_keys(base.ids, base.count, base.grouped, codes.data, codes.layout[feature], ids))

    def split_keys(self, keys: CpuKeys | None, test: BinTest) -> CpuKeys:
        base = keys or _shared_key(len(test.bins))
        return CpuKeys(split_keys(base.ids, *test), 2 * base.count)

    def build_ctrs(self, base: CpuKeys | None, inputs: CtrInputs, grid: CtrGrid, tasks: Ints, packs: Array) -> Longs:
        codes: CpuCodes = inputs.codes
        base = _ready_to_extend(base, codes, int(codes.layout[tasks[:, 0], 2].max()))
        distinct = np.empty(len(tasks), np.int64)
        build_ctrs(
            base.ids,
            base.count,
            base.grouped,
            codes.data,
            codes.layout,
            inputs.orders,
            inputs.classes,
            grid.kinds,
            grid.numbers,
            tasks,
            packs.view(np.uint32).reshape(packs.shape[:2]),
            np.empty((min(self.threads, len(tasks)), 2, codes.row_count), np.int64),
            distinct,
        )
        return distinct

    def compute_ctr_values(
        self, keys: CpuKeys, inputs: CtrInputs, permutation: int, mean: bool, prior: tuple[float, float], values: Array
    ) -> int:
        order = inputs.orders[permutation]
        return compute_ctr_values(keys.ids, keys.count, order, inputs.values, inputs.unit, mean, prior, values)

    def bin_ctr_values(self, values: Array, borders: NDArray[np.float32], pack: Array, lane: int) -> None:
        bin_ctr_values(values, borders, pack, lane)

    def ctr_work_bytes(self, rows: int, keys: int) -> int:
        # Keys are two words a row. A thread has two int64 of scratch a row, and at most a history and a number each.
        return rows * (8 * keys + 28 * self.threads)


def start_threads(wanted: int) -> int:
    """Let the calling thread's kernels use `wanted` threads, or all there are, and return how many that is."""
    available: int = min(numba.config.NUMBA_NUM_THREADS, usable_cores())
    threads = available if wanted < 1 else min(wanted, available)
    # OpenMP reads its settings once, when the first call loads it. Child processes should not inherit ours.
    ours = _SPINS[0] not in os.environ and "OMP_WAIT_POLICY" not in os.environ
    if ours:
        os.environ[_SPINS[0]] = _SPINS[1]
    numba.set_num_threads(threads)
    if ours:
        del os.environ[_SPINS[0]]
    return threads


def _rows(raw_scores: RawScores, span: Span, weight: Floats) -> tuple[Floats, int, Floats, int, Floats]:
    """A span's scores, targets and weights, as kernel arguments."""
    return (
        raw_scores.scores,
        span.score_start,
        raw_scores.targets,
        span.row_start,
        weight[span.row_start :][: span.length],
    )


def _total(per_thread: Longs) -> Longs:
    """Sum along the first axis, in place."""
    total: Longs = per_thread[0]
    for part in range(1, len(per_thread)):
        total += per_thread[part]
    return total


def _shared_key(row_count: int) -> CpuKeys:
    return CpuKeys(np.zeros(row_count, np.uint32), 1)


def _ready_to_extend(keys: CpuKeys | None, codes: CpuCodes, code_count: int) -> CpuKeys:
    keys = keys or _shared_key(codes.row_count)
    if not len(keys.grouped) and not multiplies(keys.count, code_count, codes.row_count):
        keys.grouped = group_rows(keys.ids, keys.count)
    return keys
