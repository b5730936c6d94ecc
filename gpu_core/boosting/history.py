"""The record of a run: metrics and time left after each tree, the best iteration, and how many trees to keep."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from gpu_core.boosting.pace import TimeEstimator
from gpu_core.boosting.stopping import OverfittingDetector
from gpu_core.options.resolved import ResolvedOptions


@dataclass(frozen=True)
class IterationRecord:
    """The state after one tree. `iteration` counts from 0, and a metric that is undefined on its rows is None."""

    iteration: int
    elapsed_seconds: float
    remaining_seconds: float
    learn: dict[str, float | None]
    eval: dict[str, float | None]


class History:
    def __init__(
        self, options: ResolvedOptions, larger_is_better: bool, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.records: list[IterationRecord] = []
        self.overfitted = False
        self._options = options
        self._sign = 1.0 if larger_is_better else -1.0
        self._scores: dict[int, float] = {}  # by iteration, where the eval metric is defined; larger is better
        self._detector = OverfittingDetector(options)
        self._clock = clock
        self._started = clock()
        self._time = TimeEstimator()

    def start(self) -> None:
        """Start the clock, just before the first tree. Time carries on from any trees that were restored."""
        self._started = self._clock() - (self.records[-1].elapsed_seconds if self.records else 0.0)

    def restore(self, record: IterationRecord) -> None:
        """Take a tree from an earlier run, whose pace may have been another machine's."""
        self._judge(record.eval)
        self.records.append(record)

    def add(self, learn: dict[str, float | None], eval: dict[str, float | None]) -> IterationRecord:
        """Record the tree that has just been finished."""
        iteration = len(self.records)
        elapsed = self._clock() - self._started
        self._time.add(elapsed - (self.records[-1].elapsed_seconds if self.records else 0.0))
        self._judge(eval)
        remaining = self._time.seconds_left(0 if self.overfitted else self._options.iterations - iteration - 1)
        self.records.append(IterationRecord(iteration, elapsed, remaining, learn, eval))
        return self.records[-1]

    @property
    def best_iteration(self) -> int | None:
        """The first iteration to reach the best eval metric, if that was ever defined."""
        return self._best_from(0)

    @property
    def kept_tree_count(self) -> int:
        best = self._best_from(self._options.best_model_min_trees - 1) if self._options.use_best_model else None
        return len(self.records) if best is None else best + 1

    def _judge(self, eval: dict[str, float | None]) -> None:
        value = eval.get(self._options.eval_metric)
        if value is not None:
            self._scores[len(self.records)] = self._sign * value
            self.overfitted = self._detector.add(self._sign * value)

    def _best_from(self, first: int) -> int | None:
        candidates = (iteration for iteration in self._scores if iteration >= first)
        return max(candidates, key=self._scores.__getitem__, default=None)
