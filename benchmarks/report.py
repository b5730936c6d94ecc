"""Results as Markdown tables, which read well in a terminal and paste into the docs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median

from benchmarks.contenders import CONTENDERS
from benchmarks.scoring import ERROR_NAMES
from benchmarks.trials import Loss, Measurement

Results = Mapping[str, Measurement]  # of one case, by contender

_REFERENCE = "catboost"
_RATIO_HEADINGS = ["Speed / CatBoost", "Memory / CatBoost", "Error / CatBoost"]
_SUMMARY_HEADINGS = ["Error", "Median", "Worst", "Wins", "Speed", "Median", "Worst", "Memory"]


@dataclass(frozen=True)
class Ratios:
    speed: float
    memory: float | None
    error: float

    @classmethod
    def between(cls, ours: Measurement, reference: Measurement) -> "Ratios":
        memory = ours.peak_bytes / reference.peak_bytes if ours.peak_bytes and reference.peak_bytes else None
        return cls(reference.seconds / ours.seconds, memory, ours.error / reference.error)

    @classmethod
    def mean(cls, ratios: Sequence["Ratios"]) -> "Ratios":
        memory = [each.memory for each in ratios if each.memory is not None]
        return cls(
            geometric_mean(each.speed for each in ratios),
            geometric_mean(memory) if memory else None,
            geometric_mean(each.error for each in ratios),
        )

    def cells(self) -> list[str]:
        return [f"{self.speed:.2f}", "n/a" if self.memory is None else f"{self.memory:.2f}", f"{self.error:.4f}"]


def case_table(title: str, loss: Loss, results: Results) -> str:
    """The ratio columns are there only if CatBoost ran."""
    reference = results.get(_REFERENCE)
    rows = [[title, "Time, s", "Peak RSS, MiB", f"Test {ERROR_NAMES[loss]}", *(_RATIO_HEADINGS if reference else [])]]
    for contender, result in results.items():
        peak = "n/a" if result.peak_bytes is None else f"{result.peak_bytes / 2**20:.0f}"
        ratios = Ratios.between(result, reference).cells() if reference else []
        rows.append([CONTENDERS[contender].title, f"{result.seconds:.2f}", peak, f"{result.error:#.6g}", *ratios])
    return markdown(rows)


def summary_table(cases: Mapping[str, Results], kind: str = "datasets") -> str | None:
    """Ratios to CatBoost over the cases, for contenders that ran them all. None without CatBoost or with one case."""
    everywhere = [contender for contender in CONTENDERS if all(contender in results for results in cases.values())]
    if len(cases) < 2 or _REFERENCE not in everywhere:
        return None
    rows = [[f"Over CatBoost, on {len(cases)} {kind}", *_SUMMARY_HEADINGS]]
    for contender in (each for each in everywhere if each != _REFERENCE):
        ratios = [Ratios.between(results[contender], results[_REFERENCE]) for results in cases.values()]
        speeds, errors = [each.speed for each in ratios], [each.error for each in ratios]
        speed, memory, error = Ratios.mean(ratios).cells()
        worst_error = "{:.4f} ({})".format(*max(zip(errors, cases, strict=True)))
        worst_speed = "{:.2f} ({})".format(*min(zip(speeds, cases, strict=True)))
        on_error = [error, f"{median(errors):.4f}", worst_error, str(sum(each < 1 for each in errors))]
        rows.append([CONTENDERS[contender].title, *on_error, speed, f"{median(speeds):.2f}", worst_speed, memory])
    return markdown(rows)


def markdown(rows: list[list[str]]) -> str:
    """The first row is the heading. Names go to the left and figures to the right."""
    first, *others = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in others)]
    padded = [[row[0].ljust(first), *map(str.rjust, row[1:], others)] for row in [rows[0], rule, *rows[1:]]]
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)
