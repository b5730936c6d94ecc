"""Row numbers in the errors of a table that is read a piece at a time."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from gpu_core.errors import InvalidInput, Problem


@contextmanager
def renumbering_rows(place_in_table: Callable[[int], int]) -> Iterator[None]:
    """Turn the row numbers in a piece's errors into those of the whole table. Places count from 0."""

    def moved(problem: Problem) -> Problem:
        if problem.row is None:
            return problem
        row = int(place_in_table(problem.row - 1)) + 1
        return replace(problem, row=row, message=re.sub(rf"(?<=\b[Rr]ow ){problem.row}\b", str(row), problem.message))

    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(*map(moved, error.problems)) from None
