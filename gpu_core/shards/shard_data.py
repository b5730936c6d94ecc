"""The targets, weights and starting scores of a shard's rows: all that it is sent besides their features."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats
from gpu_core.backends.contracts.raw_scores import RowLoss
from gpu_core.dataset.dataset import Dataset
from gpu_core.dataset.score_layout import ScoreLayout
from gpu_core.objectives.groups import Partners
from gpu_core.objectives.ranking import GroupLoss
from gpu_core.options.resolved import ResolvedOptions


class ShardGroups(NamedTuple):
    """The groups of a shard's rows, for a ranking loss."""

    firsts: NDArray[np.bool_]  # [rows]: whether the row starts a group
    partners: Partners
    largest: int


@dataclass(frozen=True)
class ShardData:
    """One shard's cut of a `Dataset`, without the features.

    Arrays hold a run of the learn rows, then one of the eval rows. The single numbers come from all rows.
    """

    options: ResolvedOptions
    row_loss: RowLoss
    dimensions: int
    statistics: int
    newton_bound: float
    largest_weight: float
    permutation_count: int
    learn_rows: range  # their global numbers
    layout: ScoreLayout
    targets: Floats  # [T, rows]
    weight: Floats
    metric_weight: Floats
    starting_scores: Floats  # [K, rows], or [K, 1] if all rows start alike
    fold_orders: list[NDArray[np.uint32]]  # Ordered boosting's permutations, which need all the rows
    groups: ShardGroups | None  # under a loss of groups


def all_rows(data: Dataset) -> ShardData:
    """The data of a shard that holds every row. It shares the dataset's arrays."""
    return _shard_data(data, range(data.learn_count), slice(None), data.partners if _has_group_loss(data) else None)


def some_rows(data: Dataset, learn: range, held_out: range) -> ShardData:
    """The data of a shard that holds these learn and eval rows. Neither run may divide a group."""
    rows = np.concatenate([np.arange(run.start, run.stop) for run in (learn, held_out)])
    return _shard_data(data, learn, rows, data.partners.cut_to((learn, held_out)) if _has_group_loss(data) else None)


def _has_group_loss(data: Dataset) -> bool:
    return isinstance(data.loss, GroupLoss)


def _shard_data(data: Dataset, learn: range, rows: slice | NDArray[np.int64], partners: Partners | None) -> ShardData:
    weight, groups = data.weight[rows], None
    layout = data.score_layout(len(learn), len(weight))
    if partners is not None:
        assert data.groups is not None
        firsts = np.diff(data.groups.of_row[rows], prepend=-1) != 0
        groups = ShardGroups(firsts, partners, int(data.groups.sizes.max()))
    return ShardData(
        data.options,
        data.row_loss,
        data.dimensions,
        data.statistics,
        data.newton_bound,
        data.largest_weight,
        data.permutation_count,
        learn,
        layout,
        targets=data.targets[:, rows],
        weight=weight,
        metric_weight=weight if data.metric_weight is data.weight else data.metric_weight[rows],
        starting_scores=data.starting_scores(rows),
        fold_orders=[data.orders[permutation] for permutation in range(len(layout.permuted_leaves))],
        groups=groups,
    )
