"""Screening a dataset before a run trains: finding what is new, and setting aside the batches with suspect labels."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from app.core.context import Context
from app.datasets.tables import Dataset
from app.models.tables import ModelVersion
from app.schedules.imported import learned_rows, with_target
from app.schedules.label_checks import ScoredLabels
from app.schedules.label_scores import model_and_reference, reference_of_rows, unknown_labels, why_rows_suspect
from app.schedules.seen_rows import Changes, HashedColumns, RowHashes, SeenRows, find_changes
from app.schedules.tables import Batch
from boostyard.pipeline.datasets.stored import StoredTable, open_dataset
from boostyard.pipeline.models.training_rows import UnknownTrainingRows
from boostyard.pipeline.names import new_id
from gpu_core.api.planning import Roles, labelled_rows, value_hashes
from gpu_core.api.scoring import UNNAMED_TARGET
from gpu_core.api.tables import Mask, Rows, Table
from gpu_core.errors import InvalidInput, Problem

_WIDE_GAP = 20  # times the median gap between relabelled rows
_LEAST_STRETCH = 0.1  # as a share of the relabelled rows
_ONE_WAY = 0.9  # Outcomes that come in late give this share of the relabelled rows one label, or more.


@dataclass
class Screening:
    left_out: Mask  # of the table's rows: those set aside, now or earlier
    seen: SeenRows | None = None  # for the next run
    batches: list[Batch] = field(default_factory=list)  # set aside now
    has_sound_changes: bool = False  # whether any rows are new or changed and not suspect, or newly accepted
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ScreeningInput:
    """The dataset that is screened, with its table and its columns' roles."""

    dataset: Dataset
    table: StoredTable
    roles: Roles
    trusted_id: str | None  # a dataset whose labels are taken to be right


def screen(
    context: Context,
    subject: ScreeningInput,
    champion: ModelVersion | None,
    seen: SeenRows | None,
    accepted: Collection[str],
) -> Screening:
    """Find the rows that are new or changed since the last run, and check their labels.

    `seen` is what the last run left. Without a champion nothing is checked, and what was set aside stays so.
    """
    table, roles = subject.table, subject.roles
    screening = Screening(np.zeros(table.num_rows, np.bool_))
    if not _has_columns(table, *roles.targets, *filter(None, [roles.id_column])):
        return screening  # The job says what is missing.
    if champion and not _can_check(champion, subject):
        champion = None
    if seen and not _has_columns(table, *seen.columns.keys, *seen.columns.features):
        if seen.set_aside:
            screening.warnings.append("A column is gone by which the rows set aside were known, so they count as new.")
        seen = None
    if champion and not seen:
        seen = _seen_by(context, champion, subject)
    if not seen:
        return screening

    rows = labelled_rows(Rows(table), roles.targets)[0]
    hashes = RowHashes.of(rows, seen.columns, roles.targets)
    changes = find_changes(seen, hashes)
    set_aside = {batch_id: batch for batch_id, batch in changes.set_aside.items() if batch_id not in accepted}
    if champion and not changes.known.all():
        try:
            for batch, mask in list(_Checks(context, champion, subject, rows, changes).suspect_batches(accepted)):
                screening.batches.append(batch)
                set_aside[batch.id] = np.flatnonzero(mask)
        except InvalidInput as error:
            screening.warnings.append(f"The new rows' labels were not checked. {error}")
    for positions in set_aside.values():
        screening.left_out[rows.numbers()[positions]] = True
    screening.has_sound_changes = not screening.left_out[rows.numbers()[~changes.known]].all()
    columns = _hashed_columns(champion, subject) if champion else seen.columns
    if columns != seen.columns:
        hashes = RowHashes.of(rows, columns, roles.targets)
    screening.seen = SeenRows(columns, hashes, set_aside)
    return screening


def _can_check(champion: ModelVersion, subject: ScreeningInput) -> bool:
    target = champion.details["target"]
    targets = (target,) if isinstance(target, str) else tuple(target)
    is_same = targets == subject.roles.targets or (target == UNNAMED_TARGET and len(subject.roles.targets) == 1)
    return is_same and _has_columns(subject.table, *champion.details["features"])


def _has_columns(table: Table, *names: str) -> bool:
    return set(names) <= set(table.schema.names)


def _hashed_columns(champion: ModelVersion, subject: ScreeningInput) -> HashedColumns:
    """The columns by which rows are recognised.

    An id alone recognises a row whose features have been brought up to date, but only if no other row has it.
    """
    features, id_column = champion.details["features"], subject.roles.id_column
    if id_column is None:
        return HashedColumns(features, features)
    is_unique = len(np.unique(value_hashes(subject.table, [id_column]))) == subject.table.num_rows
    return HashedColumns([id_column] if is_unique else [id_column, *features], features)


def _seen_by(context: Context, champion: ModelVersion, subject: ScreeningInput) -> SeenRows:
    """The champion's rows, which stand for what is old until a schedule has screened anything."""
    columns, targets = _hashed_columns(champion, subject), subject.roles.targets

    def seen_in(table: Table, *, only_learned: bool) -> SeenRows:
        rows = labelled_rows(Rows(table), targets)[0]
        rows = rows.without(~_learned(context, champion, subject, table)) if only_learned else rows
        return SeenRows(columns, RowHashes.of(rows, columns, targets))

    with context.database.read() as session:
        own = session.get(Dataset, champion.dataset_id) if champion.dataset_id else None
    if own and set(columns.keys) <= {column["name"] for column in own.columns}:
        with open_dataset(context.storage, own.id) as table:
            # A refit has learned all of its dataset, except for what was set aside.
            return seen_in(table, only_learned=champion.details["refit"])
    return seen_in(subject.table, only_learned=True)


def _learned(
    context: Context, champion: ModelVersion, subject: ScreeningInput, table: Table, *, holdout_model: bool = False
) -> Mask:
    with suppress(UnknownTrainingRows):
        return learned_rows(context, champion.id, subject.dataset.id, table, holdout_model=holdout_model)
    return np.zeros(table.num_rows, np.bool_)


class _Checks:
    """Divides the changed rows into batches, and checks each. Masks are over the labelled rows."""

    def __init__(
        self, context: Context, champion: ModelVersion, subject: ScreeningInput, rows: Rows, changes: Changes
    ) -> None:
        self._context, self._champion, self._subject = context, champion, subject
        self._rows, self._changes = rows, changes
        model, self._job_reference = model_and_reference(context, champion)
        self._model = with_target(model, subject.roles.target)
        self._unsuspected = np.ones(len(rows), np.bool_)
        for batch in changes.set_aside.values():  # They were checked when they came.
            self._unsuspected[batch] = False

    def suspect_batches(self, accepted: Collection[str]) -> Iterator[tuple[Batch, Mask]]:
        changes, numbers, latest = self._changes, self._rows.numbers(), self._subject.dataset.version
        for batch_id, remains in changes.edited_batches.items():
            if batch_id in accepted:
                self._unsuspected &= ~remains
            else:
                yield from self._check(remains, "edited", latest)
        old = changes.known | changes.relabelled | changes.updated
        for first, last in _stretches(numbers[changes.relabelled]):
            # Shuffling leaves some labels as they were, so the rows in between belong to the batch too.
            yield from self._check(old & (first <= numbers) & (numbers <= last), "relabelled", latest)
        yield from self._check(changes.relabelled & ~changes.updated, "relabelled", latest, one_label=_ONE_WAY)
        # It may be that only the rows of one class are kept up to date.
        yield from self._check(changes.updated, "updated", latest, one_label=1.0)

        parts = 0
        for part in self._subject.table.parts():
            new = changes.new & (part.start <= numbers) & (numbers < part.start + part.rows)
            yield from self._check(new, "new", part.version or latest)
            parts += bool((new & self._unsuspected).any())
        if parts > 1:  # Appends that are each too small to tell may be enough together.
            yield from self._check(changes.new, "new", latest)
        if len(self._model.classes or ()) == 2:  # One such row would make the challenger a model of another kind.
            stray = unknown_labels(self._model, self._rows) & ~changes.known & self._unsuspected
            if stray.any():
                yield self._batch(stray, "new", latest, "their labels are neither of the champion's two classes")

    def _check(
        self, mask: Mask, kind: str, version: int, *, one_label: float | None = None
    ) -> Iterator[tuple[Batch, Mask]]:
        mask = mask & self._unsuspected
        if mask.any() and (why := why_rows_suspect(self._model, self._reference, self._taken(mask), one_label)):
            yield self._batch(mask, kind, version, why)

    def _batch(self, mask: Mask, kind: str, version: int, why: str) -> tuple[Batch, Mask]:
        self._unsuspected &= ~mask
        numbers, dataset = self._rows.numbers()[mask] + 1, f"{self._subject.dataset.name}@{version}"
        where = f"of {dataset}, from row {numbers[0]} to row {numbers[-1]}"
        reason = f"The {len(numbers)} {kind} rows {where}, are suspect: {why}."
        return Batch(id=new_id("bat"), dataset=dataset, rows=len(numbers), reason=reason), mask

    def _taken(self, mask: Mask) -> Rows:
        return self._rows.take(np.flatnonzero(mask))

    @cached_property
    def _reference(self) -> ScoredLabels:
        """Sound rows that the model did not learn, with its scores."""

        def among(rows: Rows) -> ScoredLabels | None:
            learned = _learned(self._context, self._champion, self._subject, rows.table, holdout_model=True)
            return reference_of_rows(self._model, rows.without(learned))

        if found := self._job_reference or among(self._taken(self._changes.known)):
            return found
        if self._subject.trusted_id:
            with open_dataset(self._context.storage, self._subject.trusted_id) as table:
                if found := among(Rows(table)):
                    return found
        raise InvalidInput(Problem("There are no sound rows that the champion did not learn, to compare them with."))


def _stretches(numbers: NDArray[np.int64]) -> list[tuple[int, int]]:
    """The first and last of each run of row numbers that lie close together. Small runs are left out."""
    if len(numbers) < 2:
        return []
    gaps = np.diff(numbers)
    runs = np.split(numbers, np.flatnonzero(gaps > _WIDE_GAP * np.median(gaps)) + 1)
    return [(run[0], run[-1]) for run in runs if len(run) >= _LEAST_STRETCH * len(numbers)]
