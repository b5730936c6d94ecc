"""Ranking metrics. Each is a mean over the groups, weighted by the groups' weights and not their rows'."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from gpu_core.arrays import Floats, Longs
from gpu_core.exact import exps, logs
from gpu_core.jit import kernel
from gpu_core.objectives.metric import TWO_CLASSES, Metric, ScoredRows

_INSERTION_RUN = 16  # rows that are sorted by insertion before merging

_LN2 = 0.6931471805599453


@dataclass(frozen=True)
class _Ranking:
    """Every group's targets in ranked order, of which the first `top` count."""

    targets: Floats  # group by group, the highest score first
    starts: Longs
    top: int

    @cached_property
    def places(self) -> Longs:
        """Each row's place in its group, from 0."""
        return np.arange(len(self.targets)) - np.repeat(self.starts[:-1], np.diff(self.starts))

    def sums(self, values: Floats) -> Floats:
        """Each group's sum over its top places."""
        return np.add.reduceat(np.where(self.places < self.top, values, 0.0), self.starts[:-1])


class RankMetric(Metric):
    """A metric of the order within groups, over the first `top` places of each, or all of them at -1."""

    top: int = Field(default=-1, ge=-1, le=2**31)

    outputs = TWO_CLASSES | {"rank", "value", "log_value"}
    maximised = True
    sorts = True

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
    def per_group(self, ranking: _Ranking) -> Floats:
        """[groups]: the metric's value for each group."""

    def evaluate(self, scored: ScoredRows) -> float | None:
        assert scored.group_starts is not None
        starts = np.array(scored.group_starts, np.int64)
        weight = np.ones(len(starts) - 1) if scored.group_weight is None else scored.group_weight
        if not weight.any():
            return None
        targets = rank_targets(np.array(scored.target, np.float64), np.array(scored.score, np.float64), starts)
        values = self.per_group(_Ranking(targets, starts, self.top if self.top > 0 else len(targets)))
        return float((values * weight).sum() / weight.sum())


class NDCG(RankMetric):
    """Discounted gain over the best order's. A group in which nothing is relevant scores 1."""

    type: Literal["Base", "Exp"] = "Base"
    denominator: Literal["LogPosition", "Position"] = "LogPosition"

    domain = (0.0, math.inf)

    def per_group(self, ranking: _Ranking) -> Floats:
        gains = exps(ranking.targets * _LN2) - 1 if self.type == "Exp" else ranking.targets
        ranks = np.arange(1.0, ranking.places.max() + 2)
        discounts = (1 / ranks if self.denominator == "Position" else _LN2 / logs(ranks + 1))[ranking.places]
        best = ranking.sums(rank_targets(gains, gains, ranking.starts) * discounts)
        return np.divide(ranking.sums(gains * discounts), best, out=np.ones(len(best)), where=best > 0)


class MAP(RankMetric):
    """The mean precision at the places of the relevant rows, which are those whose target is above the border."""

    border: float = 0.5

    def per_group(self, ranking: _Ranking) -> Floats:
        relevant = 1.0 * (ranking.targets > self.border)
        running = np.append(0.0, np.cumsum(relevant))
        found = running[1:] - np.repeat(running[ranking.starts[:-1]], np.diff(ranking.starts))
        possible = np.clip(np.diff(running[ranking.starts]), 1, ranking.top)
        return np.asarray(ranking.sums(relevant * found / (ranking.places + 1)) / possible)


class MRR(RankMetric):
    """One over the place of the first relevant row."""

    border: float = 0.5

    def per_group(self, ranking: _Ranking) -> Floats:
        relevant = 1.0 * (ranking.targets > self.border)
        return ranking.sums(relevant * products_before(1 - relevant, ranking.starts) / (ranking.places + 1))


class PFound(RankMetric):
    """The chance that a reader finds an answer. A target is a row's chance to be one; `decay` is that of reading on."""

    decay: float = Field(default=0.85, gt=0, le=1)

    domain = (0.0, 1.0)

    def per_group(self, ranking: _Ranking) -> Floats:
        return ranking.sums(ranking.targets * products_before((1 - ranking.targets) * self.decay, ranking.starts))


@kernel
def rank_targets(target: Floats, score: Floats, starts: Longs) -> Floats:
    """Each group's targets in the order of their scores, the highest first.

    Of rows that tie the worst comes first, so that a constant model gains nothing.
    """
    targets, scores = target.copy(), score.copy()
    spare_targets, spare_scores = np.empty(len(target)), np.empty(len(target))
    for group in range(len(starts) - 1):
        low, high = starts[group], starts[group + 1]
        for i in range(low, high):  # insertion sorts short runs
            y, s, place, run_start = targets[i], scores[i], i, i - (i - low) % _INSERTION_RUN
            while place > run_start and _before(y, s, targets[place - 1], scores[place - 1]):
                targets[place], scores[place] = targets[place - 1], scores[place - 1]
                place -= 1
            targets[place], scores[place] = y, s
        width = _INSERTION_RUN
        while width < high - low:  # and merging joins them
            for first in range(low, high - width, 2 * width):
                middle, end = first + width, min(first + 2 * width, high)
                for i in range(first, middle):
                    spare_targets[i], spare_scores[i] = targets[i], scores[i]
                left, right = first, middle
                while left < middle:
                    place = left + right - middle
                    if right < end and _before(targets[right], scores[right], spare_targets[left], spare_scores[left]):
                        targets[place], scores[place] = targets[right], scores[right]
                        right += 1
                    else:
                        targets[place], scores[place] = spare_targets[left], spare_scores[left]
                        left += 1
            width *= 2
    return targets


@kernel
def _before(target: float, score: float, other_target: float, other_score: float) -> bool:
    return score > other_score or (score == other_score and target < other_target)


@kernel
def products_before(factors: Floats, starts: Longs) -> Floats:
    """For each row, the product of the factors of the rows before it in its group."""
    products = np.empty(len(factors))
    for group in range(len(starts) - 1):
        product = 1.0
        for i in range(starts[group], starts[group + 1]):
            products[i] = product
            product *= factors[i]
    return products
