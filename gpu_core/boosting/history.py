"""The record of a run: metrics and time left after each tree, the best iteration, and how many trees to keep."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf, pi, sqrt
from statistics import fmean, median_low

import numpy as np

from gpu_core.exact import exact_exp
from gpu_core.options.resolved import ResolvedOptions

# The time left comes from so many blocks of trees, less so many of the slowest and of the fastest.
_TIMED_BLOCKS = 9
_TRIMMED_BLOCKS = 2
# After the first trees, the pace is worked out again only this often: doing so is a fair part of a small tree.
_PACE_SECONDS = 0.02
# Building a model's tables, scoring the eval rows and storing both pass over the rows, as a tree does. On dense and
# categorical data they took as long as 2 to 6 trees.
_CLOSING_TREES = 5
_LEVEL_COST = 1.4  # A tree of one more level takes about so many times as long.
_LEAST_GAIN = 1e-6  # of a tree, as a share of the gain of all trees
_REACH = 10  # Fitted to the validation curves of twelve tables.

# The IncToDec detector discounts older rises of the metric by this much a tree.
_DECAY = 0.99
# _DECAY to the powers 1999 down to 0, by multiplication alone.
_DISCOUNTS = np.cumprod([1.0] + [_DECAY] * 1999)[::-1]
_TINY = 1e-10


@dataclass(frozen=True)
class IterationRecord:
    """The state after one tree. `iteration` counts from 0, and a metric that is undefined on its rows is None."""

    iteration: int
    elapsed_seconds: float
    remaining_seconds: float
    learn: dict[str, float | None]
    eval: dict[str, float | None]


class History:
    """The records of a run's trees, and what follows from them: when to stop, and how many trees to keep."""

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
        """Add the record of a tree from an earlier run. Its pace is not counted: it may have been another machine's."""
        self._track_eval_metric(record.eval)
        self.records.append(record)

    def add(self, learn: dict[str, float | None], eval: dict[str, float | None]) -> IterationRecord:
        """Record the tree that has just been finished."""
        iteration = len(self.records)
        elapsed = self._clock() - self._started
        self._time.add(elapsed - (self.records[-1].elapsed_seconds if self.records else 0.0))
        self._track_eval_metric(eval)
        remaining = self._time.seconds_left(0 if self.overfitted else self._trees_left(iteration + 1))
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

    def _trees_left(self, grown: int) -> float:
        """The work that is left, in trees like the last. Only `auto_iterations` guesses where training will stop."""
        options, end = self._options, self._options.iterations
        if options.auto_iterations and options.od_type:
            end = min(end, max(grown, options.best_model_min_trees, self._detector.expected_best() + options.od_wait))
        edges = [grown, *sorted(count for count in options.deepen_after if grown <= count < end), end]
        return sum((last - first) * _LEVEL_COST**levels for levels, (first, last) in enumerate(pairwise(edges)))

    def _track_eval_metric(self, eval: dict[str, float | None]) -> None:
        value = eval.get(self._options.eval_metric)
        if value is not None:
            self._scores[len(self.records)] = self._sign * value
            too_few = self._options.auto_iterations and len(self.records) + 1 < self._options.best_model_min_trees
            self.overfitted = self._detector.add(self._sign * value) and not too_few

    def _best_from(self, first: int) -> int | None:
        iterations = (iteration for iteration in self._scores if iteration >= first)
        return max(iterations, key=self._scores.__getitem__, default=None)


class TimeEstimator:
    """Estimates the time left from the pace of the trees so far.

    Only the later half of the trees counts, since the pace drifts as caches fill and trees turn to CTRs. That half is
    cut into blocks, and the slowest and fastest are left out. So a cost that recurs, such as a snapshot, is counted,
    while a pause or the compilation of a kernel that is first needed late is not.
    """

    def __init__(self) -> None:
        self._ends = [0.0]
        self._pace, self._paced_at = 0.0, -inf

    def add(self, seconds: float) -> None:
        """Note how long a tree took."""
        self._ends.append(self._ends[-1] + seconds)

    def seconds_left(self, trees: float) -> float:
        """The time for so many more trees, and for the work after the last."""
        if len(self._ends) <= 2 * _TIMED_BLOCKS or self._ends[-1] - self._paced_at >= _PACE_SECONDS:
            self._pace, self._paced_at = self._seconds_per_tree(), self._ends[-1]
        return self._pace * (trees + _CLOSING_TREES)

    def _seconds_per_tree(self) -> float:
        ends, count = self._ends, len(self._ends) - 1
        if count == 1:  # The first tree pays for loading kernels, so it stands in only until there is a second.
            return ends[1]
        window = min(max(count // 2, _TIMED_BLOCKS), count - 1)
        blocks = min(window, _TIMED_BLOCKS)
        edges = [count - window + window * block // blocks for block in range(blocks + 1)]
        paces = sorted((ends[last] - ends[first]) / (last - first) for first, last in pairwise(edges))
        return fmean(paces[_TRIMMED_BLOCKS:-_TRIMMED_BLOCKS]) if blocks > 2 * _TRIMMED_BLOCKS else median_low(paces)


class OverfittingDetector:
    """Follows the eval metric, signed so that larger is better, and says when to stop."""

    def __init__(self, options: ResolvedOptions) -> None:
        self._options = options
        self._scores: list[float] = []
        self._peaks: list[float] = []  # the best score up to each tree
        self._best = 0
        self._expected_rise = 0.0

    def expected_best(self) -> int:
        """A guess at the tree count that will score best: the further off, the more the latest trees have gained."""
        peaks = self._peaks
        if not peaks or peaks[-1] == peaks[0]:
            return 0
        latest_share = (peaks[-1] - peaks[len(peaks) * 3 // 4 - 1]) / (peaks[-1] - peaks[0])
        return int(self._best * (1 + _REACH * sqrt(latest_share)))

    def add(self, score: float) -> bool:
        """Take the next score; True means that training has overfitted."""
        options, scores = self._options, self._scores
        scores.append(score)
        if score > scores[self._best]:
            self._best = len(scores) - 1
        self._peaks.append(scores[self._best])
        if options.od_type == "IncToDec":
            recent = np.array(scores[-len(_DISCOUNTS) :])
            rise = float((_DISCOUNTS[-len(recent) :] * (score - recent)).max())
            self._expected_rise = max(_DECAY * self._expected_rise, rise)
        if options.auto_iterations and options.od_type == "Iter" and self._has_flattened():
            return True
        if options.od_type is None or len(scores) - 1 - self._best < options.od_wait:
            return False
        if options.od_type == "Iter":
            return True
        if options.od_type == "Wilcoxon":
            return _signed_rank_p_value(scores[self._best :]) < options.od_pval
        fall = scores[self._best] - score
        return exact_exp(-0.5 / max(self._expected_rise / max(fall, _TINY), _TINY)) < options.od_pval

    def _has_flattened(self) -> bool:
        """Whether the trees of the wait gained next to nothing. A score can creep towards perfection for ever."""
        peaks, wait = self._peaks, self._options.od_wait
        return len(peaks) > wait and peaks[-1] - peaks[-1 - wait] <= _LEAST_GAIN * wait * (peaks[-1] - peaks[0])


def _signed_rank_p_value(scores: Sequence[float]) -> float:
    """Wilcoxon's two-sided test that the changes from score to score have no drift, in its normal approximation."""
    changes = np.diff(scores)
    changes = changes[changes != 0]
    n = len(changes)
    if n == 0:
        return 1.0
    _, groups, ties = np.unique(np.abs(changes), return_inverse=True, return_counts=True)
    # Tied changes share their mean rank. Twice that is an integer, so the sums are exact.
    doubled_ranks = (2 * np.cumsum(ties) - ties + 1)[groups]
    signed_sum = int(doubled_ranks[changes > 0].sum()) - n * (n + 1) // 2
    return _normal_tails(abs(signed_sum) / sqrt(int((doubled_ranks * doubled_ranks).sum()) / 4))


def _normal_tails(z: float) -> float:
    """P(|Z| > z) to about 1e-14, from the series of the normal integral whose terms are all positive."""
    if z > 8:
        return 0.0
    total, term = 0.0, z
    for odd in range(3, 300, 2):
        total += term
        term *= z * z / odd
    return 1 - total * exact_exp(-z * z / 2) * sqrt(2 / pi)
