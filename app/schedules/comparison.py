"""Finding the rows that neither model trained on, and scoring both on them."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.context import Context
from app.datasets.stored import open_dataset
from app.models.stored import holdout_model_key
from app.models.tables import ModelVersion
from app.models.training_rows import UnknownTrainingRows, trained_on
from app.schedules.gate import Comparison
from app.schedules.request import Promotion
from gpu_core.data.labels import Label
from gpu_core.data.table import Table
from gpu_core.explain.constant import best_constant
from gpu_core.explain.labelled import Labelled, labelled
from gpu_core.explain.measures import metric_value, own_metric, why_unfit
from gpu_core.model.file import load_model
from gpu_core.model.model import Model


class NotComparable(Exception):
    """The models cannot be scored on the same terms. The message says why, and what to do."""


def stage(
    context: Context,
    dataset_id: str,
    weight: str | None,
    group_weight: str | None,
    rules: Promotion,
    challenger: ModelVersion,
    champion: ModelVersion | None,
) -> tuple[Comparison, list[str]]:
    """The comparison on a dataset's rows, and warnings about them."""
    is_refit = challenger.details["refit"]
    model = _holdout_model(context, challenger) if is_refit else context.models.get(challenger.id)
    rival = context.models.get(champion.id) if champion else None
    metric = rules.metric or own_metric(model)
    if rival and (rival.target != model.target or why_unfit(metric, rival, model.group_id is not None)):
        raise NotComparable(
            f"The champion predicts {rival.target!r} with {rival.loss}, so it has no {metric} on {model.target!r} to "
            "compare. Check the target column. If the change is meant, move the alias to this run's model by hand."
        )
    if rival and (lost := _lost_classes(model, rival)):
        # Their rows could not be judged on, and on the others a model gains by not knowing them.
        raise NotComparable(
            f"The challenger never predicts {', '.join(map(repr, lost))}, which the champion does. Check the labels. "
            "If the classes are meant to change, move the alias to this run's model by hand."
        )
    with open_dataset(context.storage, dataset_id) as table:
        labels = labelled(model, table, weight, group_weight=group_weight)
        rows, warnings = labels.rows[labels.weight > 0], list(labels.warnings)
        for version, holdout_model in ((challenger, is_refit), (champion, False)):
            if version:
                rows = rows[~_trained_on(context, version, table, rules, warnings, holdout_model)[rows]]
        if rival:
            # Its classes may be fewer, or in another order.
            rival_labels = labelled(rival, table)
            rows = np.intersect1d(rows, rival_labels.rows)
            warnings += [warning for warning in rival_labels.warnings if warning not in warnings]
        kept = np.isin(labels.rows, rows)
        target, groups = labels.target[..., kept], None if labels.groups is None else labels.groups[kept]
        # The constant that is best for these very rows, so that a shift in the mean fools nobody.
        constant = partial(
            metric_value,
            metric,
            model,
            target,
            best_constant(metric, model, target, labels.weight[kept]),
            groups=groups,
        )
        scorer = partial(_scorer(metric, model, table, labels, rows), groups=groups)
        rival_scorer = partial(_scorer(metric, rival, table, rival_labels, rows), groups=groups) if rival else None
    return Comparison(metric, labels.weight[kept], scorer, constant, rival_scorer, groups), warnings


def _lost_classes(model: Model, rival: Model) -> list[Label]:
    return [label for label in rival.classes or () if model.labels and model.labels.find(label) is None]


def _holdout_model(context: Context, version: ModelVersion) -> Model:
    with context.storage.reading(holdout_model_key(version.id)) as path:
        return load_model(path)


def _trained_on(
    context: Context, version: ModelVersion, table: Table, rules: Promotion, warnings: list[str], holdout_model: bool
) -> NDArray[np.bool_]:
    try:
        return trained_on(context.storage, version.id, table, holdout_model=holdout_model)
    except UnknownTrainingRows as error:
        doubt = f"There is no telling which rows {version.name}@{version.version} has seen: {error}."
        if rules.dataset is None:
            raise NotComparable(f"{doubt} Name rows that it has not seen in `promotion.dataset`.") from None
        warnings.append(f"{doubt} The trusted rows are taken to be new to it.")
        return np.zeros(table.num_rows, np.bool_)


def _scorer(
    metric: str, model: Model, table: Table, labels: Labelled, rows: NDArray[np.int64]
) -> partial[float | None]:
    # An absent column is left for the model to report.
    present = [name for name in (*model.features, *model.baseline) if name in table.schema.names]
    raw = model.predict_raw({name: table.column(name).take(rows) for name in present})
    return partial(metric_value, metric, model, labels.target[..., np.isin(labels.rows, rows)], raw)
