"""A race's results as tables."""

from collections.abc import Iterator, Sequence

from benchmarks.contenders import CONTENDERS
from benchmarks.race.results import Fit, ResultsFile
from benchmarks.race.shapes import BINS, SHAPES, SYNTHETIC
from benchmarks.report import case_table, markdown, summary_table


def tables(results: ResultsFile) -> Iterator[str]:
    shapes = {}
    for shape in SHAPES:
        if main := [fit for curve in results.curves(shape).values() for fit in curve if fit.main]:
            shapes[shape] = {fit.contender: fit.measurement for fit in main}
            yield case_table(main[0].title, main[0].loss, shapes[shape])
    if summary := summary_table(shapes):
        yield summary
    contenders = [name for name in CONTENDERS if any(fit.contender == name for fit in results.fits)]
    rows = [
        [shape, *(_tree_milliseconds(curves.get(name, ())) for name in contenders)]
        for shape in SYNTHETIC
        if (curves := results.curves(shape))
    ]
    if rows:
        yield markdown([[f"A tree of depth 6 on {BINS} bins, ms", *(CONTENDERS[n].title for n in contenders)], *rows])


def _tree_milliseconds(curve: Sequence[Fit]) -> str:
    """From the shortest fit to the longest, so that quantizing and setting up cancel out."""
    if len(curve) < 2:
        return "n/a"
    first, last = curve[0], curve[-1]
    return f"{1000 * (last.measurement.seconds - first.measurement.seconds) / (last.trees - first.trees):.1f}"
