"""Decides each column's type and spelling from its statistics, with a reason, or an error if it cannot be known."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpu_core.errors import Problem
from gpu_core.tables.columns.parsers import BOOLEANS, DATES, NUMBERS, CellParser
from gpu_core.tables.columns.statistics import FEW, ColumnStatistics
from gpu_core.tables.read_options import ReadOptions
from gpu_core.tables.spellings import Spellings

_MOSTLY_VALID = 0.8
_DESCRIPTIONS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "DMY": "the day first",
    "MDY": "the month first",
    "YMD": "the year first",
}


@dataclass
class InferredType:
    """The result for one column: its spelling, the reason to show the user, and any warnings and problems."""

    spelling: str
    reason: str = ""
    is_settled: bool = False  # Whether later files should go by the spelling.
    warnings: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class TypeInference:
    """Infers the columns of one table, each of which may be evidence for the others.

    A spelling is settled by an option, else by the column's cells, the file's other columns, or an earlier file.
    """

    def __init__(self, all_stats: Sequence[ColumnStatistics], options: ReadOptions, earlier: Spellings) -> None:
        self._options, self._earlier = options, earlier
        # By parser, the spellings that some column leaves no doubt about.
        self._shown: dict[CellParser | None, set[str]] = defaultdict(set)
        self._changed: set[CellParser | None] = set()  # This file was saved another way than the earlier one.
        for stats in all_stats:
            if len(stats.candidates) == 1 and not stats.stays_strings:
                [spelling] = stats.candidates
                self._shown[stats.parser].add(spelling)
                if earlier.of(stats.name) not in (None, spelling):
                    self._changed.add(stats.parser)

    def infer(self, stats: ColumnStatistics) -> InferredType:
        parser, first = stats.parser, next(iter(stats.candidates))
        if parser is None:
            only_words = "It holds only words that among numbers would mean missing."
            reason = only_words if stats.stays_strings else "It has no values."
            return InferredType(
                first, "Its cells are not numbers, dates or true and false." if stats.filled else reason
            )
        if stats.best.invalid_count and stats.wanted:
            return InferredType(first, problems=_invalid_cell_problems(stats, parser))
        if stats.are_codes and not stats.wanted:
            warning = f"{_as_categories(stats)}, to keep its leading zeros, codes or long ids as typed."
            reason = "As numbers, its cells would lose leading zeros, letters or last digits."
            return InferredType(first, reason, warnings=[f"{warning} `column_types` can make it numeric."])
        if stats.stays_strings:
            return _with_invalid_cells(stats, parser, InferredType(first, f"Not every cell fits among {parser.noun}."))
        inferred = self._spelling(stats, parser)
        inferred.reason = _reason(stats, parser) + inferred.reason
        if first_year := stats.century.chosen(inferred.spelling):
            inferred.reason += f" Two-digit years run from {first_year}; `first_year` can change that."
            if stats.century.is_ambiguous(inferred.spelling):
                years = f"{first_year} to {first_year + 99}"
                inferred.warnings.append(
                    f"Column {stats.name!r} has its years read as {years}. `first_year` settles it."
                )
        if stats.mixes_currencies:
            message = (
                f"Column {stats.name!r} mixes {' and '.join(sorted(stats.signs - {'%'}))}, so its amounts cannot be "
                "compared. Convert them to one currency, or make the column categorical with `column_types`."
            )
            inferred.problems.append(Problem(message, "column_types", stats.name))
        return inferred

    def _spelling(self, stats: ColumnStatistics, parser: CellParser) -> InferredType:
        """Choose among the spellings that fit the column equally well."""
        candidates, earlier = list(stats.candidates), self._earlier.of(stats.name)
        shown = next(iter(self._shown[parser])) if len(self._shown[parser]) == 1 else None

        def settled(spelling: str, why: str) -> InferredType:
            return InferredType(spelling, f" They have {_DESCRIPTIONS[spelling]}, as {why}.", is_settled=True)

        if len(parser.spellings) == 1:
            return InferredType("")
        if len(candidates) == 1:
            given = getattr(self._options, parser.option) == candidates[0]
            return settled(candidates[0], f"`{parser.option}` says" if given else "some cells show")
        if earlier in candidates and not (shown and parser in self._changed):
            inferred = (
                settled(earlier, "settled before") if stats.first_ambiguous else InferredType(earlier, is_settled=True)
            )
            if stats.first_ambiguous and (earlier, self._options.separator) in ((",", ","), (".", ";"), (",", None)):
                inferred.warnings.append(_assumption_warning(stats, parser, earlier, "as settled before"))
            return inferred
        if shown in candidates:
            return (
                settled(shown, "other columns show") if stats.first_ambiguous else InferredType(shown, is_settled=True)
            )
        if stats.first_ambiguous is None:
            return InferredType(candidates[0])
        row, cell = stats.first_ambiguous
        # A program that writes a decimal comma separates with something else, and few put a short year first.
        usual_point = parser is NUMBERS and "." in cell and self._options.separator in (",", None)
        if usual_point or (parser is DATES and len(candidates) == 2 and "YMD" in candidates):
            inferred = settled(candidates[0], "is usual")
            inferred.warnings.append(_assumption_warning(stats, parser, candidates[0], "as is usual"))
            return inferred
        return InferredType(candidates[0], problems=[_ambiguity_problem(stats.name, parser, candidates, row, cell)])


def _ambiguity_problem(name: str, parser: CellParser, candidates: Sequence[str], row: int, cell: str) -> Problem:
    choices = " or ".join(f"{spelling!r} for {_DESCRIPTIONS[spelling]}" for spelling in candidates)
    message = (
        f"Column {name!r} can be read in more than one way, as {cell!r} in row {row} shows. "
        f"Set `{parser.option}` to {choices}."
    )
    return Problem(message, parser.option, name, row, cell)


def _invalid_cell_problem(name: str, parser: CellParser, row: int, cell: str) -> Problem:
    message = (
        f"Column {name!r} is {parser.type}, but row {row} holds {cell[:50]!r}. "
        f"Write {parser.example}, or leave the cell empty."
    )
    return Problem(message, column=name, row=row, value=cell)


def _invalid_cell_problems(stats: ColumnStatistics, parser: CellParser) -> list[Problem]:
    return [_invalid_cell_problem(stats.name, parser, row, cell) for row, cell in stats.best.first_invalid]


def _with_invalid_cells(stats: ColumnStatistics, parser: CellParser, inferred: InferredType) -> InferredType:
    """Add the problems or the warning for a column in which only some cells parse.

    A few typing errors are refused. Many, or values with a form of their own such as `V57` or `3+`, make categories.
    """
    candidate, texts = stats.best, stats.best.invalid_texts
    share = 1 - candidate.invalid_count / stats.filled
    few_words = len(texts) <= FEW and not any(character.isdigit() for text in texts for character in text)
    counted = f"{candidate.invalid_count:,} of its {stats.filled:,} values"
    if share >= _MOSTLY_VALID and (candidate.invalid_count <= FEW or few_words) and parser is not BOOLEANS:
        for cell, row in texts.items():
            message = f"Column {stats.name!r} holds {parser.noun}, but row {row} holds {cell[:50]!r}."
            if row == max(texts.values()):
                message += (
                    f" Correct such cells ({counted}), name them in `missing_values`, "
                    "or make the column categorical with `column_types`."
                )
            if row == candidate.invalid_count == 1:
                message += " If that row names the columns, below a title, set `header` to its line."
            inferred.problems.append(Problem(message, "missing_values", stats.name, row, cell))
    elif candidate.invalid_count and share >= (_MOSTLY_VALID if parser is BOOLEANS else 0.5):
        examples = ", ".join(f"{cell[:50]!r} in row {row}" for row, cell in candidate.first_invalid)
        inferred.warnings.append(
            f"{_as_categories(stats)}, although much of it is {parser.noun}, because of {counted}: {examples}. "
            f"To make it {parser.type}, correct them or name them in `missing_values`."
        )
    return inferred


def _reason(stats: ColumnStatistics, parser: CellParser) -> str:
    reason = f"Its values are all {parser.noun}."
    if words := sorted(stats.missing_words - {""})[:FEW]:
        reason += f" Taken as missing: {', '.join(map(repr, words))}."
    if "%" in stats.signs:
        reason += " A percentage is divided by 100."
    return reason + (" Currency signs are left out." if stats.signs - {"%"} else "")


def _assumption_warning(stats: ColumnStatistics, parser: CellParser, spelling: str, why: str) -> str:
    cell = stats.first_ambiguous[1] if stats.first_ambiguous else ""
    return (
        f"Column {stats.name!r} is read with {_DESCRIPTIONS[spelling]}, {why}, although cells such as {cell!r} "
        f"could be read another way. `{parser.option}` settles it."
    )


def _as_categories(stats: ColumnStatistics) -> str:
    return f"Column {stats.name!r} is read as categorical"
