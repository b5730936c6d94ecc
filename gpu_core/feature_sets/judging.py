"""A set's mean change in the metric, and how sure that is.

All continuations are scored on the same rows, so a split that happens to suit those rows suits them every time, and
more continuations would only make that luck look certain. The interval therefore has two parts: a jackknife over
blocks of eval rows, which asks what other rows would have said, and the spread among the continuations.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gpu_core.boosting.dataset import Dataset
from gpu_core.data.groups import Groups
from gpu_core.data.permutations import shuffled
from gpu_core.objectives.loss import Floats
from gpu_core.objectives.metrics import read_metric
from gpu_core.objectives.scored import Scored

Verdict = Literal["useful", "harmful", "inconclusive"]

_BLOCKS = 20
# Student's t at 97.5%, for 1 to 19 degrees of freedom. The last also serves for more, a little cautiously.
_T = (
    12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228,
    2.201, 2.179, 2.160, 2.145, 2.131, 2.120, 2.110, 2.101, 2.093,
)  # fmt: skip


@dataclass(frozen=True)
class SetEffect:
    """The metric with the set minus without it, and its 95% interval. What the metric leaves undefined is None."""

    change: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    changes: list[float | None]  # by continuation


class _PairedTest:
    """Measures the eval metric on all eval rows, and again without each block of them. No group is divided."""

    def __init__(self, data: Dataset, *, in_time_order: bool = False) -> None:
        rows = slice(data.learn_count, None)
        self._metric = read_metric(data.options.eval_metric)
        self._groups = data.groups and data.groups.part(rows)
        whole = Scored(data.loss.output, data.targets[:, rows], np.empty((0, 0)), data.metric_weight[rows])
        self._whole = whole.in_groups(self._groups)
        units = len(self._groups.weight if self._groups else whole.weight)
        # Rows that are near in time are alike, so they stay together.
        places = np.arange(units) if in_time_order else shuffled(units, data.options.random_seed)
        self._block_count = min(_BLOCKS, units)
        self._blocks = places * self._block_count // units

    def measure(self, scores: Sequence[Floats]) -> Floats:
        """[models, 1 + blocks], from each model's raw scores [K, eval rows]. NaN where the metric is undefined."""
        values = [[self._metric.compute(replace(self._whole, raw=raw)) for raw in scores]]
        for block in range(self._block_count):
            rows, others = self._without(block)
            values.append([self._metric.compute(replace(others, raw=raw.take(rows, axis=1))) for raw in scores])
        return np.array(values, np.float64).T

    def worth(self, changes: Floats) -> SetEffect:
        """`changes` [continuations, 1 + blocks] are differences of what `measure` returned."""
        changes = np.ascontiguousarray(changes)  # NumPy adds in an order that follows the layout
        each, without_block = changes[:, 0], changes[:, 1:].mean(axis=0)
        blocks, change = len(without_block), float(each.mean())
        from_rows = _t(blocks - 1) * math.sqrt((blocks - 1) * without_block.var())
        from_continuations = _t(len(each) - 1) * math.sqrt(each.var(ddof=1) / len(each))
        margin = math.hypot(from_rows, from_continuations)
        gain = change if self._metric.larger_is_better else -change
        verdict: Verdict = "useful" if gain > margin else "harmful" if gain < -margin else "inconclusive"
        low, high = _defined(change - margin), _defined(change + margin)
        return SetEffect(_defined(change), low, high, verdict, [_defined(value) for value in each.tolist()])

    def _without(self, block: int) -> tuple[NDArray[np.int64], Scored]:
        rows = kept = np.flatnonzero(self._blocks != block)
        whole, groups = self._whole, self._groups
        if groups is not None:
            rows, starts = groups.rows_in(kept), np.append(0, np.cumsum(groups.sizes[kept]))
            groups = Groups(starts, groups.weight[kept], groups.pairs and groups.pairs.among(rows))
        others = replace(whole, targets=whole.targets.take(rows, axis=1), weight=whole.weight[rows])
        return rows, others.in_groups(groups)


def _t(degrees: int) -> float:
    return _T[min(degrees, len(_T)) - 1]


def _defined(value: float) -> float | None:
    return value if math.isfinite(value) else None
