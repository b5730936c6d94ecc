"""From surveyed columns to their spellings, with the reason for each and an error for what cannot be known."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpu_core.errors import Problem
from gpu_core.tables.columns.families import DATES, NUMBERS, TRUTHS, Family
from gpu_core.tables.columns.statistics import FEW, ColumnStatistics
from gpu_core.tables.options import ReadOptions
from gpu_core.tables.spellings import Spellings

_MOSTLY = 0.8
_DESCRIPTIONS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "DMY": "the day first",
    "MDY": "the month first",
    "YMD": "the year first",
}


@dataclass
class InferredType:
    spelling: str
    reason: str = ""
    is_settled: bool = False  # Whether later files should go by the spelling.
    warnings: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class TypeInference:
    """A spelling is settled by an option, else the column's cells, the file's other columns, or an earlier file."""

    def __init__(self, surveys: Sequence[ColumnStatistics], options: ReadOptions, earlier: Spellings) -> None:
        self._options, self._earlier = options, earlier
        self._shown: dict[Family | None, set[str]] = defaultdict(set)
        self._changed: set[Family | None] = set()  # This file was saved another way than the earlier one.
        for survey in surveys:
            if len(survey.rivals) == 1 and not survey.is_text:
                [spelling] = survey.rivals
                self._shown[survey.family].add(spelling)
                if earlier.of(survey.name) not in (None, spelling):
                    self._changed.add(survey.family)

    def verdict(self, survey: ColumnStatistics) -> InferredType:
        family, first = survey.family, next(iter(survey.rivals))
        if family is None:
            only_words = "It holds only words that among numbers would mean missing."
            reason = only_words if survey.is_text else "It has no values."
            return InferredType(
                first, "Its cells are not numbers, dates or true and false." if survey.filled else reason
            )
        if survey.best.strays and survey.wanted:
            return InferredType(first, problems=_misfits(survey, family))
        if survey.are_codes and not survey.wanted:
            warning = f"{_as_categories(survey)}, to keep its leading zeros, codes or long ids as typed."
            reason = "As numbers, its cells would lose leading zeros, letters or last digits."
            return InferredType(first, reason, warnings=[f"{warning} `column_types` can make it numeric."])
        if survey.is_text:
            return _with_strays(survey, family, InferredType(first, f"Not every cell fits among {family.noun}."))
        verdict = self._spelling(survey, family)
        verdict.reason = _reason(survey, family) + verdict.reason
        if first_year := survey.century.chosen(verdict.spelling):
            verdict.reason += f" Two-digit years run from {first_year}; `first_year` can change that."
            if survey.century.is_in_doubt(verdict.spelling):
                years = f"{first_year} to {first_year + 99}"
                verdict.warnings.append(
                    f"Column {survey.name!r} has its years read as {years}. `first_year` settles it."
                )
        if survey.mixes_currencies:
            message = (
                f"Column {survey.name!r} mixes {' and '.join(sorted(survey.signs - {'%'}))}, so its amounts cannot be "
                "compared. Convert them to one currency, or make the column categorical with `column_types`."
            )
            verdict.problems.append(Problem(message, "column_types", survey.name))
        return verdict

    def _spelling(self, survey: ColumnStatistics, family: Family) -> InferredType:
        rivals, earlier = list(survey.rivals), self._earlier.of(survey.name)
        shown = next(iter(self._shown[family])) if len(self._shown[family]) == 1 else None

        def settled(spelling: str, why: str) -> InferredType:
            return InferredType(spelling, f" They have {_DESCRIPTIONS[spelling]}, as {why}.", is_settled=True)

        if len(family.spellings) == 1:
            return InferredType("")
        if len(rivals) == 1:
            given = getattr(self._options, family.option) == rivals[0]
            return settled(rivals[0], f"`{family.option}` says" if given else "some cells show")
        if earlier in rivals and not (shown and family in self._changed):
            verdict = settled(earlier, "settled before") if survey.doubt else InferredType(earlier, is_settled=True)
            if survey.doubt and (earlier, self._options.separator) in ((",", ","), (".", ";"), (",", None)):
                verdict.warnings.append(_assumed(survey, family, earlier, "as settled before"))
            return verdict
        if shown in rivals:
            return settled(shown, "other columns show") if survey.doubt else InferredType(shown, is_settled=True)
        if survey.doubt is None:
            return InferredType(rivals[0])
        row, cell = survey.doubt
        # A program that writes a decimal comma separates with something else, and few put a short year first.
        usual_point = family is NUMBERS and "." in cell and self._options.separator in (",", None)
        if usual_point or (family is DATES and len(rivals) == 2 and "YMD" in rivals):
            verdict = settled(rivals[0], "is usual")
            verdict.warnings.append(_assumed(survey, family, rivals[0], "as is usual"))
            return verdict
        return InferredType(rivals[0], problems=[ambiguity(survey.name, family, rivals, row, cell)])


def ambiguity(name: str, family: Family, rivals: Sequence[str], row: int, cell: str) -> Problem:
    choices = " or ".join(f"{spelling!r} for {_DESCRIPTIONS[spelling]}" for spelling in rivals)
    message = (
        f"Column {name!r} can be read in more than one way, as {cell!r} in row {row} shows. "
        f"Set `{family.option}` to {choices}."
    )
    return Problem(message, family.option, name, row, cell)


def misfit(name: str, family: Family, row: int, cell: str) -> Problem:
    message = (
        f"Column {name!r} is {family.type}, but row {row} holds {cell[:50]!r}. "
        f"Write {family.example}, or leave the cell empty."
    )
    return Problem(message, column=name, row=row, value=cell)


def _misfits(survey: ColumnStatistics, family: Family) -> list[Problem]:
    return [misfit(survey.name, family, row, cell) for row, cell in survey.best.first_strays]


def _with_strays(survey: ColumnStatistics, family: Family, verdict: InferredType) -> InferredType:
    """A few slips are refused. Many, or values with a form of their own such as `V57` or `3+`, make categories."""
    rival, texts = survey.best, survey.best.stray_texts
    share = 1 - rival.strays / survey.filled
    few_words = len(texts) <= FEW and not any(character.isdigit() for text in texts for character in text)
    counted = f"{rival.strays:,} of its {survey.filled:,} values"
    if share >= _MOSTLY and (rival.strays <= FEW or few_words) and family is not TRUTHS:
        for cell, row in texts.items():
            message = f"Column {survey.name!r} holds {family.noun}, but row {row} holds {cell[:50]!r}."
            if row == max(texts.values()):
                message += (
                    f" Correct such cells ({counted}), name them in `missing_values`, "
                    "or make the column categorical with `column_types`."
                )
            if row == rival.strays == 1:
                message += " If that row names the columns, below a title, set `header` to its line."
            verdict.problems.append(Problem(message, "missing_values", survey.name, row, cell))
    elif rival.strays and share >= (_MOSTLY if family is TRUTHS else 0.5):
        strays = ", ".join(f"{cell[:50]!r} in row {row}" for row, cell in rival.first_strays)
        verdict.warnings.append(
            f"{_as_categories(survey)}, although much of it is {family.noun}, because of {counted}: {strays}. "
            f"To make it {family.type}, correct them or name them in `missing_values`."
        )
    return verdict


def _reason(survey: ColumnStatistics, family: Family) -> str:
    reason = f"Its values are all {family.noun}."
    if words := sorted(survey.missing_words - {""})[:FEW]:
        reason += f" Taken as missing: {', '.join(map(repr, words))}."
    if "%" in survey.signs:
        reason += " A percentage is divided by 100."
    return reason + (" Currency signs are left out." if survey.signs - {"%"} else "")


def _assumed(survey: ColumnStatistics, family: Family, spelling: str, why: str) -> str:
    cell = survey.doubt[1] if survey.doubt else ""
    return (
        f"Column {survey.name!r} is read with {_DESCRIPTIONS[spelling]}, {why}, although cells such as {cell!r} "
        f"could be read another way. `{family.option}` settles it."
    )


def _as_categories(survey: ColumnStatistics) -> str:
    return f"Column {survey.name!r} is read as categorical"
