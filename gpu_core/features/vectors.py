"""Embedding columns: reading them as vectors, and projecting those onto their principal axes.

An embedding is a list of numbers, and all of a column's have one length. Null and the empty list are missing.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.errors import InvalidInput, Problem
from gpu_core.jit import kernel
from gpu_core.tables.rows import InputColumn, Rows, kind_of

SAMPLED_ROWS = 20_000  # Principal axes and clusters are fitted to at most this many rows.
_LARGEST_COORDINATE = 1e15  # Squares of this still add up in float32.


@dataclass(frozen=True, eq=False)
class Vectors:
    """An embedding column as a matrix, with a flag for each row that has a vector."""

    values: NDArray[np.float32]  # [rows, length], with zeros for a missing vector
    present: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, rows: slice) -> "Vectors":
        return Vectors(self.values[rows], self.present[rows])

    def norms(self) -> NDArray[np.float64]:
        """Each vector's Euclidean length, or NaN if it is missing."""
        return np.where(self.present, np.sqrt(np.einsum("ij,ij->i", self.values, self.values, dtype=float)), np.nan)


def with_vector_length(column: InputColumn, rows: Rows, where: str = "") -> InputColumn:
    """Check the column's vectors, and return the column with their length.

    A column with no length yet gets the commonest, so that the odd row is blamed. In an error, `where` follows the
    column's name.
    """
    lengths, numbers = _read(rows, column.name, where)
    if not column.length and lengths.any():
        column = replace(column, length=int(np.bincount(lengths[lengths > 0]).argmax()))
    _check(column, rows, lengths, numbers, where)
    return column


def read_vectors(rows: Rows, column: InputColumn) -> Vectors:
    """Read and check a column. One of length 0 had no vector to learn from, so all of its vectors count as missing."""
    lengths, numbers = _read(rows, column.name, "")
    _check(column, rows, lengths, numbers, "")
    present = (lengths > 0) & (column.length > 0)
    values = np.zeros((len(rows), column.length), np.float32)
    if present.any():
        values[present] = numbers.reshape(-1, column.length)
    return Vectors(values, present)


def flatten_vectors(column: pa.ChunkedArray) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Each list's length, and the numbers of all the lists end to end."""
    lengths = np.asarray(pc.list_value_length(column).fill_null(0), np.int64)
    return lengths, np.asarray(pc.list_flatten(column).cast(pa.float32(), safe=False), np.float32)


def _read(rows: Rows, name: str, where: str) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    column = rows.column(name)
    if kind_of(column.type) == "embedding":
        return flatten_vectors(column)
    # pandas fills an empty column with NaN, whatever it was meant to hold.
    held = np.flatnonzero(~np.asarray(pc.is_null(column, nan_is_null=True), np.bool_))
    if len(held):
        fault = f"is {column[int(held[0])].as_py()!r:.80}, where it needs a list of numbers"
        raise _bad_row(rows, name, int(held[0]), fault, where)
    return np.zeros(len(rows), np.int64), np.empty(0, np.float32)


def _check(
    column: InputColumn, rows: Rows, lengths: NDArray[np.int64], numbers: NDArray[np.float32], where: str
) -> None:
    if column.length and len(odd := np.flatnonzero((lengths > 0) & (lengths != column.length))):
        fault = f"has a vector of length {lengths[odd[0]]}, but the column's vectors have length {column.length}"
        raise _bad_row(rows, column.name, int(odd[0]), fault, where)
    if not (finite := np.isfinite(numbers)).all():
        position = int(np.cumsum(lengths).searchsorted(finite.argmin(), side="right"))
        fault = "has a vector with a number that is missing, infinite or beyond 3e38. A missing vector is null"
        raise _bad_row(rows, column.name, position, fault, where)


def _bad_row(rows: Rows, name: str, position: int, fault: str, where: str) -> InvalidInput:
    row = int(rows.numbers()[position]) + 1
    return InvalidInput(Problem(f"Row {row} of column {name!r}{where} {fault}.", column=name, row=row))


class Projection(NamedTuple):
    """The linear map `(vector - centre) @ axes`."""

    centre: NDArray[np.float64]  # [length]
    axes: NDArray[np.float64]  # [length, coordinates]

    def apply(self, vectors: Vectors) -> NDArray[np.float32]:
        """The projected vectors, [rows, coordinates]."""
        return project(vectors.values, self.centre, self.axes)


def principal_axes(learn: Vectors, most: int) -> Projection:
    """PCA: the projection onto at most `most` directions in which the vectors vary most.

    It is scaled so that the mean squared distance from the centre is 1.
    """
    sample = learn.values[spaced_sample(np.flatnonzero(learn.present), SAMPLED_ROWS)].astype(np.float64)
    centre = sample.mean(axis=0)
    sample -= centre
    if len(sample) < len(centre):  # Then the rows span all that there is, and their product is the smaller.
        _, spreads, rotation = np.linalg.svd(sample, full_matrices=False)
        variances, axes = spreads**2, rotation.T
    else:
        variances, axes = (each[..., ::-1] for each in np.linalg.eigh(sample.T @ sample))
    return Projection(centre, np.ascontiguousarray(axes[:, :most] / (np.sqrt(variances.sum() / len(sample)) or 1.0)))


def spaced_sample(rows: NDArray[np.int64], most: int) -> NDArray[np.int64]:
    """At most `most` of `rows`, evenly spaced."""
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


@kernel
def project(values: NDArray[np.float32], centre: NDArray[np.float64], axes: NDArray[np.float64]) -> NDArray[np.float32]:
    """`(values - centre) @ axes`, added up in a fixed order so that its bits are the same everywhere."""
    projected, sums = np.empty((len(values), axes.shape[1]), np.float32), np.empty(axes.shape[1])
    for row in range(len(values)):
        sums[:] = 0.0
        for component in range(len(centre)):
            centred = values[row, component] - centre[component]
            for axis in range(len(sums)):
                sums[axis] += centred * axes[component, axis]
        for axis in range(len(sums)):
            projected[row, axis] = min(max(sums[axis], -_LARGEST_COORDINATE), _LARGEST_COORDINATE)
    return projected
