"""How much each feature matters on labelled rows."""

import numpy as np

from gpu_core.errors import InvalidInput, Problem
from gpu_core.explain.batches import BatchedTable, in_batches
from gpu_core.explain.labelled import labelled
from gpu_core.model.inputs import read_inputs
from gpu_core.model.model import Model
from gpu_core.objectives.loss_metric import row_costs
from gpu_core.objectives.losses import read_loss


def loss_change(model: Model, table: BatchedTable, weight: str | None = None) -> dict[str, float]:
    """How much the model's loss on `table` rises when a feature's SHAP values are taken out of the scores.

    A negative value marks a feature that does harm on these rows.
    """
    try:
        loss = read_loss(model.loss)
    except ValueError as error:
        raise InvalidInput(Problem(f"This importance needs the model's loss, a plug-in, and {error}")) from None
    known = labelled(model, table, weight)
    known.require_rows(model)
    all_shares = known.weight / known.weight.sum()
    means, whole = np.zeros(len(model.features)), 0.0
    for place, rows in in_batches(table, known.rows):
        target, shares = np.atleast_2d(known.target)[:, place], all_shares[place]
        raw = model.predict_raw(rows).reshape(len(rows), -1)
        for block, contributions in model.explainer.blocks(read_inputs(rows, model.columns, model.baseline)):
            for column in range(len(means)):
                costs = row_costs(loss, target[:, block], (raw[block] - contributions[:, column]).T)
                means[column] += (costs * shares[block]).sum()
        whole += float((row_costs(loss, target, raw.T) * shares).sum())

    def finished(mean: float) -> float:
        return loss.reported(mean, raw.shape[1])

    changes = {
        name: finished(mean) - finished(whole) for name, mean in zip(model.features, means.tolist(), strict=True)
    }
    return dict(sorted(changes.items(), key=lambda item: -item[1]))
