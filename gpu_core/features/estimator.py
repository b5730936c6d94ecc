"""The base class of feature estimators, which compute numeric features from a text or embedding column.

They are what CatBoost's `feature_calcers` and `embedding_calcers` choose. The kinds are in `text_estimators`,
`embedding_estimators` and `neighbours`, and `estimation` fits them for a training run.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpu_core.features.raw_values import read_categories
from gpu_core.features.space import FeatureSpace, NumericFeature
from gpu_core.features.terms import Terms
from gpu_core.features.vectors import Vectors, read_vectors
from gpu_core.tables.rows import ColumnKind, InputColumn, Rows

EstimatorInput = Terms | Vectors
Input = TypeVar("Input", Terms, Vectors)
Outputs = NDArray[Any]  # [width, rows], of numbers or flags; NaN is a missing value


class EstimatorTarget(NamedTuple):
    """The target that estimators are fitted to: the learn rows' classes, the same that CTRs count."""

    classes: NDArray[np.int32]
    class_count: int
    least_rows: int = 2  # An estimator keeps nothing of a word or a class that fewer rows have.


@dataclass(frozen=True, eq=False)
class FeatureEstimator(ABC, Generic[Input]):
    """Computes `width` numeric features from the one column that it was fitted to.

    All that it has learned is in its arrays, so it is stored without any code.
    """

    name: ClassVar[str]
    reads: ClassVar[ColumnKind]
    sees_target: ClassVar[bool] = True
    # Each array's type, and a letter for each of its axes. Axes of one letter have one length.
    layout: ClassVar[dict[str, tuple[str, str]]]

    column: InputColumn

    @classmethod
    @abstractmethod
    def fit(cls, column: InputColumn, learn: Input, target: EstimatorTarget, size: int) -> Self | None:
        """Fit to the learn rows, or return None if too few have a value. `size` is the kind's one parameter, if any."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of features."""

    @abstractmethod
    def compute(self, values: Input) -> Outputs:
        """The features of new rows. A row's have the same bits on every machine and in every batch."""

    def compute_ordered(
        self, learn: Input, target: EstimatorTarget, permutations: NDArray[np.uint32]
    ) -> Iterator[Outputs]:
        """For each permutation, the learn rows' features, each row's computed from the labels of earlier rows only.

        As with ordered target statistics, no row sees its own label.
        """
        return (self.compute(learn) for _ in permutations)

    @abstractmethod
    def is_consistent(self) -> bool:
        """Whether arrays that follow `layout` are safe to compute with."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in self.layout}

    @classmethod
    def from_arrays(cls, column: InputColumn, arrays: dict[str, NDArray[Any]]) -> Self:
        """Rebuild an estimator from what `arrays` returned. Raises ValueError if it could not have returned these."""
        if column.kind != cls.reads or arrays.keys() != cls.layout.keys():
            raise ValueError("it does not fit its column")
        sizes: dict[str, int] = {}
        for name, (dtype, axes) in cls.layout.items():
            shape = arrays[name].shape
            fits = len(shape) == len(axes) and all(
                sizes.setdefault(a, n) == n for a, n in zip(axes, shape, strict=True)
            )
            if not fits or arrays[name].dtype != dtype:
                raise ValueError(f"its {name} have the wrong shape or type")
        if not (estimator := cls(column, **arrays)).is_consistent():
            raise ValueError("its arrays contradict each other")
        return estimator


@dataclass(frozen=True)
class EstimatedFeature(NumericFeature):
    """A numeric feature whose x is one of an estimator's outputs. A stage has them after its other numeric features."""

    estimator: FeatureEstimator[Any] = field(kw_only=True)
    output: int = field(kw_only=True)


def estimators_of(space: FeatureSpace) -> list[FeatureEstimator[Any]]:
    """The distinct estimators behind a space's features, in order."""
    return list(dict.fromkeys(each.estimator for each in space.numeric if isinstance(each, EstimatedFeature)))


def read_estimator_input(rows: Rows, column: InputColumn) -> EstimatorInput:
    return Terms.of(read_categories(rows, column.name)) if column.kind == "text" else read_vectors(rows, column)


def class_width(class_count: int) -> int:
    """The number of features made from a score for each class: one for each, but only one for two classes."""
    return 1 if class_count == 2 else class_count


def margins(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """From scores [rows, classes], each class's lead over the best of the others, [`class_width`, rows]."""
    if scores.shape[1] == 2:
        return (scores[:, 1] - scores[:, 0])[None]
    second, best = np.sort(scores, axis=1)[:, -2:].T
    return np.ascontiguousarray(scores.T - np.where(best == scores.T, second, best))
