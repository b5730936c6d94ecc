"""Parsing read options from text, as a query, a form or the command line gives them."""

import csv
import io
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from boostyard.pipeline.validation import describe
from gpu_core.api.tables import ReadOptions
from gpu_core.errors import InvalidInput, Problem


def parse_read_fields(fields: Mapping[str, str]) -> ReadOptions:
    values: dict[str, Any] = dict(fields)
    if "missing_values" in fields:
        values["missing_values"] = parse_list("missing_values", fields["missing_values"])
    try:
        return ReadOptions.model_validate(values)
    except ValidationError as error:
        raise InvalidInput(*describe(error.errors(), ReadOptions.model_fields)) from None


def parse_list(field: str, text: str) -> list[str]:
    """Parse a list from a query, which holds it as a line of CSV."""
    try:
        return [word for line in csv.reader(io.StringIO(text, newline=""), skipinitialspace=True) for word in line]
    except csv.Error as error:
        raise InvalidInput(Problem(f"`{field}` is not a line of CSV: {error}.", field)) from None
