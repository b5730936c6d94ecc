"""The back-end interface on CUDA: each step is the launcher of the same name, given this back end's device."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpu_core.backends.constants import MAGNITUDE_BUCKETS
from gpu_core.backends.contracts.ctrs import CtrGrid, CtrInputs
from gpu_core.backends.contracts.leaves import Digit, LeafScales, LeafState, StepRule
from gpu_core.backends.contracts.ranking import ColumnRun, DeviceGroups, GroupLossSpec, PairDraw, PairRule
from gpu_core.backends.contracts.raw_scores import MeasureSum, RawScores, RowLoss, Span
from gpu_core.backends.contracts.sampling import Bootstrap
from gpu_core.backends.contracts.search import BestSplits, BinTest, ColumnGroups, ScoreRule, SelectionRule
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.branches import build_node_histograms, count_node_rows, divide_nodes, mark_nodes
from gpu_core.backends.cuda.ctr_values import bin_ctr_values, compute_ctr_values
from gpu_core.backends.cuda.ctrs import build_ctrs, ctr_work_bytes
from gpu_core.backends.cuda.derivatives import compute_derivatives
from gpu_core.backends.cuda.device import Device
from gpu_core.backends.cuda.group_terms import compute_group_terms
from gpu_core.backends.cuda.histograms import LEAST_SHARED_BYTES, build_histograms
from gpu_core.backends.cuda.keys import CudaCodes, CudaKeys, extend_keys, split_keys, store_codes
from gpu_core.backends.cuda.leaf_steps import start_leaf_state, step_leaves
from gpu_core.backends.cuda.leaves import (
    add_leaves,
    count_residuals,
    gather_leaves,
    mark_split,
    sum_leaves,
    sum_trial,
    weigh_leaves,
)
from gpu_core.backends.cuda.measures import sum_measures
from gpu_core.backends.cuda.monotone_scores import score_monotone_splits
from gpu_core.backends.cuda.node_scores import choose_node_splits, keep_histograms
from gpu_core.backends.cuda.pair_buckets import bucket_pairs, score_pair_splits
from gpu_core.backends.cuda.picks import mark_best_splits, select_split
from gpu_core.backends.cuda.sample import CudaSample, draw_sample, new_sample, split_sample, split_sample_by_best
from gpu_core.backends.cuda.scores import choose_splits, score_splits
from gpu_core.backends.cuda.shrinking import shrink_scores
from gpu_core.backends.cuda.workspace import Workspace
from gpu_core.errors import DeviceUnavailable


class CudaBackend:
    name: Literal["cpu", "gpu"] = "gpu"

    def __init__(self, device: Device) -> None:
        if device.limits.shared_bytes < LEAST_SHARED_BYTES:
            raise DeviceUnavailable(
                f"This GPU gives a block {device.limits.shared_bytes} bytes of shared memory, and training needs "
                f"{LEAST_SHARED_BYTES}. Use a card of compute capability 7.0 or later."
            )
        self._device = device
        self._work = Workspace(device)

    def upload(self, values: NDArray[Any]) -> DeviceArray:
        return self._device.upload(values)

    def download(self, array: DeviceArray) -> NDArray[Any]:
        return self._device.download(array)

    def download_together(self, *arrays: DeviceArray) -> list[NDArray[Any]]:
        return self._work.download_together(arrays)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        return self._device.empty(shape, dtype)

    def synchronize(self) -> None:
        self._device.synchronize()

    def free_bytes(self) -> int:
        return self._device.free_bytes()

    def peak_bytes(self) -> int:
        return self._device.usage.peak

    def ctr_work_bytes(self, rows: int, keys: int) -> int:
        return ctr_work_bytes(rows, keys)

    def new_magnitudes(self, tallies: int, rows: int) -> DeviceArray:
        return self._work.zeroed("magnitudes", (tallies, MAGNITUDE_BUCKETS), np.uint32)

    def read_magnitudes(self, magnitudes: DeviceArray) -> NDArray[np.int64]:
        return self.download(magnitudes).astype(np.int64)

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
        compute_derivatives(self._work, loss, raw_scores, span, newton, derivatives, start, magnitudes)

    def new_sample(self, capacity: int, statistics: int, nodes: int) -> CudaSample:
        return new_sample(self._device, capacity, statistics, nodes)

    def draw_sample(
        self,
        sample: CudaSample,
        root: int,
        derivatives: DeviceArray,
        start: int,
        rows: DeviceArray,
        dimensions: int,
        bootstrap: Bootstrap,
        scales: tuple[float, float],
    ) -> None:
        draw_sample(self._device, sample, root, derivatives, start, rows, dimensions, bootstrap, scales)

    def split_sample(self, sample: CudaSample, test: BinTest) -> None:
        split_sample(self._device, sample, test)

    def build_histograms(
        self, sample: CudaSample, columns: ColumnGroups, histograms: DeviceArray, first_node: int, from_parents: bool
    ) -> None:
        build_histograms(self._work, sample, columns, histograms, first_node, from_parents)

    def score_splits(
        self, histograms: DeviceArray, columns: ColumnGroups, rule: ScoreRule, first_node: int, terms: DeviceArray
    ) -> None:
        launch = score_splits if columns.directions is None else score_monotone_splits
        launch(self._work, histograms, columns, rule, first_node, terms)

    def choose_splits(
        self, terms: DeviceArray, columns: ColumnGroups, rule: ScoreRule, noise: float, key: np.uint64
    ) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        scores, splits = self.download(choose_splits(self._work, terms, columns, rule, noise, key))
        return scores, splits.astype(np.int32)

    def select_split(
        self,
        terms: DeviceArray,
        columns: ColumnGroups,
        rule: ScoreRule,
        selection: SelectionRule,
        best_splits: BestSplits,
        level: int,
    ) -> bool:
        select_split(self._work, terms, columns, rule, selection, best_splits, level)
        return True

    def split_sample_by_best(self, sample: CudaSample, best_splits: BestSplits, level: int) -> None:
        split_sample_by_best(self._device, sample, best_splits, level)

    def mark_best_splits(self, best_splits: BestSplits, leaves: DeviceArray) -> None:
        mark_best_splits(self._device, best_splits, leaves)

    def address(self, array: DeviceArray) -> int:
        return array.address

    def divide_nodes(self, sample: CudaSample, tests: NDArray[np.uint64], nodes: NDArray[np.int64]) -> None:
        divide_nodes(self._work, sample, tests, nodes)

    def count_node_rows(self, sample: CudaSample) -> NDArray[np.int64]:
        return count_node_rows(self._work, sample)

    def build_node_histograms(
        self, sample: CudaSample, columns: ColumnGroups, nodes: NDArray[np.int64], histograms: DeviceArray
    ) -> None:
        build_node_histograms(self._work, sample, columns, nodes, histograms)

    def keep_histograms(self, built: DeviceArray, parents: NDArray[np.int64], kept: DeviceArray, first: int) -> None:
        keep_histograms(self._work, built, parents, kept, first)

    def choose_node_splits(
        self,
        histograms: DeviceArray,
        nodes: NDArray[np.int64],
        columns: ColumnGroups,
        rule: ScoreRule,
        noise: float,
        key: np.uint64,
    ) -> NDArray[np.float64]:
        return choose_node_splits(self._work, histograms, nodes, columns, rule, noise, key)

    def mark_nodes(self, tests: NDArray[np.uint64], children: NDArray[np.uint32], leaves: DeviceArray) -> None:
        mark_nodes(self._work, tests, children, leaves)

    def mark_split(self, test: BinTest, level: int, leaves: DeviceArray) -> None:
        mark_split(self._device, test, level, leaves)

    def gather_leaves(self, leaves: DeviceArray, rows: DeviceArray, gathered: DeviceArray) -> None:
        gather_leaves(self._device, leaves, rows, gathered)

    def weigh_leaves(
        self, raw_scores: RawScores, spans: NDArray[np.int64], leaf_count: int, scale: float
    ) -> DeviceArray:
        return weigh_leaves(self._work, raw_scores, spans, leaf_count, scale)

    def sum_leaves(
        self,
        loss: RowLoss,
        raw_scores: RawScores,
        spans: NDArray[np.int64],
        values: NDArray[np.float64],
        active: NDArray[np.bool_],
        scales: LeafScales,
    ) -> NDArray[np.int64]:
        return sum_leaves(self._work, loss, raw_scores, spans, values, active, scales)

    def start_leaf_state(
        self, shape: tuple[int, int, int], terms: int, weights: DeviceArray | None, scale: float
    ) -> LeafState:
        return start_leaf_state(self._work, shape, terms, weights, scale)

    def sum_trial(
        self, loss: RowLoss, raw_scores: RawScores, spans: NDArray[np.int64], state: LeafState, scales: LeafScales
    ) -> None:
        sum_trial(self._work, loss, raw_scores, spans, state, scales)

    def step_leaves(self, state: LeafState, rule: StepRule, judges: bool, proposes: bool) -> bool:
        return step_leaves(self._work, state, rule, judges, proposes)

    def count_residuals(
        self, raw_scores: RawScores, spans: NDArray[np.int64], prefixes: NDArray[np.uint32], digit: Digit
    ) -> NDArray[np.int64]:
        return count_residuals(self._work, raw_scores, spans, prefixes, digit)

    def add_leaves(self, raw_scores: RawScores, spans: NDArray[np.int64], values: NDArray[np.float64]) -> None:
        add_leaves(self._work, raw_scores, spans, values)

    def shrink_scores(self, raw_scores: RawScores, origins: NDArray[np.float64], factor: float) -> None:
        shrink_scores(self._work, raw_scores.scores, origins, factor)

    def sum_measures(
        self, sums: Sequence[MeasureSum], raw_scores: RawScores, span: Span, limit: float
    ) -> NDArray[np.int64]:
        return sum_measures(self._work, sums, raw_scores, span, limit)

    def compute_group_terms(
        self,
        loss: GroupLossSpec,
        groups: DeviceGroups,
        raw_scores: RawScores,
        runs: NDArray[np.int64],
        values: NDArray[np.float64],
        terms: DeviceArray,
    ) -> None:
        compute_group_terms(self._work, loss, groups, raw_scores, runs, values, terms)

    def bucket_pairs(
        self,
        groups: DeviceGroups,
        group_count: int,
        draw: PairDraw,
        nodes: DeviceArray,
        gradient: DeviceArray,
        columns: ColumnRun,
        scale: float,
        buckets: DeviceArray,
    ) -> None:
        bucket_pairs(self._work, groups, group_count, draw, nodes, gradient, columns, scale, buckets)

    def score_pair_splits(
        self, buckets: DeviceArray, offsets: NDArray[np.int32], rule: PairRule, scores: DeviceArray
    ) -> None:
        score_pair_splits(self._work, buckets, offsets, rule, scores)

    def store_codes(self, codes: Sequence[NDArray[Any]], code_counts: Sequence[int], pinned: bool) -> CudaCodes:
        return store_codes(self._device, codes, code_counts, pinned)

    def extend_keys(self, keys: CudaKeys | None, codes: CudaCodes, feature: int) -> CudaKeys:
        return extend_keys(self._work, keys, codes, feature)

    def split_keys(self, keys: CudaKeys | None, test: BinTest) -> CudaKeys:
        return split_keys(self._device, keys, test)

    def build_ctrs(
        self, base: CudaKeys | None, inputs: CtrInputs, grid: CtrGrid, tasks: NDArray[np.int32], packs: DeviceArray
    ) -> NDArray[np.int64]:
        return build_ctrs(self._work, base, inputs, grid, tasks, packs)

    def compute_ctr_values(
        self,
        keys: CudaKeys,
        inputs: CtrInputs,
        permutation: int,
        mean: bool,
        prior: tuple[float, float],
        values: DeviceArray,
    ) -> int:
        return compute_ctr_values(self._work, keys, inputs, permutation, mean, prior, values)

    def bin_ctr_values(self, values: DeviceArray, borders: NDArray[np.float32], pack: DeviceArray, lane: int) -> None:
        bin_ctr_values(self._work, values, borders, pack, lane)
