"""Looser forms of names and categories, by which one that is unknown is matched to the only known one that fits."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.tables.accents import composed_cells
from gpu_core.tables.columns.dates import Century
from gpu_core.tables.columns.families import DATES, NUMBERS, Family
from gpu_core.tables.columns.statistics import as_kind
from gpu_core.tables.columns.words import read_truths

# As numbers, these would lose what tells them apart: `007`, `12E3` and long ids.
_CODE = r"^(0\d+|\d+[eE]\d+|-?\d{16,})$"


def spaced(texts: pa.Array) -> pa.Array:
    """With composed accents, and one plain space for each run of white space."""
    return pc.replace_substring_regex(composed_cells(texts.cast(pa.string())), r"[\s\pZ]+", " ")


def caseless(texts: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim_whitespace(spaced(texts)))


def as_values(texts: pa.Array, spelling: str | None) -> pa.Array:
    """One text for all the spellings of a number, a date or a boolean, and null for any other cell."""
    texts = texts.cast(pa.string())
    texts = pc.if_else(pc.match_substring_regex(texts, _CODE), None, texts)
    numbers, dates = _read(NUMBERS, texts, spelling, pa.float64()), _read(DATES, texts, spelling, pa.timestamp("us"))
    return pc.coalesce(*(values.cast(pa.string()) for values in (numbers, dates, read_truths(texts))))


def _read(family: Family, texts: pa.Array, spelling: str | None, kind: pa.DataType) -> pa.Array:
    """In the spelling that fits most cells. If several do, in the given one, or else with null where they differ."""
    readings = family.read(texts, family.spellings, Century())
    fewest = min(values.null_count for values in readings.values())
    best = {name: as_kind(values, kind) for name, values in readings.items() if values.null_count == fewest}
    if spelling in best:
        return best[spelling]
    return reduce(lambda first, second: pc.if_else(pc.equal(first, second), first, None), best.values())


def loose_names(names: Sequence[str]) -> list[str]:
    return list(caseless(pa.array(names, pa.string())).to_pylist())


def match_names(wanted: Collection[str], names: Sequence[str]) -> dict[str, str]:
    """For each wanted column that a table has, its name there: the same, or the only one but for case and spacing."""
    present = set(names)
    found = {name: name for name in wanted if name in present}
    if len(found) == len(wanted):
        return found
    absent, spare = [name for name in wanted if name not in found], [name for name in names if name not in found]
    sought, offered = _only_ones(absent), _only_ones(spare)
    return found | {name: offered[key] for key, name in sought.items() if key in offered}


def _only_ones(names: Sequence[str]) -> dict[str, str]:
    """By their loose form, the names that share it with no other."""
    keys = loose_names(names)
    counts = Counter(keys)
    return {key: name for key, name in zip(keys, names, strict=True) if counts[key] == 1}
