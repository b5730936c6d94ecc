"""Typing a table's columns, in bounded memory.

The rows are passed on as the first of them suggest. If later ones change a type or a spelling, all are read again.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import pyarrow as pa

from gpu_core.errors import InvalidInput, Problem
from gpu_core.spelling import suggest
from gpu_core.tables.accents import composed
from gpu_core.tables.columns.families import DATES, NUMBERS, Family
from gpu_core.tables.columns.kinds import type_of
from gpu_core.tables.columns.readers import ColumnReader, inheriting, lists_given_a_type
from gpu_core.tables.columns.type_inference import InferredType, TypeInference
from gpu_core.tables.columns.words import YesNoWatch
from gpu_core.tables.options import ReadOptions, SettableType
from gpu_core.tables.sizes import map_columns, row_groups
from gpu_core.tables.spellings import Spellings
from gpu_core.tables.table import OpenTable

_INHERITED = "The type is the last version's; `column_types` can change it."
_YES_NO = "Its values are all yes and no. A job reads a feature as booleans, and keeps a target's labels as typed."


@dataclass(frozen=True)
class Settled:
    """What an earlier version decided."""

    types: Mapping[str, SettableType] = field(default_factory=dict)
    spellings: Spellings = field(default_factory=Spellings)


@dataclass(frozen=True)
class Inferred:
    rows: int
    reasons: Mapping[str, str]
    spellings: Spellings
    warnings: list[str]
    options: ReadOptions
    texts: list[str]  # The columns of type `text`.


def settled_for_eval_set(schema: pa.Schema, learn: Inferred) -> Settled:
    """The learn table's spellings and its columns of strings, which a few eval rows might else make numbers of."""
    strings = (name for name, kind in zip(schema.names, schema.types, strict=True) if kind == pa.string())
    return Settled({name: "text" if name in learn.texts else "categorical" for name in strings}, learn.spellings)


class Sink(Protocol):
    """Where the typed rows go."""

    def add(self, rows: pa.Table) -> None: ...

    def clear(self) -> None: ...


def type_table(table: OpenTable, sink: Sink, chosen: Mapping[str, SettableType], last: Settled) -> Inferred:
    """A column's type is the one chosen, else the one declared, else the last version's, else what its values say."""
    options, names = inheriting(table.used, last.spellings.missing_values), table.names
    chosen = {composed(name): kind for name, kind in chosen.items()}
    wanted = {**last.types, **table.declared_types, **chosen}
    origins = _origins(table, chosen, last)
    readers = [
        ColumnReader(
            table, name, wanted.get(name), options, last.spellings, _yes_no_watch(name, origins.get(name), last)
        )
        for name in names
    ]
    _refuse(lists_given_a_type(readers))
    rows, schemas = 0, list[pa.Schema]()
    for group in row_groups(table.batches()):
        rows += group.num_rows
        typed = pa.table(list(map_columns(len(group), ColumnReader.first_reading, readers, group.columns)), names)
        schemas += [typed.schema] * (typed.schema not in schemas)
        if len(schemas) == 1:
            sink.add(typed)
    verdicts = _judge(readers, options, last.spellings)
    _refuse(_unknown_columns(names, chosen) + _problems(verdicts, origins))
    settled = [verdict.spelling for verdict in verdicts.values()]
    if len(schemas) > 1 or not all(map(ColumnReader.first_readings_hold, readers, settled)):
        sink.clear()
        for group in row_groups(table.batches()):
            columns = map_columns(len(group), ColumnReader.final_reading, readers, group.columns, settled)
            sink.add(pa.table(list(columns), names))
    spellings = _spellings(readers, verdicts, options, last.spellings)
    texts = [reader.name for reader in readers if reader.wanted == "text" or reader.why_sentences]
    reasons = {name: _reason(origins.get(name), verdict) for name, verdict in verdicts.items()}
    reasons |= dict.fromkeys(spellings.yes_no_columns, _YES_NO)
    reasons |= {reader.name: reader.why_sentences for reader in readers if reader.why_sentences}
    warnings = [*table.warnings, *(warning for verdict in verdicts.values() for warning in verdict.warnings)]
    warnings += _words_kept_as_categories(readers, settled, texts)
    return Inferred(rows, reasons, spellings, warnings, options, texts)


def _origins(table: OpenTable, chosen: Mapping[str, SettableType], last: Settled) -> dict[str, str]:
    return (
        dict.fromkeys(last.types, _INHERITED)
        | dict.fromkeys(table.declared_types, "The file's format or its column description gives the type.")
        | dict.fromkeys(chosen, "`column_types` gives the type.")
    )


def _yes_no_watch(name: str, origin: str | None, last: Settled) -> YesNoWatch | None:
    """A column that was given a type has just that type."""
    is_settled = name in last.spellings.yes_no_columns
    return YesNoWatch(is_settled=is_settled) if origin is None or (origin == _INHERITED and is_settled) else None


def _judge(readers: Sequence[ColumnReader], options: ReadOptions, earlier: Spellings) -> dict[str, InferredType]:
    judge = TypeInference(
        [reader.survey for reader in readers if reader.survey and reader.is_spelled], options, earlier
    )
    return {reader.name: judge.verdict(reader.survey) if reader.survey else InferredType("") for reader in readers}


def _reason(origin: str | None, verdict: InferredType) -> str:
    return " ".join(filter(None, (origin, verdict.reason))) or "The file stores it with this type."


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


def _problems(verdicts: Mapping[str, InferredType], origins: Mapping[str, str]) -> list[Problem]:
    problems: list[Problem] = []
    for name, verdict in verdicts.items():
        problems += verdict.problems
        if verdict.problems and origins.get(name) == _INHERITED and problems[-1].field is None:
            problems[-1] = replace(problems[-1], message=f"{problems[-1].message} {_INHERITED}")
    return problems


def _spellings(
    readers: Sequence[ColumnReader], verdicts: Mapping[str, InferredType], options: ReadOptions, earlier: Spellings
) -> Spellings:
    """A column keeps its earlier spelling until a file shows another."""

    def of(family: Family, before: Mapping[str, str]) -> dict[str, str]:
        return {name: spelling for name, spelling in before.items() if name in verdicts} | {
            reader.name: verdicts[reader.name].spelling
            for reader in readers
            if reader.survey
            and reader.is_spelled
            and reader.survey.family is family
            and verdicts[reader.name].is_settled
        }

    marks, orders = of(NUMBERS, earlier.decimal_marks), of(DATES, earlier.date_orders)
    return Spellings.model_validate(
        {
            "decimal_marks": marks,
            "date_orders": orders,
            "first_years": {
                reader.name: first_year
                for reader in readers
                if reader.survey and (first_year := reader.survey.century.chosen(verdicts[reader.name].spelling))
            },
            "missing_values": options.missing_values,
            "markers_match_by_value": bool(options.missing_values),
            "yes_no_columns": [reader.name for reader in readers if reader.is_yes_no],
        }
    )


def _words_kept_as_categories(
    readers: Sequence[ColumnReader], spellings: Sequence[str], texts: Sequence[str]
) -> Iterator[str]:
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
