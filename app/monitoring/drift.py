"""Judging whether counted rows differ from a model's training rows, by more than chance and by enough to matter.

A column is judged on three things: its share of missing values, its share of novel ones, and how the rest are spread.
Chance is ruled out by a G-test of the two samples, and size is the Hellinger distance. The score is judged on its mean
alone, since a model spreads the rows that it has learned more widely than new ones.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from app.monitoring.schemas import Change, ColumnDrift, DriftBin, ScoreDrift
from app.monitoring.tables import Vector
from gpu_core import Model
from gpu_core.api.scoring import FIRST_KNOWN, MISSING, NOVEL, PROBABILITY_LINKS, Bins, Counts
from gpu_core.formatting import significant

FEWEST_ROWS = 50
_FALSE_ALARMS = 1e-4  # for a window, over all its tests
_LEAST_DISTANCE = 0.15  # as when a mean moves by 0.43 standard deviations, or 4.5% of the values go missing
_LEAST_BREAKAGE = 0.3  # as when 17% do
_MOST_SHARE_TOLERANCE = 0.6  # A column that goes blank is found, however its missing values came in bursts.
_LEAST_SHIFT = 0.25  # of the mean score, in its standard deviations
_GROUPS = 10
_UNUSUAL: tuple[Literal["missing", "novel"], ...] = ("missing", "novel")
_LEAST_LEVEL_SHARE = 0.02


class Training(BaseModel):
    """A model's training rows, as far as drift needs them."""

    importance: dict[str, float]  # in percent
    counts: list[float] | None = None  # of a sample; None if the rows are not known
    always_moves: list[str] = []
    # How far stretches of the training rows lie from them all: by column and kind of change, and for the score.
    tolerances: dict[str, dict[Change, float]] = {}
    score_tolerance: float = 0.0


class _Samples(NamedTuple):
    """The served and the training rows in the same bins."""

    served: Vector
    training: Vector

    @property
    def shares(self) -> tuple[Vector, Vector]:
        return self.served / max(self.served.sum(), 1), self.training / max(self.training.sum(), 1)

    @property
    def distance(self) -> float:
        served, training = self.shares
        return sqrt(max(0.0, 1 - np.sqrt(served * training).sum())) if served.any() and training.any() else 0.0

    def is_beyond_chance(self, z: float) -> bool:
        """A G-test, with Wilson and Hilferty's approximation of the quantile of chi-squared that matches `z`."""
        table = np.array(self)
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        seen, freedom = table > 0, max(1, int(np.count_nonzero(table.sum(axis=0))) - 1)
        statistic = 2 * (table[seen] * np.log(table[seen] / expected[seen])).sum()
        return bool(statistic > freedom * (1 - 2 / (9 * freedom) + z * sqrt(2 / (9 * freedom))) ** 3)


class DriftTest:
    """Compares counts of a model's rows with its training rows."""

    def __init__(self, model: Model, training: Training) -> None:
        self._model, self._training, self._counter = model, training, model.value_counter
        self._sample = None if training.counts is None else self._counter.parts(np.array(training.counts))
        self._z = NormalDist().inv_cdf(1 - _FALSE_ALARMS / (3 * len(model.columns) + 2 * model.dimensions))

    def drifted_columns(
        self, vector: Vector, among: Iterable[str] | None = None, *, breakages_only: bool = False
    ) -> list[str]:
        """The names of the columns that have drifted. A breakage is many missing or novel values."""
        counts = self._counter.parts(vector)
        names = counts.columns if among is None else among
        return [name for name in names if self._change(name, self._parts(name, counts)[0], breakages_only)]

    def columns(self, vector: Vector, names: Iterable[str] | None = None) -> list[ColumnDrift]:
        """The report on these columns, or on all, with the one to act on first."""
        counts = self._counter.parts(vector)
        judged = (self._column(name, counts) for name in (counts.columns if names is None else names))
        return sorted(judged, key=lambda column: (not column.drifted, -column.impact, -column.distance))

    def score(self, vector: Vector) -> ScoreDrift:
        counts, sample, bins = self._counter.parts(vector), self._sample, self._counter.scores
        labels, grouped = _grouped(bins, counts.scores, sample.scores if sample else 0 * counts.scores)
        shown = _shown(labels, *grouped.shares, has_training=sample is not None)
        means, variances = _moments(counts)
        if sample is None:
            return ScoreDrift(
                drifted=False, reason=None, output=self._output(0), mean=means[0], training_mean=None, bins=shown
            )
        usual, spread = _moments(sample)
        # A few rare, high scores raise the served mean, but also the served variance.
        errors = np.sqrt(np.maximum(variances, spread) / counts.rows + spread / sample.rows)
        shifts = self._shifts(counts)
        drifted = (shifts > max(_LEAST_SHIFT, self._training.score_tolerance)) & (abs(means - usual) > self._z * errors)
        drifted &= counts.rows >= FEWEST_ROWS
        most = int(np.lexsort((shifts, drifted))[-1])
        output = self._output(most)
        reason = f"The mean {output} is {significant(means[most])}, against {significant(usual[most])} in training."
        return ScoreDrift(
            drifted=bool(drifted[most]),
            reason=reason if drifted[most] else None,
            output=output,
            mean=means[most],
            training_mean=usual[most],
            bins=shown,
        )

    def tolerant_of(self, stretches: Sequence[Vector]) -> Training:
        """The training rows, with tolerances a quarter above the furthest of these counts."""

        def tolerance(sizes: Sequence[float]) -> float:
            return 1.25 * float(max(sizes))

        counted, tolerances = list(map(self._counter.parts, stretches)), {}
        for name in self._counter.columns:
            parts = [self._parts(name, counts)[0] for counts in counted]
            tolerances[name] = {change: tolerance([part[change].distance for part in parts]) for change in parts[0]}
        score_tolerance = tolerance([self._shifts(counts).max() for counts in counted])
        return self._training.model_copy(update={"tolerances": tolerances, "score_tolerance": score_tolerance})

    def _shifts(self, counts: Counts) -> Vector:
        """How far each output's mean is from the training rows', in their standard deviations."""
        assert self._sample is not None
        usual, spread = _moments(self._sample)
        return np.asarray(abs(_moments(counts)[0] - usual) / (np.sqrt(spread) + 1e-6 * abs(usual) + 1e-300))

    def _output(self, number: int) -> str:
        model = self._model
        names = (model.classes or model.output_names or ())[-model.dimensions :]
        noun = "probability" if model.output in PROBABILITY_LINKS else "prediction"
        return f"{noun} of {names[number]}" if names else noun

    def _parts(self, name: str, counts: Counts) -> tuple[dict[Change, _Samples], list[str]]:
        """The samples for each kind of change, and the labels of the distribution's bins.

        Where the training rows say nothing of a kind, their sample is empty.
        """
        bins, served, profile = self._counter.columns[name], counts.columns[name], self._model.profile.get(name)
        known = served[FIRST_KNOWN:]
        labels, spread = _grouped(bins, known, self._sample.columns[name][FIRST_KNOWN:] if self._sample else 0 * known)
        rows, missing, novel = (profile.rows, profile.missing, profile.novel * bins.has_novel) if profile else (0, 0, 0)
        return {
            "missing": _Samples(np.array([served[MISSING], served[NOVEL:].sum()]), np.array([missing, rows - missing])),
            "novel": _Samples(np.array([served[NOVEL], known.sum()]), np.array([novel, rows - missing - novel])),
            "distribution": spread,
        }, labels

    def _column(self, name: str, counts: Counts) -> ColumnDrift:
        (parts, labels), always_moves = self._parts(name, counts), name in self._training.always_moves
        has_profile, has_sample = bool(parts["missing"].training.any()), bool(parts["distribution"].training.any())
        whole = _whole(parts)
        bins = _shown(labels, whole.served[:-2], whole.training[:-2], has_training=has_sample)
        novel_label = "out of range" if self._counter.columns[name].is_ordered else "unseen"
        bins += [
            DriftBin(label=label, kind=kind, share=share, training_share=usual if has_profile else None)
            for label, kind, share, usual in zip(
                ("missing", novel_label), _UNUSUAL, whole.served[-2:], whole.training[-2:], strict=True
            )
            if share or usual
        ]
        judged = parts["missing"] if always_moves else whole
        moved_share = abs(np.subtract(*judged.shares)).sum() / 2 if has_profile else 0.0
        change = self._change(name, parts, breakages_only=False)
        return ColumnDrift(
            name=name,
            drifted=change is not None,
            change=change,
            reason=change and _reason(name, change, bins),
            distance=judged.distance,
            impact=sqrt(self._training.importance[name] / 100) * moved_share,
            always_moves=always_moves,
            bins=bins,
        )

    def _change(self, name: str, parts: dict[Change, _Samples], breakages_only: bool) -> Change | None:
        """The kind of change that a column has drifted by, if it has. Missing and novel values come first."""
        judged = _UNUSUAL[:1] if name in self._training.always_moves else _UNUSUAL if breakages_only else parts
        least = _LEAST_BREAKAGE if breakages_only else _LEAST_DISTANCE
        rows, tolerances = parts["missing"].served.sum(), self._training.tolerances.get(name, {})
        for change in judged if rows >= FEWEST_ROWS else ():
            samples, tolerance = parts[change], tolerances.get(change, 0.0)
            if change != "distribution":
                tolerance = min(tolerance, _MOST_SHARE_TOLERANCE)
            # In a column that is mostly missing, the few values must change that much more.
            is_large = samples.distance > tolerance and samples.distance * sqrt(samples.served.sum() / rows) > least
            is_harmless = change == "novel" and np.less(*samples.shares)[0]
            if is_large and not is_harmless and samples.is_beyond_chance(self._z):
                return change
        return None


def _whole(parts: dict[Change, _Samples]) -> _Samples:
    """A column's parts put together, as shares of all its rows: each bin of the known values, missing, and novel."""

    def shares(missing: Vector, novel: Vector, spread: Vector) -> Vector:
        (is_missing, is_present), (is_novel, is_known) = missing, novel
        return np.array([*(is_present * is_known * spread), is_missing, is_present * is_novel])

    served, training = parts["distribution"].shares
    spreads = served, training if training.any() else served  # With no sample, the spread counts as unchanged.
    return _Samples(*map(shares, parts["missing"].shares, parts["novel"].shares, spreads))


def _grouped(bins: Bins, served: Vector, training: Vector) -> tuple[list[str], _Samples]:
    """Merge bins into few that each hold many training rows: runs of about a tenth, or the common levels."""
    counts = np.array([served, training])
    shares = _Samples(served, training).shares[int(training.any())]
    if bins.is_ordered:
        starts, held, left = [0], 0.0, 1.0
        for number, share in enumerate(shares.tolist()):
            if share and held >= 0.75 / _GROUPS and left >= 0.25 / _GROUPS:
                starts.append(number)
                held = 0.0
            held, left = held + share, left - share
        labels = [bins.label(first, end - 1) for first, end in pairwise([*starts, bins.size])]
        return labels, _Samples(*np.add.reduceat(counts, starts, axis=1))
    commonest = np.argsort(-shares, kind="stable")[: 2 * _GROUPS].tolist()
    common = [number for number in commonest if shares[number] >= _LEAST_LEVEL_SHARE]
    labels, others = [bins.label(number, number) for number in common], np.delete(counts, common, axis=1).sum(axis=1)
    if others.any():
        return [*labels, "other"], _Samples(*np.column_stack([counts[:, common], others]))
    return labels, _Samples(*counts[:, common])


def _shown(labels: list[str], shares: Vector, training_shares: Vector, *, has_training: bool) -> list[DriftBin]:
    return [
        DriftBin(label=label, kind="values", share=share, training_share=usual if has_training else None)
        for label, share, usual in zip(labels, shares, training_shares, strict=True)
    ]


def _moments(counts: Counts) -> tuple[Vector, Vector]:
    """The mean and the variance of each output."""
    means = counts.sums / counts.rows
    return means, np.maximum(counts.squares / counts.rows - means**2, 0)


def _reason(name: str, change: Change, bins: list[DriftBin]) -> str:
    about = [each for each in bins if each.kind == ("values" if change == "distribution" else change)]
    most = max(about, key=lambda each: abs(each.share - (each.training_share or 0)))
    what = repr(most.label) if change == "distribution" else most.label
    return f"Column {name!r} is {what} in {most.share:.0%} of the rows, against {most.training_share:.0%} in training."
