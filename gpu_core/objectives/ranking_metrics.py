"""Ranking metrics. Each is a mean over the groups, weighted by the groups' weights and not their rows'."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from gpu_core.arrays import Floats, Longs
from gpu_core.backends.contracts.sorted_sums import WEIGHT_LIMIT, GainKind, RankedGains
from gpu_core.backends.cpu.sorted_sums import rank_gains, sum_rounded
from gpu_core.backends.fixed_point import scale_for
from gpu_core.exact import exps, logs
from gpu_core.objectives.metric import TWO_CLASSES, ScoredRows, SortedMetric

_LN2 = 0.6931471805599453


class _Places(NamedTuple):
    """The places of all groups, end to end."""

    starts: Longs  # [groups + 1]
    numbers: Longs  # each place's number in its group, from 1
    top: int  # the last number that counts
    weight: Floats  # its group's weight in fixed-point units, or 0 past the top
    whole: float  # the groups' total weight, in those units

    def group_sums(self, values: Floats) -> Floats:
        """For each place, the sum of the values of its whole group."""
        return np.repeat(np.add.reduceat(values, self.starts[:-1]), np.diff(self.starts))


class RankMetric(SortedMetric):
    """A metric of the order within groups, over the first `top` places of each, or all of them at -1."""

    top: int = Field(default=-1, ge=-1, le=2**31)

    outputs = TWO_CLASSES | {"rank", "value", "log_value"}

    @field_validator("top")
    @classmethod
    def _counts_some(cls, top: int) -> int:
        if top == 0:
            raise ValueError("it should be 1 or more, or -1 for all")
        return top

    @property
    def needs_groups(self) -> bool:
        return True

    @abstractmethod
    def ranked_gains(self, target: Floats, places: _Places) -> RankedGains:
        """The metric as a sum of gains, in which no group adds more than its weight."""

    def sorted_sums(self, rows: ScoredRows) -> Iterator[RankedGains]:
        assert rows.group_starts is not None
        starts = np.array(rows.group_starts, np.int64)
        weight = np.ones(len(starts) - 1) if rows.group_weight is None else rows.group_weight
        if not weight.any():
            return
        weight = np.rint(weight * scale_for(float(weight.sum()), WEIGHT_LIMIT))
        sizes, top = np.diff(starts), self.top if self.top > 0 else len(rows.target)
        numbers = np.arange(1, starts[-1] + 1) - np.repeat(starts[:-1], sizes)
        places = _Places(starts, numbers, top, np.repeat(weight, sizes) * (numbers <= top), float(sum_rounded(weight)))
        yield self.ranked_gains(np.array(rows.target, np.float64), places)


class NDCG(RankMetric):
    """Discounted gain over the best order's. A group in which nothing is relevant scores 1."""

    type: Literal["Base", "Exp"] = "Base"
    denominator: Literal["LogPosition", "Position"] = "LogPosition"

    domain = (0.0, math.inf)

    def ranked_gains(self, target: Floats, places: _Places) -> RankedGains:
        gains = exps(target * _LN2) - 1 if self.type == "Exp" else target
        gains = np.where(places.group_sums(gains) > 0, gains, 1.0)  # With equal gains, every order is the best.
        ranks = np.arange(1.0, places.numbers.max() + 1)
        discounts = (1 / ranks if self.denominator == "Position" else _LN2 / logs(ranks + 1))[places.numbers - 1]
        ideal = rank_gains(gains, gains, places.starts)
        best, weights = places.group_sums(ideal * discounts * (places.numbers <= places.top)), places.weight * discounts
        # The whole is rounded as the sum is, so that the best order scores exactly 1.
        whole = float(sum_rounded(ideal / best * weights))
        return RankedGains(gains / best, places.starts, weights, GainKind.OWN, 1.0, whole)


class MAP(RankMetric):
    """The mean precision at the places of the relevant rows, which are those whose target is above the border."""

    border: float = 0.5

    def ranked_gains(self, target: Floats, places: _Places) -> RankedGains:
        relevant = (target > self.border).astype(np.float64)
        weights = places.weight / (places.numbers * np.clip(places.group_sums(relevant), 1, places.top))
        return RankedGains(relevant, places.starts, weights, GainKind.COUNTED, 1.0, places.whole)


class MRR(RankMetric):
    """One over the place of the first relevant row."""

    border: float = 0.5

    def ranked_gains(self, target: Floats, places: _Places) -> RankedGains:
        relevant = (target > self.border).astype(np.float64)
        return RankedGains(relevant, places.starts, places.weight / places.numbers, GainKind.CASCADE, 1.0, places.whole)


class PFound(RankMetric):
    """The chance that a reader finds an answer. A target is a row's chance to be one; `decay` is that of reading on."""

    decay: float = Field(default=0.85, gt=0, le=1)

    domain = (0.0, 1.0)

    def ranked_gains(self, target: Floats, places: _Places) -> RankedGains:
        return RankedGains(target, places.starts, places.weight, GainKind.CASCADE, self.decay, places.whole)
