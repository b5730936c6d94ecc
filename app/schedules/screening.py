"""The gate's first half: finding what is new in a dataset, and setting aside the batches whose labels are suspect."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from app.context import Context
from app.datasets.stored import StoredTable, open_dataset
from app.datasets.tables import Dataset
from app.ids import new_id
from app.models.stored import read_model
from app.models.tables import ModelVersion
from app.models.training_rows import UnknownTrainingRows, trained_on
from app.schedules.label_checks import Scored
from app.schedules.label_scores import reference_of_job, reference_of_rows, why_suspect
from app.schedules.seen_rows import Changes, RowHashes, SeenRows, find_changes
from app.schedules.tables import Batch
from gpu_core.data.checks import labelled_rows
from gpu_core.data.copies import value_hashes
from gpu_core.data.roles import Roles
from gpu_core.data.table import Mask, Rows, Table
from gpu_core.errors import InvalidInput, Problem


@dataclass
class Screening:
    left_out: Mask  # of the table's rows: those set aside, now or earlier
    seen: SeenRows | None = None  # for the next run
    batches: list[Batch] = field(default_factory=list)  # set aside now
    has_sound_news: bool = False  # whether any rows are new or relabelled and not suspect, or newly accepted
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Subject:
    """What is screened."""

    dataset: Dataset
    table: StoredTable
    roles: Roles
    trusted_id: str | None  # a dataset whose labels are taken to be right


def screen(
    context: Context, subject: Subject, champion: ModelVersion | None, seen: SeenRows | None, accepted: Collection[str]
) -> Screening:
    """`seen` is what the last run left. Without a champion nothing is checked, and what was set aside stays so."""
    table, roles = subject.table, subject.roles
    screening = Screening(np.zeros(table.num_rows, np.bool_))
    if champion and not (_predicts(champion, roles) and _has_columns(table, champion.details["features"])):
        champion = None
    if seen and not _has_columns(table, seen.key_columns):
        if seen.set_aside:
            screening.warnings.append("A column is gone by which the rows set aside were known, so they count as new.")
        seen = None
    if not _has_columns(table, [*roles.targets, *filter(None, [roles.id_column])]):
        return screening  # The job says what is missing.
    features: list[str] = champion.details["features"] if champion else []
    if champion:
        key_columns = _key_columns(table, features, roles.id_column)
        seen = seen or _seen_by(context, champion, subject, key_columns)
    elif seen:
        key_columns = seen.key_columns
    else:
        return screening

    rows = labelled_rows(Rows(table), roles.targets)[0]
    hashes = RowHashes.of(rows, seen.key_columns, features, roles.targets)
    changes = find_changes(seen, hashes)
    set_aside = {batch_id: batch for batch_id, batch in changes.set_aside.items() if batch_id not in accepted}
    changed = changes.new | changes.relabelled
    if champion and changed.any():
        try:
            for batch, mask in list(_Checks(context, champion, subject, rows, changes).suspect_batches()):
                screening.batches.append(batch)
                set_aside[batch.id], changed = np.flatnonzero(mask), changed & ~mask
        except InvalidInput as error:
            screening.warnings.append(f"The new rows' labels were not checked. {error}")
    if key_columns != seen.key_columns:
        hashes = RowHashes.of(rows, key_columns, features, roles.targets)
    for positions in set_aside.values():
        screening.left_out[rows.numbers()[positions]] = True
    screening.seen = SeenRows(key_columns, hashes, set_aside)
    screening.has_sound_news = bool(changed.any()) or not changes.set_aside.keys().isdisjoint(accepted)
    return screening


def _predicts(champion: ModelVersion, roles: Roles) -> bool:
    target = champion.details["target"]
    return ((target,) if isinstance(target, str) else tuple(target)) == roles.targets


def _has_columns(table: Table, names: list[str]) -> bool:
    return set(names) <= set(table.schema.names)


def _key_columns(table: Table, features: list[str], id_column: str | None) -> list[str]:
    """An id alone recognises a row whose features have been brought up to date, but only if no other row has it."""
    if id_column is None:
        return features
    is_unique = len(np.unique(value_hashes(table, [id_column]))) == table.num_rows
    return [id_column] if is_unique else [id_column, *features]


def _seen_by(context: Context, champion: ModelVersion, subject: Subject, key_columns: list[str]) -> SeenRows:
    """Before a schedule has screened anything, the champion's rows stand for what is old."""
    features, targets = champion.details["features"], subject.roles.targets
    with context.database.read() as session:
        own = session.get(Dataset, champion.dataset_id) if champion.dataset_id else None
    if own and set(key_columns) <= {column["name"] for column in own.columns}:
        with open_dataset(context.storage, own.id) as table:
            rows = labelled_rows(Rows(table), targets)[0]
            return SeenRows(key_columns, RowHashes.of(rows, key_columns, features, targets))
    rows = labelled_rows(Rows(subject.table), targets)[0].without(~_learned(context, champion, subject.table))
    return SeenRows(key_columns, RowHashes.of(rows, key_columns, features, targets))


def _learned(context: Context, champion: ModelVersion, table: Table, *, holdout_model: bool = False) -> Mask:
    with suppress(UnknownTrainingRows):
        return trained_on(context.storage, champion.id, table, holdout_model=holdout_model)
    return np.zeros(table.num_rows, np.bool_)


class _Checks:
    """Divides the changed rows into batches, and checks each. Masks are over the labelled rows."""

    def __init__(
        self, context: Context, champion: ModelVersion, subject: Subject, rows: Rows, changes: Changes
    ) -> None:
        self._context, self._champion, self._subject = context, champion, subject
        self._rows, self._changes = rows, changes
        # The model from before the refit, since there are rows on which its skill is known.
        self._model = read_model(context.storage, champion.id, holdout_model=True)

    def suspect_batches(self) -> Iterator[tuple[Batch, Mask]]:
        changes, numbers, latest = self._changes, self._rows.numbers(), self._subject.dataset.version
        if changes.relabelled.any():
            # Shuffling leaves some labels as they were, so the rows in between belong to the batch too.
            first, last = numbers[changes.relabelled][[0, -1]]
            span = (changes.known | changes.relabelled) & (first <= numbers) & (numbers <= last)
            if found := self._check(span, "relabelled", latest) or self._check(
                changes.only_relabelled, "relabelled", latest, corrections=True
            ):
                yield found
        passed = []
        for part in self._subject.table.parts():
            new = changes.new & (part.start <= numbers) & (numbers < part.start + part.rows)
            if found := self._check(new, "new", part.version or latest):
                yield found
            elif new.any():
                passed.append(np.flatnonzero(new))
        # Appends that are each too small to tell may be enough together.
        together = np.isin(np.arange(len(numbers)), np.concatenate(passed)) if len(passed) > 1 else None
        if together is not None and (found := self._check(together, "new", latest)):
            yield found

    def _check(self, mask: Mask, kind: str, version: int, *, corrections: bool = False) -> tuple[Batch, Mask] | None:
        rows = self._rows.take(np.flatnonzero(mask))
        if not len(rows) or not (why := why_suspect(self._model, self._reference, rows, corrections=corrections)):
            return None
        dataset, (first, last) = f"{self._subject.dataset.name}@{version}", rows.numbers()[[0, -1]] + 1
        reason = f"The {len(rows)} {kind} rows of {dataset}, from row {first} to row {last}, are suspect: {why}."
        return Batch(id=new_id("bat"), dataset=dataset, rows=len(rows), reason=reason), mask

    @cached_property
    def _reference(self) -> Scored:
        context, champion, model = self._context, self._champion, self._model
        if found := reference_of_job(context, champion, model):
            return found
        known = self._rows.take(np.flatnonzero(self._changes.known))
        if found := reference_of_rows(
            model, known.without(_learned(context, champion, known.table, holdout_model=True))
        ):
            return found
        if self._subject.trusted_id:
            with open_dataset(context.storage, self._subject.trusted_id) as table:
                unlearned = Rows(table).without(_learned(context, champion, table, holdout_model=True))
                if found := reference_of_rows(model, unlearned):
                    return found
        raise InvalidInput(Problem("There are no sound rows that the champion did not learn, to compare them with."))
