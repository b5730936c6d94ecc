"""Numbers and lists as messages give them."""

from collections.abc import Iterable
from decimal import Decimal

_MOST_LISTED = 10


def significant(value: float, digits: int = 4) -> str:
    """The value to so many significant digits. Only a tiny or huge one has an exponent: 51,740, not 5.174e+04."""
    rounded = f"{value:.{digits}g}"
    return f"{Decimal(rounded):,f}" if 1e-6 <= abs(value) < 1e15 else rounded


def listed(texts: Iterable[str]) -> str:
    """The first ten, with commas between them, and how many more there are."""
    whole = list(texts)
    more = f" and {len(whole) - _MOST_LISTED:,} more" if len(whole) > _MOST_LISTED else ""
    return ", ".join(whole[:_MOST_LISTED]) + more
