"""Past `MOST_COUPLED_CLASSES`, leaves and CTRs cost no more than in proportion to the classes."""

import numpy as np
import pyarrow as pa

from gpu_core import train
from gpu_core.backends.constants import MOST_COUPLED_CLASSES
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import plan_training
from gpu_core.training.reading import read_dataset

CLASSES = MOST_COUPLED_CLASSES + 6
LABELS = np.arange(1400) % CLASSES


def test_each_class_takes_its_own_newton_step():
    params = {"loss_function": "MultiClass", "iterations": 1, "depth": 1, "learning_rate": 1, "l2_leaf_reg": 3}
    [tree] = train(pa.table({"x": LABELS < 20, "y": LABELS}), "y", params).model.stages[0].trees

    for leaf, labels in enumerate((LABELS[LABELS >= 20], LABELS[LABELS < 20])):
        gradient = np.bincount(labels, minlength=CLASSES) - len(labels) / CLASSES
        curvature = len(labels) / CLASSES * (1 - 1 / CLASSES)
        np.testing.assert_allclose(tree.leaf_values[leaf], gradient / (curvature + 3), rtol=1e-6)


def test_a_category_gets_few_ctrs_and_is_still_learned():
    table = pa.table({"group": (LABELS // 7).astype(str), "y": LABELS})
    params = {"loss_function": "MultiClass", "iterations": 30, "learning_rate": 0.3}
    [(columns, _)] = read_dataset(plan_training(table, Roles("y"), params)).ctrs.simple
    assert len(columns.ctrs) <= 16
    assert (train(table, "y", params).model.predict(table) // 7 == LABELS // 7).all()
