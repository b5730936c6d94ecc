"""The eval metric without each block of eval rows in turn, which shows how much of a difference is their luck."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpu_core.arrays import Floats, Longs
from gpu_core.dataset.groups import read_groups
from gpu_core.objectives.groups import Groups
from gpu_core.objectives.metric import ScoredRows
from gpu_core.objectives.metrics import read_metric
from gpu_core.randomness import shuffled
from gpu_core.training.plan import Plan
from gpu_core.training.reading import read_targets

_BLOCKS = 20


class Jackknife:
    """A plan's eval rows in blocks, none of which divides a group.

    Plans with the same eval rows and seed have the same blocks, so their models' values can be subtracted.
    """

    def __init__(self, plan: Plan) -> None:
        rows, roles, options = plan.eval, plan.roles, plan.options
        assert rows is not None
        self._metric = read_metric(options.eval_metric)
        pairs = plan.pairs if rows.table is plan.learn.table else None
        self._groups = None if roles.group_id is None else read_groups(rows, roles, pairs)
        targets = read_targets(plan, rows)
        whole = ScoredRows(options.loss.output, np.atleast_2d(targets.target), np.empty((0, 0)), targets.metric_weight)
        self._whole = whole.in_groups(self._groups)
        units = len(self._groups.weight if self._groups else whole.weight)
        # Rows that are near in time are alike, so they stay together.
        in_time_order = options.has_time or roles.time_column is not None
        places = np.arange(units) if in_time_order else shuffled(units, options.random_seed)
        self._block_count = min(_BLOCKS, units)
        self._blocks = places * self._block_count // units

    def measure(self, scores: Sequence[Floats]) -> Floats:
        """Measure the metric on all eval rows, and again without each block.

        `scores` has each model's raw scores [K, eval rows]. Returns [models, 1 + blocks], NaN where it is undefined.
        """
        values = [[self._metric.compute(replace(self._whole, raw=raw)) for raw in scores]]
        for block in range(self._block_count):
            rows, others = self._without(block)
            values.append([self._metric.compute(replace(others, raw=raw.take(rows, axis=1))) for raw in scores])
        return np.array(values, np.float64).T

    def _without(self, block: int) -> tuple[Longs, ScoredRows]:
        rows = kept = np.flatnonzero(self._blocks != block)
        whole, groups = self._whole, self._groups
        if groups is not None:
            rows, starts = groups.rows_in(kept), np.append(0, np.cumsum(groups.sizes[kept]))
            groups = Groups(starts, groups.weight[kept], groups.pairs and groups.pairs.among(rows))
        others = replace(whole, targets=whole.targets.take(rows, axis=1), weight=whole.weight[rows])
        return rows, others.in_groups(groups)


def jackknife_variance(without_block: Floats) -> float:
    """The sampling variance of a quantity, from its values without each block."""
    return float((len(without_block) - 1) * without_block.var())
