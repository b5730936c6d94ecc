"""Row numbers in the errors of an input that is read a piece at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from gpu_core.errors import InvalidInput, Problem


@contextmanager
def numbering_rows_after(rows_before: int) -> Iterator[None]:
    """Turn the row numbers in a batch's errors into those of the whole input."""

    def moved(problem: Problem) -> Problem:
        if problem.row is None:
            return problem
        row = problem.row + rows_before
        return replace(problem, row=row, message=re.sub(rf"(?<=\b[Rr]ow ){problem.row}\b", str(row), problem.message))

    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(*map(moved, error.problems)) from None
