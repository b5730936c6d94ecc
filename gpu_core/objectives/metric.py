"""What every metric is: a function of scored rows, which is None where it is undefined."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Literal, NamedTuple

from gpu_core.backends.measure_kinds import MeasureKind
from gpu_core.objectives.described import Described
from gpu_core.objectives.loss import Loss, Output
from gpu_core.objectives.scored import Scored

# The outputs that predict one number for a row, and those that predict its classes.
ONE_VALUE: frozenset[Output] = frozenset({"value", "log_value", "normal"})
TWO_CLASSES: frozenset[Output] = frozenset({"binary", "probability"})
MANY_CLASSES: frozenset[Output] = frozenset({"multiclass", "one_vs_all"})


class Measure(NamedTuple):
    """Something that a back end can average where the rows are."""

    kind: MeasureKind
    loss: Loss | None = None  # whose cost it is
    parameters: tuple[float, float] = (0.0, 0.0)  # of any other kind
    bound: float = 1.0  # likewise


class Summed(NamedTuple):
    """A metric as a function of some measures' means."""

    measures: Sequence[Measure]
    finish: Callable[[Sequence[float]], float | None] = lambda means: means[0]


class Metric(Described):
    use_weights: bool = True
    hints: Literal["skip_train~true", "skip_train~false"] | None = None

    outputs: ClassVar[frozenset[Output]] = frozenset()
    maximised: ClassVar[bool] = False
    # Sorting all the learn rows would cost more than the tree.
    sorts: ClassVar[bool] = False
    # The targets on which it is defined, if not all of those that the loss takes.
    domain: ClassVar[tuple[float, float] | None] = None

    @property
    def larger_is_better(self) -> bool:
        return self.maximised

    @property
    def needs_groups(self) -> bool:
        return False

    def fits(self, output: Output) -> bool:
        return output in self.outputs

    def objection(self, output: Output, dimensions: int) -> str | None:
        """A sentence on why its parameters do not suit a model whose output it fits."""
        return None

    def is_per_class(self, output: Output) -> bool:
        """Whether it has a value for each class, and none was chosen with `class=`."""
        return False

    def summed(self, rows: Scored) -> Summed | None:
        """How to compute it with no scores on the host, if that can be done. `rows.raw` is [K, 0]."""
        return None

    def compute(self, scored: Scored) -> float | None:
        scored = scored if self.use_weights else scored.unweighted()
        if not scored.weight.any():
            return None
        if self.domain and (scored.target.min() < self.domain[0] or scored.target.max() > self.domain[1]):
            return None
        value = self.measure(scored)
        return float(value) if value is not None and math.isfinite(value) else None

    @abstractmethod
    def measure(self, scored: Scored) -> float | None:
        """Some row has weight, and `use_weights` has been applied."""
