"""The columns that have a job other than being a feature."""

from dataclasses import dataclass

from gpu_core.data.labels import Label


@dataclass(frozen=True)
class Roles:
    """`baseline` has a column for each output. The time column orders the rows, and is a feature as well."""

    target: str
    weight: str | None = None
    baseline: tuple[str, ...] = ()
    time_column: str | None = None
    id_column: str | None = None
    positive_label: Label | None = None

    def columns(self) -> list[tuple[str, str]]:
        """Each role that is filled, with its column."""
        roles = [
            ("target", self.target),
            ("weight", self.weight),
            *(("baseline", name) for name in self.baseline),
            ("time_column", self.time_column),
            ("id_column", self.id_column),
        ]
        return [(role, name) for role, name in roles if name is not None]
