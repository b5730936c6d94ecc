"""The shapes of the race, and the fits that each is given."""

from dataclasses import replace
from pathlib import Path

from benchmarks.catalogue import real_case
from benchmarks.synthetic import COLUMNS, dense_case
from benchmarks.trials import Case

SYNTHETIC = {"dense-1m": (1_000_000, COLUMNS), "dense-10m": (10_000_000, COLUMNS), "wide": (100_000, 2000)}
SHAPES = (*SYNTHETIC, "letter", "adult", "amazon", "flights", "ames", "california", "mq2008")
BINS = 255

_SYNTHETIC_TREES = {"dense-1m": (200, 20, 60), "dense-10m": (40, 10, 20), "wide": (40, 10, 20)}
_REAL_TREES = (None, 30, 300)


def tree_counts(shape: str) -> tuple[int | None, ...]:
    """The first is the main fit's, and None is each contender's default. The others are for the picture."""
    return _SYNTHETIC_TREES.get(shape, _REAL_TREES)


def synthetic_case(shape: str, scratch: Path, shrink: int) -> Case:
    rows, columns = SYNTHETIC[shape]
    return replace(dense_case(scratch, rows // shrink, _SYNTHETIC_TREES[shape][0], columns), bins=BINS)


def real_cases(shapes: list[str], folder: Path | None) -> dict[str, Case]:
    """Those of `shapes` that are public datasets."""
    names = [shape for shape in shapes if shape not in SYNTHETIC]
    if folder is None:
        if names:
            raise SystemExit(f"Name the folder that holds {', '.join(names)}, or choose other --shapes.")
        return {}
    return {name: real_case(folder, name, None) for name in names}
