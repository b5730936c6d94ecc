"""Choosing two models and rows that neither has learned, and scoring both on them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from app.core.context import Context
from app.jobs.tables import Job
from app.models import aliases
from app.models.cache import ModelCache
from app.models.tables import ModelVersion
from app.schedules.gate import Comparison, Scorer
from app.schedules.imported import history_of, learned_rows, with_target
from app.schedules.label_checks import Floats
from app.schedules.request import Promotion
from boostyard.pipeline.datasets.stored import open_dataset
from boostyard.pipeline.jobs.stored import RowSelection, load_selection
from boostyard.pipeline.models.stored import comparison_model_key, read_model
from boostyard.pipeline.models.training_rows import UnknownTrainingRows, count_training_rows, trained_on
from gpu_core import Model, load_model
from gpu_core.api.options import read_metric
from gpu_core.api.scoring import LabelledRows, best_constant, metric_value, primary_metric, read_labelled, why_unfit
from gpu_core.api.tables import Mask, Rows, Table
from gpu_core.formatting import significant

_FEWEST_GROUPS = 5  # for an interval, since the rows of a group err together


class NotComparable(Exception):
    """The models cannot be scored on the same terms. The message says why, and what to do."""


class _Variant(NamedTuple):
    """A model that can stand for the challenger or the champion, with the rows that it learned."""

    load: Callable[[], Model]
    learned: Mask


def compare(
    context: Context,
    dataset_id: str,
    job: Job,
    rules: Promotion,
    challenger: ModelVersion,
    champion: ModelVersion | None,
) -> tuple[Comparison, list[str]]:
    """Score the challenger and the champion on a dataset's rows that neither learned. Also returns warnings."""
    model = context.shared(ModelCache).get(challenger.id)
    metric = rules.metric or primary_metric(model)
    champion_model = with_target(context.shared(ModelCache).get(champion.id), model.target) if champion else None
    obstacle = champion_model and _why_not_comparable(model, champion_model, metric)
    if champion and not obstacle and (why := aliases.breakage(champion, challenger)):
        obstacle = f"The challenger would break the champion's callers: {why}. Change them first, or change the job."
    if obstacle:
        raise NotComparable(f"{obstacle} To use it anyway, force the promotion of {challenger.reference}.")
    read_labels = partial(read_labelled, weight=job.request.get("weight"), group_weight=job.request.get("group_weight"))
    is_trusted = bool(rules.dataset) or dataset_id != job.dataset_id
    with open_dataset(context.storage, dataset_id) as table:
        variants = _Variants(context, table, job, is_own=dataset_id == job.dataset_id, trusted=is_trusted)
        labels = read_labels(model, table, among=np.flatnonzero(~variants.selection.set_aside))
        # A row with no weight still has its place in its group's order.
        weight = labels.group_weight if read_metric(metric).needs_groups else labels.weight
        usable, warnings = labels.rows[weight > 0], list(labels.warnings)
        if champion_model and champion_model.threshold is not None and model.threshold is None:
            warnings.append(
                f"The champion has the threshold {significant(champion_model.threshold)}, but the challenger has none. "
                "Set `params.threshold` in the schedule's job."
            )
        if champion_model:
            # Its classes may be fewer, or in another order.
            known = read_labelled(champion_model, table, among=usable)
            usable, warnings = known.rows, warnings + list(known.warnings)
        for ours, theirs in variants.pairs(challenger, champion):
            rows = usable[~(ours.learned | theirs.learned if theirs else ours.learned)[usable]]
            groups = rows if labels.groups is None else np.unique(labels.groups[np.isin(labels.rows, rows)])
            if len(rows) >= rules.min_rows and len(groups) >= _FEWEST_GROUPS:
                break
        if champion and not is_trusted and len(rows) < rules.min_rows:
            _require_rows_since_import(context, champion, dataset_id, len(rows), rules.min_rows)
        judged = read_labels(model, table, among=rows)
        # A first model is asked for no more than a constant could have known.
        history = usable[ours.learned[usable]] if champion is None else usable[:0]
        constant = _constant(metric, model, judged, read_labels(model, table, among=history))
        scorer = partial(_scorer, metric, table, judged)
        comparison = Comparison(
            metric,
            np.ones(len(rows)),
            scorer(ours.load()),
            partial(_score, metric, model, judged, constant),
            scorer(with_target(theirs.load(), model.target)) if theirs else None,
            judged.groups,
            _relative_rows(context, challenger, champion),
        )
    return comparison, list(dict.fromkeys(warnings + variants.warnings))


def _require_rows_since_import(
    context: Context, champion: ModelVersion, dataset_id: str, rows: int, least: int
) -> None:
    """If the champion was imported, say that too few rows have arrived since."""
    with context.database.read() as session:
        history = history_of(session, dataset_id, champion) if champion.job_id is None else None
    if history:
        raise NotComparable(
            f"The champion, {champion.reference}, was imported, so it may have learned every row of "
            f"{history.reference}, and is judged only on rows that arrived later. Of those, {rows} could be held out, "
            f"where {least} are needed. Append new rows, or name rows that it has not seen in `promotion.dataset`."
        )


def _why_not_comparable(model: Model, champion: Model, metric: str) -> str | None:
    if champion.target != model.target or why_unfit(metric, champion, model.group_id is not None):
        return (
            f"The champion predicts {champion.target!r} with {champion.loss}, so it has no {metric} on "
            f"{model.target!r} to compare with the challenger's. Check the target column."
        )
    if lost := [label for label in champion.classes or () if model.labels and model.labels.find(label) is None]:
        # Their rows could not be judged on, and on the others a model gains by not knowing them.
        return f"The challenger never predicts {', '.join(map(repr, lost))}, which the champion does. Check the labels."
    return None


class _Variants:
    """The models that can stand for each side: the one that would serve, its comparison model, or its holdout model."""

    def __init__(self, context: Context, table: Table, job: Job, *, is_own: bool, trusted: bool) -> None:
        self._storage, self._table, self._is_own, self._trusted = context.storage, table, is_own, trusted
        self._context, self._dataset_id = context, job.dataset_id
        self._nothing = np.zeros(table.num_rows, np.bool_)
        key = job.row_selection if is_own else None
        self.selection = load_selection(self._storage, key) if key else RowSelection(self._nothing, self._nothing)
        self.warnings: list[str] = []

    def pairs(
        self, challenger: ModelVersion, champion: ModelVersion | None
    ) -> Iterator[tuple[_Variant, _Variant | None]]:
        """Yield pairs of the challenger's and the champion's variants.

        The closest to the models that would serve come first. In each pair, the challenger has seen no less.
        """
        served = self._of(champion) if champion else None
        yield self._of(challenger), served
        if self.selection.compared.any() and challenger.details["refit"]:
            yield _Variant(partial(self._comparison_model, challenger), ~self.selection.compared), served
        yield self._of(challenger, holdout_model=True), self._of(champion, holdout_model=True) if champion else None

    def _comparison_model(self, version: ModelVersion) -> Model:
        with self._storage.reading(comparison_model_key(version.id)) as path:
            return load_model(path)

    def _of(self, version: ModelVersion, *, holdout_model: bool = False) -> _Variant:
        load = partial(read_model, self._storage, version.id, holdout_model=holdout_model)
        try:
            if self._trusted:
                learned = partial(trained_on, self._storage, version.id, self._table, same_dataset=self._is_own)
            else:
                learned = partial(learned_rows, self._context, version.id, self._dataset_id, self._table)
            return _Variant(load, learned(holdout_model=holdout_model))
        except UnknownTrainingRows as error:
            doubt = f"There is no telling which rows {version.name}@{version.version} has seen: {error}."
            if not self._trusted:
                raise NotComparable(f"{doubt} Name rows that it has not seen in `promotion.dataset`.") from None
            self.warnings.append(f"{doubt} The rows to judge on are taken to be new to it.")
            return _Variant(load, self._nothing)


def _constant(metric: str, model: Model, judged: LabelledRows, history: LabelledRows) -> Floats:
    """Raw scores for the judged rows: the best constant for the history if there is one, else for themselves."""
    if not len(history.rows) or read_metric(metric).needs_groups:
        return best_constant(metric, model, judged.target, judged.weight)
    return np.repeat(best_constant(metric, model, history.target, history.weight)[:1], len(judged.rows), axis=0)


def _scorer(metric: str, table: Table, judged: LabelledRows, model: Model) -> Scorer:
    raw = model.score(model.reader.read(Rows(table, judged.rows)))
    target = read_labelled(model, table, among=judged.rows).target
    return partial(_score, metric, model, replace(judged, target=target), raw)


def _score(metric: str, model: Model, judged: LabelledRows, raw: Floats, kept: Floats) -> float | None:
    """The metric on the rows. `kept` multiplies the weights of rows and groups, so that 0 leaves either out."""
    weight, group_weight = kept * judged.weight, kept * judged.group_weight
    return metric_value(metric, model, judged.target, raw, weight, judged.groups, group_weight)


def _relative_rows(context: Context, challenger: ModelVersion, champion: ModelVersion | None) -> float:
    theirs = count_training_rows(context.storage, champion.id) if champion else 0
    return count_training_rows(context.storage, challenger.id) / theirs if theirs else 1.0
