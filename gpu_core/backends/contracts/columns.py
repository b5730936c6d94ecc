"""Laying out binned columns for histograms, once, before the first tree."""

from collections.abc import Sequence
from typing import Protocol

from gpu_core.backends.contracts.memory import Array


class ColumnKernels(Protocol):
    """Builds the layout by rows from the one by columns, so that the bins are uploaded only once."""

    def group_columns(self, columns: Sequence[Array], shape: tuple[int, int, int]) -> Array:
        """The first rows of uint8 `columns` as `ColumnGroups.bins` of this shape: [groups, rows, width]."""
