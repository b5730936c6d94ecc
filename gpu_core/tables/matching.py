"""Loose matching of column names and categories: ignoring spacing, case, or how a value is spelled.

An unknown name or category is matched to the only known one that has the same loose form.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.tables.columns.dates import Century
from gpu_core.tables.columns.parsers import DATES, NUMBERS, CellParser
from gpu_core.tables.columns.statistics import cast_to
from gpu_core.tables.columns.words import read_booleans
from gpu_core.tables.unicode import composed_cells

# As numbers, these would lose what tells them apart: `007`, `12E3` and long ids.
_CODE = r"^(0\d+|\d+[eE]\d+|-?\d{16,})$"


def match_names(wanted: Collection[str], names: Sequence[str]) -> dict[str, str]:
    """Map each wanted column to its name in a table: the same, or the only one equal but for case and spacing."""
    present = set(names)
    found = {name: name for name in wanted if name in present}
    if len(found) == len(wanted):
        return found
    absent, spare = [name for name in wanted if name not in found], [name for name in names if name not in found]
    sought, offered = _by_unique_loose_name(absent), _by_unique_loose_name(spare)
    return found | {name: offered[key] for key, name in sought.items() if key in offered}


def _by_unique_loose_name(names: Sequence[str]) -> dict[str, str]:
    """Map each loose form that only one of the names has to that name."""
    keys = _loose_names(names)
    counts = Counter(keys)
    return {key: name for key, name in zip(keys, names, strict=True) if counts[key] == 1}


def _loose_names(names: Sequence[str]) -> list[str]:
    return list(caseless(pa.array(names, pa.string())).to_pylist())


def spaced(texts: pa.Array) -> pa.Array:
    """The texts with composed accents, and one plain space for each run of white space."""
    return pc.replace_substring_regex(composed_cells(texts.cast(pa.string())), r"[\s\pZ]+", " ")


def caseless(texts: pa.Array) -> pa.Array:
    """The texts as `spaced` gives them, trimmed and in lower case."""
    return pc.utf8_lower(pc.utf8_trim_whitespace(spaced(texts)))


def as_values(texts: pa.Array, spelling: str | None) -> pa.Array:
    """The canonical text of each number, date or boolean, however it is spelled. Any other cell gives null."""
    texts = texts.cast(pa.string())
    texts = pc.if_else(pc.match_substring_regex(texts, _CODE), None, texts)
    numbers, dates = _read(NUMBERS, texts, spelling, pa.float64()), _read(DATES, texts, spelling, pa.timestamp("us"))
    return pc.coalesce(*(values.cast(pa.string()) for values in (numbers, dates, read_booleans(texts))))


def _read(parser: CellParser, texts: pa.Array, spelling: str | None, kind: pa.DataType) -> pa.Array:
    """Parse in the spelling that fits most cells. In a tie use `spelling`, or else give null where they differ."""
    readings = parser.read(texts, parser.spellings, Century())
    fewest = min(values.null_count for values in readings.values())
    best = {name: cast_to(values, kind) for name, values in readings.items() if values.null_count == fewest}
    if spelling in best:
        return best[spelling]
    return reduce(lambda first, second: pc.if_else(pc.equal(first, second), first, None), best.values())
