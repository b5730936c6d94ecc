"""Embeddings: parsing vectors that were saved as text, and checking that they have one length."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.errors import Problem

VECTOR = pa.list_(pa.float64())

_NUMBER = r"([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan)"
# One separator throughout, so that `0,5;0,25` is never taken for four numbers.
_SEVERAL = "|".join(f"{_NUMBER}({separator}{_NUMBER})+" for separator in (r"\s*,\s*", r"\s*;\s*", r"\s+"))
_WHOLE = rf"^(\[\s*({_SEVERAL}|{_NUMBER})?\s*\]|\{{({_SEVERAL}|{_NUMBER})?\}}|{_SEVERAL})$"
# Two numbers in brackets are more often a range.
LIKE_VECTOR = re.compile(rf"\[\s*({_NUMBER}[\s,]+){{2}}{_NUMBER}")


def read_vectors(cells: pa.Array) -> pa.Array:
    """Parse vectors as JSON, NumPy, Postgres or CatBoost writes them. Any other cell gives null."""
    cells = pc.ascii_lower(cells)
    cells = pc.ascii_trim(pc.if_else(pc.match_substring_regex(cells, _WHOLE), cells, None), "[]{} \t\r\n\f")
    numbers = pc.ascii_split_whitespace(pc.replace_substring(pc.replace_substring(cells, ",", " "), ";", " "))
    return pc.if_else(pc.equal(cells, ""), pa.scalar([], numbers.type), numbers).cast(VECTOR)


def without_empty(vectors: pa.Array) -> pa.Array:
    """The vectors with null for each empty list, which is a missing vector."""
    empty = pc.equal(pc.list_value_length(vectors), 0)
    return pc.if_else(empty, pa.scalar(None, vectors.type), vectors) if empty.true_count else vectors


class VectorLengthCheck:
    """Finds the first vector whose length differs from the one given, or else from that of those before it."""

    def __init__(self, name: str, length: int | None = None) -> None:
        self._name, self._length, self._rows = name, length, 0
        self.problem: Problem | None = None

    @property
    def length(self) -> int | None:
        return None if self.problem else self._length

    def add(self, vectors: pa.Array) -> None:
        lengths = pc.list_value_length(vectors)
        if not self.problem and lengths.null_count < len(lengths):
            self._length = self._length or lengths.drop_null()[0].as_py()
            if (place := pc.index(pc.not_equal(lengths, self._length), True).as_py()) >= 0:
                row = self._rows + place + 1
                message = (
                    f"Column {self._name!r} has a vector of length {lengths[place].as_py():,} in row {row}, but those "
                    f"before it have length {self._length:,}. A feature's vectors must all have one length."
                )
                self.problem = Problem(message, column=self._name, row=row)
        self._rows += len(vectors)
