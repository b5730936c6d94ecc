"""Test error against time: a panel for each shape, a line for each contender, a point for each fit."""

from math import ceil
from pathlib import Path

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.contenders import CONTENDERS
from benchmarks.race.results import Fit, ResultsFile
from benchmarks.race.shapes import SHAPES
from benchmarks.scoring import ERROR_NAMES

_MOST_ACROSS = 3
# Okabe and Ito's colours, which the colour-blind can tell apart.
_STYLES = {
    "service": ("#56b4e9", "P"),
    "default_job": ("#999999", "X"),
    "engine": ("#0072b2", "o"),
    "best": ("#000000", "*"),
    "catboost": ("#e69f00", "s"),
    "lightgbm": ("#009e73", "^"),
    "xgboost": ("#cc79a7", "D"),
    "chimeraboost": ("#d55e00", "v"),
}


def draw(results: ResultsFile, file: Path) -> None:
    panels = [curves for shape in SHAPES if (curves := results.curves(shape))]
    across = min(len(panels), _MOST_ACROSS)
    down = ceil(len(panels) / across)
    figure = Figure(figsize=(max(4 * across, 7), 2.8 * down + 0.8), layout="constrained")
    legend: dict[str, Artist] = {}
    for place, curves in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, place)
        _draw_panel(axes, curves)
        lines, titles = axes.get_legend_handles_labels()
        legend.update(zip(titles, lines, strict=True))
    figure.legend(list(legend.values()), list(legend), loc="outside upper center", ncols=len(legend), frameon=False)
    figure.supxlabel("Seconds to fit. Each point is a whole fit, labelled with its trees.", fontsize=10)
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=110)


def _draw_panel(axes: Axes, curves: dict[str, list[Fit]]) -> None:
    for contender, fits in curves.items():
        colour, marker = _STYLES[contender]
        seconds, errors = [fit.measurement.seconds for fit in fits], [fit.measurement.error for fit in fits]
        axes.plot(seconds, errors, color=colour, marker=marker, markersize=5, label=CONTENDERS[contender].title)
        for fit, point in zip(fits, zip(seconds, errors, strict=True), strict=True):
            axes.annotate(str(fit.trees), point, (4, 4), textcoords="offset points", color=colour, fontsize=7)
    first = next(iter(curves.values()))[0]
    axes.set(title=first.title.partition(", ")[0], ylabel=f"Test {ERROR_NAMES[first.loss]}", xscale="log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.margins(0.1)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
