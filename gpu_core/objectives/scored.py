"""Rows with their scores, on the host: all that a metric sees."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.groups import Groups, Pairs
from gpu_core.objectives.exact_arrays import exps
from gpu_core.objectives.loss import Floats, Output


@dataclass(frozen=True, eq=False)
class Scored:
    """A group's rows are adjacent. Weights are the rows' own, never multiplied by class weights."""

    output: Output
    targets: Floats  # [T, rows]; a class is its number
    raw: Floats  # [K, rows]
    weight: Floats
    group_starts: NDArray[np.int64] | None = None  # [groups + 1]
    group_weight: Floats | None = None  # [groups]; None if they weigh alike
    pairs: Pairs | None = None  # by their positions among these rows

    @property
    def target(self) -> Floats:
        first: Floats = self.targets[0]
        return first

    @property
    def score(self) -> Floats:
        first: Floats = self.raw[0]
        return first

    @property
    def value(self) -> Floats:
        """A regression's prediction, on the target's scale."""
        return exps(self.score) if self.output == "log_value" else self.score

    def mean(self, values: Floats) -> float:
        # Rows come in one order however they are sharded, and NumPy adds in one order, so the bits are fixed.
        return float((values * self.weight).sum() / self.weight.sum())

    def in_groups(self, groups: Groups | None) -> "Scored":
        if groups is None:
            return self
        return replace(self, group_starts=groups.starts, group_weight=groups.weight, pairs=groups.pairs)

    def unweighted(self) -> "Scored":
        pairs = self.pairs and self.pairs._replace(weight=np.ones(len(self.pairs.weight)))
        return replace(self, weight=np.ones(len(self.weight)), group_weight=None, pairs=pairs)


class MeasuresItself(ABC):
    """For a loss that has no row function in the back ends."""

    @abstractmethod
    def measure(self, scored: Scored) -> float | None:
        """The loss as a metric."""
