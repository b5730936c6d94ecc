"""What the back ends' steps on groups and pairs are given."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.group_kinds import GroupKind


@dataclass(frozen=True)
class DeviceGroups:
    """The groups of the rows in `Cursors.weight`, and `data.pairs.Partners`, whose arrays are empty without pairs."""

    starts: Any  # int64 [groups + 1]
    ranges: Any  # int64 [rows, 4]
    partners: Any  # int32
    pair_weight: Any  # float64
    largest: int  # the most rows in a group
    first_row: int  # the global number of row 0, which keys random draws


class GroupLossSpec(NamedTuple):
    kind: GroupKind
    parameters: NDArray[np.float64]
    key: np.uint64
    curvature: bool  # whether a row's third term is its curvature, or its weight


class GroupRun(NamedTuple):
    """The groups of a span, and what to add to a row's number to find its score and its leaf."""

    first_group: int
    end_group: int
    score_shift: int = 0
    leaf_shift: int = 0


class ColumnRun(NamedTuple):
    """One-byte columns: column c of a row is `bins.flat[bases[c] + row * width]`."""

    bins: Any  # uint8 [..., width]
    bases: NDArray[np.int64]
    offsets: NDArray[np.int32]  # [columns + 1]: each column's first cell, from 0


class PairDraw(NamedTuple):
    """A pair counts if random_uniform(key, winner's global row << POSITION_BITS | loser's position) < share."""

    key: np.uint64
    share: float


class PairRule(NamedTuple):
    """With A the matrix of pair weights, leaf values d solve (A + spread (I - 11'/L) + l2 I) d = G, the last at 0."""

    unit: float  # the value of 1 in a fixed-point sum
    l2: float
    spread: float
