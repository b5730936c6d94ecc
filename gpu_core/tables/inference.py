"""Infers the type of every column of a table, in bounded memory.

The first pass hands the rows on as the cells so far suggest. If later cells change a type or a spelling, a second pass
reads them all again.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import pyarrow as pa

from gpu_core.errors import InvalidInput, Problem
from gpu_core.suggestions import suggest
from gpu_core.tables.columns.arrow_types import type_of
from gpu_core.tables.columns.parsers import DATES, NUMBERS, CellParser
from gpu_core.tables.columns.readers import ColumnReader, inherit_missing_values, list_column_problems
from gpu_core.tables.columns.type_inference import InferredType, TypeInference
from gpu_core.tables.columns.words import YesNoDetector
from gpu_core.tables.read_options import ReadOptions, SettableType
from gpu_core.tables.sizes import map_columns, row_groups
from gpu_core.tables.spellings import Spellings
from gpu_core.tables.table import OpenTable
from gpu_core.tables.unicode import composed

_INHERITED = "The type is the last version's; `column_types` can change it."
_YES_NO = "Its values are all yes and no. A job reads a feature as booleans, and keeps a target's labels as typed."


@dataclass(frozen=True)
class SettledTypes:
    """The types and spellings of an earlier table: a dataset's last version, or the learn set of an eval set."""

    types: Mapping[str, SettableType] = field(default_factory=dict)
    spellings: Spellings = field(default_factory=Spellings)


@dataclass(frozen=True)
class InferredTable:
    """What type inference found out about a table."""

    rows: int
    reasons: Mapping[str, str]  # Why each column has its type.
    spellings: Spellings
    warnings: list[str]
    options: ReadOptions
    texts: list[str]  # The columns of type `text`.


class Sink(Protocol):
    """Where the typed rows go."""

    def add(self, rows: pa.Table) -> None: ...

    def clear(self) -> None: ...


def type_table(table: OpenTable, sink: Sink, chosen: Mapping[str, SettableType], last: SettledTypes) -> InferredTable:
    """Infer each column's type, and write the typed rows to `sink`.

    A column's type is the one `chosen`, else the one that the file declares, else the `last` version's, else the one
    that its cells show.
    """
    options, names = inherit_missing_values(table.used, last.spellings.missing_values), table.names
    chosen = {composed(name): kind for name, kind in chosen.items()}
    wanted = {**last.types, **table.declared_types, **chosen}
    origins = _type_origins(table, chosen, last)
    readers = [
        ColumnReader(
            table, name, wanted.get(name), options, last.spellings, _yes_no_detector(name, origins.get(name), last)
        )
        for name in names
    ]
    _refuse(list_column_problems(readers))
    rows, schemas = 0, list[pa.Schema]()
    for group in row_groups(table.batches()):
        rows += group.num_rows
        typed = pa.table(list(map_columns(len(group), ColumnReader.read_provisional, readers, group.columns)), names)
        schemas += [typed.schema] * (typed.schema not in schemas)
        if len(schemas) == 1:
            sink.add(typed)
    inferred_types = _infer_types(readers, options, last.spellings)
    _refuse(_unknown_columns(names, chosen) + _problems(inferred_types, origins))
    settled = [inferred.spelling for inferred in inferred_types.values()]
    if len(schemas) > 1 or not all(map(ColumnReader.provisional_is_final, readers, settled)):
        sink.clear()
        for group in row_groups(table.batches()):
            columns = map_columns(len(group), ColumnReader.read_final, readers, group.columns, settled)
            sink.add(pa.table(list(columns), names))
    spellings = _spellings(readers, inferred_types, options, last.spellings)
    texts = [reader.name for reader in readers if reader.wanted == "text" or reader.text_reason]
    reasons = {name: _reason(origins.get(name), inferred) for name, inferred in inferred_types.items()}
    reasons |= dict.fromkeys(spellings.yes_no_columns, _YES_NO)
    reasons |= {reader.name: reader.text_reason for reader in readers if reader.text_reason}
    warnings = [*table.warnings, *(warning for inferred in inferred_types.values() for warning in inferred.warnings)]
    warnings += _words_kept_as_categories(readers, settled, texts)
    return InferredTable(rows, reasons, spellings, warnings, options, texts)


def settled_for_eval_set(schema: pa.Schema, learn: InferredTable) -> SettledTypes:
    """What an eval set takes from its learn set: the spellings, and which columns are strings.

    Without that, a few eval rows might turn such a column into numbers.
    """
    strings = (name for name, kind in zip(schema.names, schema.types, strict=True) if kind == pa.string())
    return SettledTypes({name: "text" if name in learn.texts else "categorical" for name in strings}, learn.spellings)


def _type_origins(table: OpenTable, chosen: Mapping[str, SettableType], last: SettledTypes) -> dict[str, str]:
    """For each column whose type is given, a sentence that says by what."""
    return (
        dict.fromkeys(last.types, _INHERITED)
        | dict.fromkeys(table.declared_types, "The file's format or its column description gives the type.")
        | dict.fromkeys(chosen, "This type was chosen, not inferred.")
    )


def _yes_no_detector(name: str, origin: str | None, last: SettledTypes) -> YesNoDetector | None:
    """None for a column whose type is given, unless it is inherited from a column of yes and no."""
    is_settled = name in last.spellings.yes_no_columns
    return YesNoDetector(is_settled=is_settled) if origin is None or (origin == _INHERITED and is_settled) else None


def _infer_types(readers: Sequence[ColumnReader], options: ReadOptions, earlier: Spellings) -> dict[str, InferredType]:
    inference = TypeInference(
        [reader.stats for reader in readers if reader.stats and reader.uses_locale], options, earlier
    )
    return {reader.name: inference.infer(reader.stats) if reader.stats else InferredType("") for reader in readers}


def _reason(origin: str | None, inferred: InferredType) -> str:
    return " ".join(filter(None, (origin, inferred.reason))) or "The file stores it with this type."


def _refuse(problems: Sequence[Problem]) -> None:
    if problems:
        raise InvalidInput(*problems)


def _unknown_columns(names: Sequence[str], chosen: Iterable[str]) -> list[Problem]:
    known = set(names)
    return [
        Problem(f"The file has no column {name!r}.{suggest(name, names)}", "column_types", name)
        for name in chosen
        if name not in known
    ]


def _problems(inferred_types: Mapping[str, InferredType], origins: Mapping[str, str]) -> list[Problem]:
    problems: list[Problem] = []
    for name, inferred in inferred_types.items():
        problems += inferred.problems
        if inferred.problems and origins.get(name) == _INHERITED and problems[-1].field is None:
            problems[-1] = replace(problems[-1], message=f"{problems[-1].message} {_INHERITED}")
    return problems


def _spellings(
    readers: Sequence[ColumnReader],
    inferred_types: Mapping[str, InferredType],
    options: ReadOptions,
    earlier: Spellings,
) -> Spellings:
    """The spellings to store. A column keeps its earlier one until a file shows another."""

    def of(parser: CellParser, before: Mapping[str, str]) -> dict[str, str]:
        return {name: spelling for name, spelling in before.items() if name in inferred_types} | {
            reader.name: inferred_types[reader.name].spelling
            for reader in readers
            if reader.stats
            and reader.uses_locale
            and reader.stats.parser is parser
            and inferred_types[reader.name].is_settled
        }

    marks, orders = of(NUMBERS, earlier.decimal_marks), of(DATES, earlier.date_orders)
    return Spellings.model_validate(
        {
            "decimal_marks": marks,
            "date_orders": orders,
            "first_years": {
                reader.name: first_year
                for reader in readers
                if reader.stats and (first_year := reader.stats.century.chosen(inferred_types[reader.name].spelling))
            },
            "missing_values": options.missing_values,
            "markers_match_by_value": bool(options.missing_values),
            "yes_no_columns": [reader.name for reader in readers if reader.is_yes_no],
        }
    )


def _words_kept_as_categories(
    readers: Sequence[ColumnReader], spellings: Sequence[str], texts: Sequence[str]
) -> Iterator[str]:
    """Warn of each word, such as `NA`, that is a category in one column and means missing in another."""
    types = [(reader, type_of(reader.kind(spelling))) for reader, spelling in zip(readers, spellings, strict=True)]
    missing = {word.lower() for reader, kind in types if kind != "categorical" for word in reader.missing_words}
    for reader, kind in types:
        if (
            kind == "categorical"
            and not (reader.is_yes_no or reader.name in texts)
            and (words := sorted(word for word in reader.missing_words if word.lower() in missing))
        ):
            yield (
                f"Column {reader.name!r} keeps {', '.join(map(repr, words))} as a category, although among this file's "
                "numbers or dates it means missing. If it does here too, name it in `missing_values`."
            )
