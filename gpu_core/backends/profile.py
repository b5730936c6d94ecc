"""Time by stage, and peak memory, for `detailed_profile`. Without it, nothing here runs."""

import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from gpu_core.arrays import Longs
from gpu_core.backends.cpu.primitives import read_clock
from gpu_core.backends.interface import Backend
from gpu_core.jit import kernel
from gpu_core.peers import Traffic

_STAGES = {
    "derivatives": ("compute_derivatives", "new_magnitudes", "read_magnitudes"),
    "group_terms": ("compute_group_terms",),
    "bootstrap": ("draw_sample",),
    "ctr_keys": ("derive_keys",),
    "ctr_values": ("build_ctrs", "compute_ctr_values", "bin_ctr_values"),
    "histograms": (
        "build_histograms",
        "build_node_histograms",
        "keep_histograms",
        "bucket_pairs",
    ),
    "split_scores": ("score_splits", "choose_splits", "select_split", "choose_node_splits", "score_pair_splits"),
    "partition": (
        "split_sample",
        "divide_nodes",
        "count_node_rows",
    ),
    "leaf_indices": ("mark_leaves", "mark_nodes", "gather_leaves", "drop_redundant_split"),
    "leaf_values": ("weigh_leaves", "sum_leaves", "start_leaf_state", "sum_trial", "step_leaves", "count_residuals"),
    "score_updates": ("add_leaves", "add_fitted_leaves", "shrink_scores"),
    "metrics": ("sum_measures", "sum_sorted"),
}
_STAGE_OF = {kernel: stage for stage, kernels in _STAGES.items() for kernel in kernels}
_MOST_STAGES = 32
_CLOCK = time.CLOCK_MONOTONIC


@dataclass(frozen=True)
class StageTime:
    """The time spent in one stage of training, and how often it was entered."""

    name: str
    seconds: float
    calls: int


@dataclass(frozen=True)
class Profile:
    """Where training's time and memory went. The stages do not overlap, and come slowest first."""

    seconds: float
    stages: tuple[StageTime, ...]
    peak_host_bytes: int  # of the whole process, since it started; with shards, of the largest
    peak_device_bytes: int | None  # None on the CPU
    # While trees grew. None or empty without shards.
    round_trips: int | None = None  # from the coordinator to its shards
    bytes_exchanged: int | None = None  # among all the processes
    traffic: tuple[Traffic, ...] = ()  # of the coordinator, and then of each shard


def combined(profiles: Sequence[Profile]) -> Profile:
    """Join the profiles of runs that followed one another."""
    stages: dict[str, StageTime] = {}
    for stage in (stage for profile in profiles for stage in profile.stages):
        before = stages.get(stage.name, StageTime(stage.name, 0.0, 0))
        stages[stage.name] = StageTime(stage.name, before.seconds + stage.seconds, before.calls + stage.calls)
    on_device = [each.peak_device_bytes for each in profiles if each.peak_device_bytes is not None]
    is_sharded = profiles[0].round_trips is not None
    return Profile(
        sum(each.seconds for each in profiles),
        tuple(sorted(stages.values(), key=lambda stage: -stage.seconds)),
        max(each.peak_host_bytes for each in profiles),
        max(on_device, default=None),
        sum(each.round_trips or 0 for each in profiles) if is_sharded else None,
        sum(each.bytes_exchanged or 0 for each in profiles) if is_sharded else None,
        tuple(sum(own, Traffic()) for own in zip(*(each.traffic for each in profiles), strict=True)),
    )


class Profiler:
    """Stands in for a back end and times its kernels, waiting for the device after each."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        # The clock is read by a kernel, so that it is read again when kernels are replayed.
        self._numbers: dict[str, int] = {"": 0}  # of the stages; the first is the time outside them all
        self._totals = np.zeros((_MOST_STAGES, 2), np.int64)  # nanoseconds and calls
        self._last_reading = np.zeros(1, np.int64)
        self._current = 0
        self._shard_peaks: tuple[int, int | None] = 0, None

    def as_backend(self) -> Backend:
        return cast(Backend, self)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._backend, name)
        return self._timed(_STAGE_OF[name], attribute) if name in _STAGE_OF else attribute

    def _timed(self, stage: str, launcher: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            with self.stage(stage):
                return launcher(*arguments)

        return timed

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Count the time spent inside, less that of the stages within it."""
        outer, self._current = self._current, self._number(name)
        self._backend.on_host(_count_time, self._last_reading, self._totals[outer], 0)
        try:
            yield
            self._backend.synchronize()
            self._backend.on_host(_count_time, self._last_reading, self._totals[self._current], 1)
        finally:
            self._current = outer

    def _number(self, stage: str) -> int:
        return self._numbers.setdefault(stage, len(self._numbers))

    def add_slowest(self, shards: Sequence[Profile]) -> None:
        """Count the slowest shard's stages in place of the current one, which was spent waiting for them."""
        for stage in max(shards, key=lambda shard: shard.seconds).stages if shards else ():
            self._totals[self._number(stage.name)] += round(stage.seconds * 1e9), stage.calls
            self._totals[self._current, 0] -= round(stage.seconds * 1e9)
        for shard in shards:
            self._shard_peaks = self._peaks_with(shard.peak_host_bytes, shard.peak_device_bytes)

    def report(self) -> Profile:
        totals = zip(self._numbers, self._totals.tolist(), strict=False)
        stages = [StageTime(name, nanoseconds / 1e9, calls) for name, (nanoseconds, calls) in totals if name and calls]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        stages.sort(key=lambda stage: -stage.seconds)
        return Profile(
            sum(stage.seconds for stage in stages), tuple(stages), *self._peaks_with(peak, self._backend.peak_bytes())
        )

    def take_report(self) -> Profile:
        """Report the time since the last call, and start counting afresh."""
        report = self.report()
        self._totals[:] = 0
        return report

    def _peaks_with(self, host: int, device: int | None) -> tuple[int, int | None]:
        most_host, most_device = self._shard_peaks
        return max(host, most_host), device if most_device is None else max(device or 0, most_device)


@kernel
def _count_time(last_reading: Longs, totals: Longs, calls: int) -> None:
    """Add the time since the clock was last read to a stage's totals."""
    now = read_clock(_CLOCK)
    totals[0], totals[1], last_reading[0] = totals[0] + now - last_reading[0], totals[1] + calls, now
