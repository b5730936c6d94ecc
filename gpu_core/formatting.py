"""Numbers as messages give them."""

from decimal import Decimal


def significant(value: float, digits: int = 4) -> str:
    """The value to so many significant digits. Only a tiny or huge one has an exponent: 51,740, not 5.174e+04."""
    rounded = f"{value:.{digits}g}"
    return f"{Decimal(rounded):,f}" if 1e-6 <= abs(value) < 1e15 else rounded
