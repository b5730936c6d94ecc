"""Amounts of memory as CatBoost's users write them: a number of bytes, or `512mb`, `2.5GB`."""

import re

_UNITS = {"": 1, "b": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30, "tb": 2**40}


def read_size(size: str | int) -> int:
    """The number of bytes. Raises ValueError, with the reason."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?) *([kmgt]?b|)", str(size).strip().lower())
    if not match or float(match[1]) == 0:
        raise ValueError("give a positive number of bytes, or a size such as 512mb or 2gb.")
    return int(float(match[1]) * _UNITS[match[2]])


def write_size(size: int) -> str:
    """Rounded up, so that the text can be given back as a limit."""
    unit = "mb" if size > 10 * _UNITS["mb"] else "kb"
    return f"{-(-size // _UNITS[unit])}{unit}"
