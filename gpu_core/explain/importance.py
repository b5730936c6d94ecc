"""Feature importance: CatBoost's PredictionValuesChange, and its LossFunctionChange on labelled rows."""

import numpy as np

from gpu_core.errors import InvalidInput, Problem
from gpu_core.explain.labelled import (
    BatchedTable,
    LabelledRows,
    in_batches,
    read_labelled,
    require_group_id,
    training_group_weight,
)
from gpu_core.explain.metrics import metric_value, primary_metric
from gpu_core.explain.shap import Explainer
from gpu_core.explain.shap_kernels import split_variances
from gpu_core.model.ensemble import Ensemble
from gpu_core.model.trees import Tree, source_columns
from gpu_core.objectives.losses import read_loss
from gpu_core.objectives.metrics import read_metric, row_costs


def prediction_change(model: Ensemble) -> dict[str, float]:
    """How much each feature moves the raw scores, in percent, largest first.

    The columns of a combination or a cross share its effect equally.
    """
    effects = dict.fromkeys(model.features, 0.0)
    for stage in model.stages:
        for tree in stage.trees:
            for split, effect in zip(tree.splits, _variances(tree), strict=True):
                names = source_columns(split, stage.space)
                for name in names:
                    effects[name] += effect / len(names)
    total = sum(effects.values())
    ranked = sorted(effects.items(), key=lambda item: -item[1])
    return {name: 100 * effect / total if total else 0.0 for name, effect in ranked}


def loss_change(model: Ensemble, table: BatchedTable, weight: str | None = None) -> dict[str, float]:
    """How much the model's loss on `table` rises when a feature's SHAP values are taken out of the scores.

    A negative value marks a feature that does harm on these rows.
    """
    try:
        loss = read_loss(model.loss)
    except ValueError as error:
        raise InvalidInput(Problem(f"This importance needs the model's loss, a plug-in, and {error}")) from None
    require_group_id(model)
    data = read_labelled(model, table, weight, group_weight=training_group_weight(model, table))
    data.require_rows(model)
    if model.output == "rank":
        return _largest_first(_ranking_change(model, table, data))
    all_shares = data.weight / data.weight.sum()
    explainer, means, full_model = Explainer(model), np.zeros(len(model.features)), 0.0
    for place, rows in in_batches(table, data.rows):
        target, shares = np.atleast_2d(data.target)[:, place], all_shares[place]
        raw = model.score(inputs := model.reader.read(rows)).reshape(len(rows), -1)
        for block, contributions in explainer.blocks(inputs):
            for column in range(len(means)):
                costs = row_costs(loss, target[:, block], (raw[block] - contributions[:, column]).T)
                means[column] += (costs * shares[block]).sum()
        full_model += float((row_costs(loss, target, raw.T) * shares).sum())

    def reported(mean: float) -> float:
        return loss.reported(mean, raw.shape[1])

    changes = {
        name: reported(mean) - reported(full_model) for name, mean in zip(model.features, means.tolist(), strict=True)
    }
    return _largest_first(changes)


def _ranking_change(model: Ensemble, table: BatchedTable, data: LabelledRows) -> dict[str, float]:
    """`loss_change` for a ranker, by its metric of groups.

    A group's rows may lie in any batches, so all contributions are kept, in single precision.
    """
    raw, parts = np.empty(len(data.rows)), np.empty((len(model.features), len(data.rows)), np.float32)
    explainer = Explainer(model)
    for place, rows in in_batches(table, data.rows):
        raw[place] = model.score(inputs := model.reader.read(rows))
        for block, contributions in explainer.blocks(inputs):
            parts[:, place][:, block] = contributions[:, : len(parts), 0].T
    metric = primary_metric(model)
    full_model, *others = (
        metric_value(metric, model, data.target, raw - part, data.weight, data.groups, data.group_weight)
        for part in (0.0, *parts)
    )
    if full_model is None:
        raise InvalidInput(Problem(f"{metric} is undefined on these rows, as when no group's targets differ."))
    changes = (np.array(others, float) - full_model) * (-1 if read_metric(metric).larger_is_better else 1)
    return dict(zip(model.features, changes.tolist(), strict=True))


def _variances(tree: Tree) -> list[float]:
    if tree.divided is None:
        return [_variance_across(tree, depth) for depth in range(len(tree.splits))]
    return list(split_variances(np.array(tree.divided, np.int64), tree.leaf_values, tree.leaf_weights).tolist())


def _variance_across(tree: Tree, depth: int) -> float:
    """The variance of the tree's output that is lost by merging the leaves that differ only in this split.

    It is per unit of weight, so that stages trained on different numbers of rows can be added up.
    """
    values = tree.leaf_values.reshape(-1, 2, 2**depth, tree.leaf_values.shape[1])
    weights = tree.leaf_weights.reshape(-1, 2, 2**depth)
    left, right = weights[:, 0], weights[:, 1]
    pairs = left + right
    if not pairs.any():
        return 0.0
    gaps = np.square(values[:, 0] - values[:, 1]).sum(axis=-1)
    return float((gaps * left * (right / np.where(pairs > 0, pairs, 1))).sum() / pairs.sum())


def _largest_first(changes: dict[str, float]) -> dict[str, float]:
    return dict(sorted(changes.items(), key=lambda item: -item[1]))
