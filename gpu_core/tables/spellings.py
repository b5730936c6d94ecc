"""How a training file wrote its numbers, dates and missing values, so that later files are read the same way."""

from operator import not_
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

DecimalMark = Literal[".", ","]
DateOrder = Literal["DMY", "MDY", "YMD"]


class Spellings(BaseModel):
    """A column is listed only if its file settled the matter."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    decimal_marks: dict[str, DecimalMark] = {}
    date_orders: dict[str, DateOrder] = {}
    first_years: dict[str, int] = Field(default={}, exclude_if=not_)  # the earliest that two digits stand for
    missing_values: list[str] = []
    # False in what 0.1.0 stored, which kept a cell of `9999.0` as a number under the marker `9999`.
    markers_match_by_value: bool = Field(default=False, exclude_if=not_)
    yes_no_columns: list[str] = []

    @property
    def may_hold_markers(self) -> bool:
        """Whether cells that equal a missing-value marker may have been kept as values."""
        return bool(self.missing_values) and not self.markers_match_by_value

    def of(self, column: str) -> str | None:
        """The column's decimal mark or date order, if it has one."""
        return self.decimal_marks.get(column) or self.date_orders.get(column)
