"""Parses numbers as people write them: either decimal mark, grouped thousands, currency signs and percent."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.tables.columns.words import cast_or_none
from gpu_core.tables.spellings import DecimalMark
from gpu_core.tables.unicode import text_of

CURRENCIES = "$€£¥₹₽₩₺"
SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
GAPS = SPACES + "'\N{RIGHT SINGLE QUOTATION MARK}"
MINUS = "\N{MINUS SIGN}"
_PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"


def read_numbers(cells: pa.Array, mark: DecimalMark) -> pa.Array:
    """Parse as integers if every number is written as one, else as floats. A cell that is no number gives null."""
    if mark == "." or not pc.match_substring(cells, ".").true_count:
        numbers = read_plain_numbers(cells if mark == "." else pc.replace_substring(cells, ",", "."))
        if numbers is not None:
            return numbers
    return read_plain_numbers(_respell(cells, mark))


def read_plain_numbers(cells: pa.Array) -> pa.Array | None:
    """The fast path, for numbers as programs write them. None unless every cell is one."""
    # By their signs first, because the integer parser alone would take a code such as 0x1F.
    text = text_of(cells)
    only_digits = b"." not in text and not text.translate(None, b"-0123456789")  # Finding a point is much quicker.
    if only_digits and (integers := cast_or_none(cells, pa.int64())) is not None:
        return integers
    floats = cast_or_none(cells, pa.float64())
    return None if floats is None or ((b"a" in text or b"A" in text) and pc.is_nan(floats).true_count) else floats


def has_leading_zero(cells: pa.Array) -> bool:
    """Whether a cell is a code such as `007`."""
    bounds, data = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset), cells.buffers()[2]
    starts, codes = bounds[:-1][bounds[1:] - bounds[:-1] > 1], np.frombuffer(data, np.uint8)
    if not (codes[starts[codes[starts] == ord("0")] + 1] - ord("0") < 10).any():  # The bytes rule out most columns.
        return False
    return bool(pc.match_substring_regex(cells, r"^0\d+$").true_count)


def _respell(cells: pa.Array, mark: DecimalMark) -> pa.Array:
    """The plain text of each number, and null for any other cell. Going by text keeps the nearest float."""
    grouping = "," if mark == "." else "."
    cells = pc.if_else(pc.match_substring_regex(cells, _pattern(mark)), cells, None)
    cells = pc.replace_substring(cells, grouping, "")
    if mark == ",":
        cells = pc.replace_substring(cells, ",", ".")
    if pc.match_substring_regex(cells, r"[^-\d.]|-$").true_count:
        cells = pc.replace_substring_regex(cells, f"[{GAPS}{CURRENCIES}]|^\\+", "")
        cells = pc.replace_substring(pc.replace_substring(cells, MINUS, "-"), "%", "e-2")
        cells = pc.replace_substring_regex(cells, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
        cells = pc.if_else(pc.match_substring_regex(cells, _PLAIN), cells, None)  # Not `-5-`, nor `1e3%`.
    return cells


@cache
def _pattern(mark: DecimalMark) -> str:
    point, grouping = (r"\.", ",") if mark == "." else (",", r"\.")
    lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if mark == "." else ""
    whole = rf"(\d+|[1-9]\d{{0,2}}(({grouping}\d{{3}})+|([{GAPS}]\d{{3}})+){lakhs})"
    digits = rf"({whole}({point}\d*)?|{point}\d+)(e[+-]?\d+)?"
    sign, money, space = f"[-+{MINUS}]?", f"[{CURRENCIES}]", f"[{SPACES}]?"
    amount = f"({money}{space}{sign}{digits}|{digits}({space}({money}|%))?)"
    return rf"(?i)^({sign}({amount}|inf|infinity)|{amount}-|({money}{space})?\({space}{amount}{space}\))$"
