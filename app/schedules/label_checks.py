"""Telling spoiled labels from a world that has changed.

A change of level, scale or base rate keeps the order of the rows, so the champion still ranks them well. Shuffling,
flipping or misjoining the labels destroys that order. So does a new relationship, but a model fitted to the new rows
finds that one, where in spoiled labels it finds nothing, or only what the champion knows under other names.
"""

import math
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from app.core.processes import start_module
from gpu_core import Model, train
from gpu_core.errors import DataWarning

Floats = NDArray[np.float64]

_SEED = 0
_DRAWS = 8
_LEAST_AGREEMENT = 0.7  # as a share of the expected agreement
_FLIPPED_AGREEMENT = 0.4  # the same share, which flipped labels reach once they are turned back
_CLEARLY = 2.4  # standard errors: passed by chance in fewer than 1 batch of 100
_LEARNABLE = 4.0  # more than that, since folds that learn from one another agree by chance more often
_DRIFT = 0.15  # the standard deviation of agreement between sound batches, beyond sampling error
_LEAST_DIFFERING = 12  # Rows expected to differ from the commonest label, for none to be no accident.
_BLOCKS, _BLOCK_ROWS = 8, 10  # at most, and at least
_SAME_RELATIONSHIP = 0.8  # the share of a fresh model's agreement that the champion reaches if nothing is new

_FRESH_MODEL_FOLDS = 3
_FRESH_MODEL_PARAMS = {"iterations": 150, "learning_rate": 0.08, "depth": 4, "thread_count": 1, "task_type": "CPU"}


@dataclass(frozen=True)
class ScoredLabels:
    """Labels beside a model's scores for rows that it did not learn. Both are [rows, outputs]."""

    scores: Floats
    labels: Floats  # A class is a column of 0 and 1.


def why_suspect(batch: ScoredLabels, reference: ScoredLabels, cross_validated: Callable[[], Floats]) -> str | None:
    """What is wrong with a batch's labels, or None if they look right or there is too little signal to tell.

    `reference` holds rows whose labels are taken to be right, scored by the same model. `cross_validated` returns a
    fresh model's scores for the batch, each made without that row; it is called only if the labels look wrong.
    """
    likely = _likely_labels(batch, reference)
    if not np.ptp(batch.labels, axis=0).any():
        differing = np.mean([_rows_unlike(labels, batch.labels[0]) for labels in likely])
        return "they all have the same label" if differing >= _LEAST_DIFFERING else None

    observed, error = agreement(batch.scores, batch.labels)
    expected = float(np.mean([agreement(batch.scores, labels)[0] for labels in likely]))
    doubt = math.hypot(error, agreement(reference.scores, reference.labels)[1])
    if observed > _CLEARLY * error:
        # Some of the order is left, as it also is when the world drifts.
        doubt = math.hypot(doubt, _DRIFT * expected)
    if expected <= 0 or observed >= _LEAST_AGREEMENT * expected or expected - observed <= _CLEARLY * doubt:
        return None
    if observed > _CLEARLY * error and _agreement_in_blocks(batch) >= _LEAST_AGREEMENT * expected:
        return None  # The level or the scale changed within the batch.

    # The order is lost. That is a new relationship if a fresh model finds one that the champion's scores do not hold.
    found = f"rank correlation {observed:.2f}, where {expected:.2f} is usual for such rows"
    unswapped = _unswapped_agreement(batch)
    flipped = unswapped - observed > 2 * _CLEARLY * error
    if not (flipped and unswapped >= _FLIPPED_AGREEMENT * expected):
        fresh, fresh_error = agreement(cross_validated(), batch.labels)
        if fresh > _LEARNABLE * fresh_error and unswapped < _SAME_RELATIONSHIP * fresh:
            return None
    if flipped:
        return f"their labels run against the champion's scores ({found}), as flipped or swapped labels do"
    return (
        f"their labels do not follow the champion's scores ({found}), and a model fitted to them finds nothing new, "
        "as happens when labels are shuffled or joined to the wrong rows"
    )


def agreement(scores: Floats, labels: Floats) -> tuple[float, float]:
    """How well scores order labels, from -1 to 1, and its standard error if the two were unrelated.

    It is Somers' D for classes, which does not depend on the base rate, and Spearman's correlation for numbers.
    """
    score_ranks, label_ranks = ranks(scores), ranks(labels)
    spread = np.sum(label_ranks**2)
    if spread == 0:
        return 0.0, math.inf
    variance = np.sum((score_ranks.T @ score_ranks) * (label_ranks.T @ label_ranks)) / (len(labels) - 1)
    return float(np.sum(score_ranks * label_ranks) / spread), math.sqrt(variance) / float(spread)


def ranks(values: Floats) -> Floats:
    """Each value's place in its column, from -0.5 to 0.5. Equal values share the middle of their places."""
    ordered = np.sort(values, axis=0)
    places = [
        np.searchsorted(order, column, "left") + np.searchsorted(order, column, "right")
        for order, column in zip(ordered.T, values.T, strict=True)
    ]
    return np.column_stack(places).astype(np.float64) / (2 * len(values)) - 0.5


def _agreement_in_blocks(batch: ScoredLabels) -> float:
    """The mean agreement within blocks of consecutive rows."""
    count = min(_BLOCKS, max(len(batch.labels) // _BLOCK_ROWS, 1))
    blocks = zip(np.array_split(batch.scores, count), np.array_split(batch.labels, count), strict=True)
    return float(np.mean([agreement(scores, labels)[0] for scores, labels in blocks]))


def _unswapped_agreement(batch: ScoredLabels) -> float:
    """The agreement if each label were read from whichever score follows it best, up or down."""
    score_ranks, label_ranks = ranks(batch.scores), ranks(batch.labels)
    return float(np.abs(score_ranks.T @ label_ranks).max(axis=0).sum() / np.sum(label_ranks**2))


def _likely_labels(batch: ScoredLabels, reference: ScoredLabels) -> list[Floats]:
    """Draws of the labels that the batch would have if nothing had changed: those of reference rows scored alike.

    A batch of rows that are much alike is harder to order than the whole table, and these draws are too.
    """
    random = np.random.default_rng(_SEED)
    count = len(reference.labels)
    reach = max(5, count // 100)
    draws = np.empty((_DRAWS, *batch.labels.shape))
    for output in range(batch.labels.shape[1]):
        order = np.argsort(reference.scores[:, output], kind="stable")
        known, scores = reference.scores[order, output], batch.scores[:, output]
        low = np.maximum(np.searchsorted(known, scores, "left") - reach, 0)
        high = np.minimum(np.searchsorted(known, scores, "right") + reach, count)
        draws[:, :, output] = reference.labels[order[random.integers(low, high, (_DRAWS, len(scores)))], output]
    return list(draws)


def _rows_unlike(labels: Floats, label: Floats) -> int:
    """How many rows differ from `label`, in the output where most do."""
    return int((labels != label).sum(axis=0).max())


def cross_validated(model: Model, features: pa.Table, labels: Floats) -> Floats:
    """Out-of-fold scores for the labels, [rows, outputs], from a small model fitted to these rows alone.

    The columns are read as `model` reads them. The fitting runs in a process of its own, so that it takes no time from
    this one's predictions.
    """
    with start_module(__name__, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        kinds = {column.name: column.kind for column in model.columns}
        reply, _ = process.communicate(pickle.dumps((features, kinds, labels)))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    scores: Floats = pickle.loads(reply)
    return scores


def fit_folds(features: pa.Table, kinds: dict[str, str], labels: Floats) -> Floats:
    """Score each fold by a model of the others. It learns the labels' ranks, which serves for every loss."""
    names = {name: f"feature {position}" for position, name in enumerate(features.column_names)}
    targets = {f"label {output}": column for output, column in enumerate(ranks(labels).T)}
    table = pa.table({names[name]: features.column(name) for name in names} | targets)
    options = {"categorical": "cat_features", "text": "text_features"}
    params = _FRESH_MODEL_PARAMS | {
        option: [names[n] for n in names if kinds.get(n) == kind] for kind, option in options.items()
    }
    target = list(targets) if len(targets) > 1 else next(iter(targets))
    params["loss_function"] = "MultiRMSE" if len(targets) > 1 else "RMSE"
    folds = np.random.default_rng(0).permutation(len(labels)) % _FRESH_MODEL_FOLDS
    scores = np.zeros(labels.shape)
    for fold in range(_FRESH_MODEL_FOLDS):
        held = folds == fold
        if np.ptp(labels[~held], axis=0).any():
            raw = train(table.filter(~held), target, params).model.predict_raw(table.filter(held))
            scores[held] = ranks(raw.reshape(len(raw), -1))
    return scores


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    pickle.dump(fit_folds(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
