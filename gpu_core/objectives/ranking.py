"""Ranking losses, in which a row's cost depends on the other rows of its group."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from gpu_core.arrays import Floats
from gpu_core.backends.constants import GroupKind, LossKind
from gpu_core.backends.cpu.ranking import evaluate_groups
from gpu_core.backends.fixed_point import exact_sum
from gpu_core.objectives.groups import NO_PARTNERS, Groups, Partners, find_partners
from gpu_core.objectives.loss import Bootstrap, Bounds, LeafMethod, Loss, Output, StartingRows
from gpu_core.objectives.metric import HostEvaluated, ScoredRows

# Neighbours whose weight has decayed to this share of the first ones' would round to nothing in a fixed-point sum.
_NEGLIGIBLE = 2.0**-52
_MOST_RANKS = 1 << 16
# Pairs may come without a meaningful target, so categories are only counted.
_PAIR_DEFAULTS = {"simple_ctr": ("Counter",), "combinations_ctr": ("Counter",)}


class GroupLoss(Loss, HostEvaluated):
    """A ranking loss. Its terms are computed group by group, with their weights, and then summed as any others."""

    kind = LossKind.GIVEN
    output: ClassVar[Output] = "rank"
    from_average = None
    group_kind: ClassVar[GroupKind]
    # Whether it is made of pairs, so that rows have no weights of their own, and a tree's mean value is arbitrary.
    of_pairs: ClassVar[bool] = False
    option_defaults: ClassVar[Mapping[str, object]] = {"one_hot_max_size": 10}

    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        return [0.0]

    def group_parameters(self) -> Floats:
        """The parameters of the group kernel, as `GroupKind` lists them."""
        return np.zeros(0)

    def partners(self, groups: Groups, target: Floats) -> Partners:
        return NO_PARTNERS

    @abstractmethod
    def total_weight(self, target: Floats, weight: Floats, partners: Partners) -> float:
        """The divisor that makes a mean of the sum of the rows' costs."""

    def evaluate(self, scored: ScoredRows) -> float | None:
        assert scored.group_starts is not None
        target, raw, weight = (np.array(array, np.float64) for array in (scored.target, scored.score, scored.weight))
        count = len(scored.group_starts) - 1
        group_weight = np.ones(count) if scored.group_weight is None else scored.group_weight
        groups = Groups(scored.group_starts, group_weight, scored.pairs, len(target))
        partners, terms = self.partners(groups, target), np.empty((3, len(target)))
        if not (total := self.total_weight(target, weight, partners)):
            return None
        loss = int(self.group_kind), self.group_parameters(), np.uint64(0), False
        rows = raw, 0, target, weight, np.zeros(0, np.uint16), 0, np.zeros(0)
        evaluate_groups(*loss, groups.starts, *partners, int(groups.sizes.max()), 0, *rows, terms)  # type: ignore[arg-type]
        return self.reported(exact_sum(terms[0]) / total, 1)


class QueryRMSE(GroupLoss):
    """RMSE after each group's mean residual is taken away."""

    group_kind = GroupKind.QUERY_RMSE
    unit = "target"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 1, "Gradient": 1}
    can_overshoot = False

    def bounds(self, start: StartingRows) -> Bounds:
        assert start.groups is not None
        residuals, firsts = start.targets[0] - start.scores[0], start.groups.starts[:-1]
        spread = float((np.maximum.reduceat(residuals, firsts) - np.minimum.reduceat(residuals, firsts)).max())
        return Bounds((1024 * spread) ** 2, 8 * spread, step=8 * spread)

    def total_weight(self, target: Floats, weight: Floats, partners: Partners) -> float:
        return exact_sum(weight)

    def reported(self, mean_cost: float, dimensions: int) -> float:
        return math.sqrt(2 * mean_cost)


class QuerySoftMax(GroupLoss):
    """The cross-entropy of a group's targets and the softmax of its raw scores times beta."""

    beta: float = Field(default=1.0, gt=0, le=1e6)
    least_curvature: float = Field(default=0.01, ge=0, le=1e6, alias="lambda")

    group_kind = GroupKind.QUERY_SOFTMAX
    unit = "nats"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Gradient": 100, "Newton": 10}
    domain = (0.0, math.inf)

    def group_parameters(self) -> Floats:
        return np.array([self.beta, self.least_curvature])

    def bounds(self, start: StartingRows) -> Bounds:
        assert start.groups is not None
        mass = float(start.targets.max() * start.groups.sizes.max())
        return Bounds(1024 * mass, self.beta * mass, self.beta * mass * (self.beta + self.least_curvature))

    def total_weight(self, target: Floats, weight: Floats, partners: Partners) -> float:
        return exact_sum(target * weight)


class PairLogit(GroupLoss):
    """Logloss on the difference between the raw scores of each pair's winner and loser."""

    max_pairs: int | None = Field(default=None, ge=1, le=2**40)

    group_kind = GroupKind.PAIR_LOGIT
    unit = "nats"
    of_pairs = True
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 10, "Gradient": 40}
    option_defaults: ClassVar[Mapping[str, object]] = {**GroupLoss.option_defaults, **_PAIR_DEFAULTS}

    def group_parameters(self) -> Floats:
        return np.ones(1)

    def partners(self, groups: Groups, target: Floats) -> Partners:
        return find_partners(groups, target, self.max_pairs)

    def bounds(self, start: StartingRows) -> Bounds:
        assert start.groups is not None
        most = float(start.groups.sizes.max())
        if (pairs := start.groups.pairs) is not None:
            most = float(np.bincount(np.append(pairs.winners, pairs.losers), np.tile(pairs.weight, 2), 1).max())
        return Bounds(1024 * most, most, most)

    def total_weight(self, target: Floats, weight: Floats, partners: Partners) -> float:
        return partners.total_weight()


class PairLogitPairwise(PairLogit):
    """PairLogit, but splits are scored and leaves solved with the weights of the pairs between leaves."""

    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Gradient": 50}
    bootstrap: ClassVar[Bootstrap] = "Bernoulli"
    option_defaults: ClassVar[Mapping[str, object]] = {
        "l2_leaf_reg": 5.0,
        "random_strength": 0.0,
        "border_count": 32,
        "subsample": 0.5,
        **_PAIR_DEFAULTS,
    }


class YetiRank(GroupLoss):
    """PairLogit on the neighbours in noisy rankings, drawn afresh for each tree. It has no value as a metric."""

    permutations: int = Field(default=10, ge=1, le=1000)
    decay: float = Field(default=0.85, gt=0, le=1)

    group_kind = GroupKind.YETI_RANK
    of_pairs = True
    has_value = False
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 1}
    can_overshoot = False
    option_defaults: ClassVar[Mapping[str, object]] = {**GroupLoss.option_defaults, "l2_leaf_reg": 0.0}

    def group_parameters(self) -> Floats:
        discounts = [1.0]
        while discounts[-1] > _NEGLIGIBLE and len(discounts) < _MOST_RANKS:
            discounts.append(discounts[-1] * self.decay)
        return np.append(self.permutations, np.array(discounts) * (0.15 / self.permutations))

    def bounds(self, start: StartingRows) -> Bounds:
        gap = float(np.ptp(start.targets))
        return Bounds(gap, gap, gap)

    def total_weight(self, target: Floats, weight: Floats, partners: Partners) -> float:
        return 0.0
