"""Warnings of classes that have too few rows to learn, or too few eval rows to judge."""

from collections.abc import Iterator

import numpy as np

from gpu_core.arrays import Longs
from gpu_core.dataset.task import describe_counts, encode_target
from gpu_core.objectives.labels import Labels
from gpu_core.tables.rows import Mask, Rows

_FEWEST_TO_LEARN, _FEWEST_TO_JUDGE = 30, 10  # rows of a class
# Of the commonest class's rows. That a table is small all over is no news to its owner.
_RARE_SHARE = 0.2


def rare_class_warnings(
    rows: Rows, eval_rows: Rows | None, target: str, labels: Labels | None, *, continues: bool
) -> Iterator[str]:
    """`rows` include any holdout. A model that training `continues` has learned its classes from other rows too."""
    if labels is None:
        return
    classes, counts = labels.classes, _class_counts(rows, target, labels)
    unlearned = _are_rare(counts, 0 if continues else _FEWEST_TO_LEARN)
    if rare := {classes[number]: int(counts[number]) for number in np.flatnonzero(unlearned)}:
        yield (
            f"Too few of the {counts.sum():,} rows have these classes of {target!r} to learn them or to judge the "
            f"model on them: {describe_counts(rare)}. Collect at least {_FEWEST_TO_LEARN} rows of each, or merge "
            "rare classes."
        )
    if eval_rows is not None:
        unjudged = _are_rare(_class_counts(eval_rows, target, labels), _FEWEST_TO_JUDGE)
        if names := [classes[number] for number in np.flatnonzero(unjudged & ~unlearned & (counts > 0))]:
            yield (
                f"Fewer than {_FEWEST_TO_JUDGE} eval rows have each of the classes {names!r:.300} of {target!r}, so "
                "the eval metrics say little about them. Use more eval rows, or the predictions of a cross-validation."
            )


def _class_counts(rows: Rows, target: str, labels: Labels) -> Longs:
    return np.bincount(encode_target(rows.column(target), labels).astype(np.intp), minlength=len(labels.classes))


def _are_rare(counts: Longs, fewest: int) -> Mask:
    rare: Mask = counts < min(fewest, _RARE_SHARE * counts.max())
    return rare
