"""The columns that have a job other than being a feature."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpu_core.errors import InvalidInput, Problem
from gpu_core.objectives.labels import Label


@dataclass(frozen=True)
class Roles:
    """The column in each role.

    `baseline` has a column for each output. The time column orders the rows, and is a feature as well.
    """

    target: str | tuple[str, ...]  # one column, or two or more
    weight: str | None = None
    baseline: tuple[str, ...] = ()
    time_column: str | None = None
    id_column: str | None = None
    positive_label: Label | None = None
    group_id: str | None = None
    group_weight: str | None = None

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.target,) if isinstance(self.target, str) else self.target

    def columns(self) -> list[tuple[str, str]]:
        """Each role that is filled, with its column."""
        roles = [
            *(("target", name) for name in self.targets),
            ("weight", self.weight),
            *(("baseline", name) for name in self.baseline),
            ("time_column", self.time_column),
            ("id_column", self.id_column),
            ("group_id", self.group_id),
            ("group_weight", self.group_weight),
        ]
        return [(role, name) for role, name in roles if name is not None]


def as_target(given: str | Sequence[str]) -> str | tuple[str, ...]:
    """One target as its name, even if it came in a list, and several as a tuple."""
    if isinstance(given, str):
        return given
    if len(given) == 0:
        raise InvalidInput(Problem("The list of targets is empty. Name the column to predict.", field="target"))
    return given[0] if len(given) == 1 else tuple(given)
