"""What each class weighs in training, by whichever option says so."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.fixed_point import exact_sum
from gpu_core.data.cells import as_floats
from gpu_core.data.labels import label_text
from gpu_core.data.task import encode_targets
from gpu_core.plan import Plan


def class_weights(plan: Plan) -> NDArray[np.float64] | None:
    """By the number of the class, or None if all weigh 1."""
    options, labels = plan.options, plan.labels
    if labels is None:
        return None
    if options.class_weights:
        return np.array([options.class_weights[label_text(label)] for label in labels.classes])
    if options.scale_pos_weight not in (None, 1):
        return np.array([1.0, options.scale_pos_weight])
    if options.auto_class_weights in (None, "None"):
        return None
    [classes] = encode_targets(plan.learn, plan.roles, labels)
    weight = np.ones(len(classes)) if plan.roles.weight is None else as_floats(plan.learn.column(plan.roles.weight))
    totals = np.array([exact_sum(weight[classes == number]) for number in range(len(labels.classes))])
    ratios: NDArray[np.float64] = totals.max() / np.where(totals > 0, totals, totals.max())
    return np.sqrt(ratios) if options.auto_class_weights == "SqrtBalanced" else ratios
