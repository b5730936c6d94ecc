"""How a model's training file wrote its values, kept so that a file to be scored can be read the same way."""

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
    yes_no_columns: list[str] = []

    def of(self, column: str) -> str | None:
        return self.decimal_marks.get(column) or self.date_orders.get(column)
