"""`Calibration`: what a model keeps of its validation rows, for intervals, corrected probabilities and labels."""

import math
from collections.abc import Mapping
from itertools import pairwise
from operator import not_
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, model_validator

from gpu_core.arrays import Floats
from gpu_core.objectives.loss import Output

REGRESSIONS: frozenset[Output] = frozenset({"value", "log_value", "values", "quantiles", "normal"})
_WITH_SPREAD: frozenset[Output] = frozenset({"log_value", "quantiles", "normal"})

# Against rounding: 19 rows do for a level of 0.9, and a target that lies on an interval's end is inside it.
_SLACK = 1e-9

Share = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class ErrorScale(_Stored):
    """The usual size of a row's error, as a broken line over its guide. `centres_and_guides` says what that is."""

    guides: Annotated[tuple[float, ...], Field(min_length=1)]
    sizes: tuple[Positive, ...]

    @model_validator(mode="after")
    def _is_a_line(self) -> Self:
        if len(self.guides) != len(self.sizes) or any(a >= b for a, b in pairwise(self.guides)):
            raise ValueError("the guides must rise, and each have a size")
        return self

    def at(self, guide: Floats, output: Output) -> Floats:
        size, last = interpolate(guide, self.guides, self.sizes), self.guides[-1]
        # Few rows have the largest spreads, so past the line's end the model's own word is taken.
        return size * np.maximum(guide / last, 1) if output in _WITH_SPREAD and last > 0 else size


class Residuals(_Stored):
    """The distribution of one target's errors on the validation rows, each divided by its usual size."""

    rows: Positive  # with weights, as many equal rows as would tell as much
    scale: ErrorScale
    shares: Annotated[tuple[Share, ...], Field(min_length=1)]
    quantiles: tuple[float, ...]  # a new row's error is below each with the chance in `shares`
    share_below_zero: Annotated[float, Field(ge=0, le=1)]
    never_negative: bool  # of the targets

    @model_validator(mode="after")
    def _is_a_distribution(self) -> Self:
        if len(self.shares) != len(self.quantiles) or any(a >= b for a, b in pairwise(self.shares)):
            raise ValueError("the shares must rise, and each have a quantile")
        return self

    @property
    def max_level(self) -> float:
        """The highest level for which both ends of the interval lie among the residuals."""
        return 1 - 2 * self.shares[0]

    def reaches(self, level: float) -> bool:
        return level <= self.max_level + _SLACK

    def standard_error(self, level: float) -> float:
        """How far the coverage of new rows is from `level` as a rule, through the luck of the validation rows."""
        return math.sqrt(level * (1 - level) / self.rows)

    def interval(self, centre: Floats, guide: Floats, output: Output, level: float) -> Floats:
        """Each row's low and high end, [rows, 2]. The tails are as equal as they can be with the centre inside."""
        below = min(max((1 - level) / 2, self.share_below_zero - level), self.share_below_zero)
        lower, upper = interpolate([below, below + level], self.shares, self.quantiles)
        size = self.scale.at(guide, output) * (1 + _SLACK)
        low, high = centre + min(lower, 0) * size, centre + max(upper, 0) * size
        return np.column_stack((np.maximum(low, np.minimum(centre, 0)) if self.never_negative else low, high))


class Calibration(_Stored):
    """What turns a model's scores into answers to act on. A part that does not apply is empty."""

    # A row gets the positive label if its probability is above this.
    threshold: Share | None = Field(default=None, exclude_if=not_)
    # With class weights: what each class's probability is multiplied by to undo them.
    class_factors: tuple[Positive, ...] = Field(default=(), exclude_if=not_)
    # What has been added to the bias of each quantile. A refit needs them, and prediction does not.
    shifts: tuple[float, ...] = Field(default=(), exclude_if=not_)
    # For each target of a regression.
    residuals: tuple[Residuals, ...] = Field(default=(), exclude_if=not_)

    def is_empty(self) -> bool:
        return not any(dict(self).values())

    def fits(self, output: Output, class_count: int, target_count: int) -> bool:
        """Whether it can be that of such a model."""
        return (
            (self.threshold is None or output == "binary")
            and len(self.class_factors) in (0, class_count)
            and len(self.residuals) in (0, target_count if output in REGRESSIONS else 0)
        )


# Made without validation, since building the validators would slow down importing the engine.
NO_CALIBRATION = Calibration.model_construct()


def centres_and_guides(output: Output, predictions: Floats) -> list[tuple[Floats, Floats]]:
    """For each target, the middle of each row's interval, and the number that the size of its error follows.

    That guide is the model's own spread if it has one, and otherwise its prediction.
    """
    match output:
        case "normal":
            return [(predictions[:, 0], predictions[:, 1])]
        case "quantiles":
            return [(np.median(predictions, axis=1), np.ptp(predictions, axis=1))]
        case "log_value":
            return [(predictions, np.sqrt(predictions))]
    return [(values, values) for values in np.atleast_2d(predictions.T)]


def reweighted(probabilities: Floats, factors: ArrayLike) -> Floats:
    """Probabilities [rows, classes] times each class's factor, made to add up to 1 again."""
    products = probabilities * np.asarray(factors)
    # A running sum adds in one order, so a row has the same bits alone and in any batch.
    return np.asarray(products / np.cumsum(products, axis=1)[:, -1:])


def weighs_classes(params: Mapping[str, Any]) -> bool:
    """Whether a model's resolved options give its classes different weights."""
    by_class = params.get("class_weights")
    return (
        (isinstance(by_class, dict) and len(set(by_class.values())) > 1)
        or params.get("scale_pos_weight") not in (None, 1)
        or params.get("auto_class_weights") not in (None, "None")
    )


def interpolate(at: ArrayLike, xs: ArrayLike, ys: ArrayLike) -> Floats:
    """`np.interp`, whose multiplication and addition some processors fuse, with the same bits on all."""
    known, values = np.asarray(xs, np.float64), np.asarray(ys, np.float64)
    inside = np.clip(at, known[0], known[-1])
    left = np.searchsorted(known, inside, "right") - 1
    right = np.minimum(left + 1, len(known) - 1)
    part = (inside - known[left]) / np.where(right > left, known[right] - known[left], 1)
    return np.asarray(values[left] + part * (values[right] - values[left]))
