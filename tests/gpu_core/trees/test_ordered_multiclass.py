"""Ordered MultiClass against a loop over folds, since CatBoost is no oracle for it.

For one output, CatBoost scores a fold's tail with the body's leaves, as we do for any number. For several, it adds each
tail row to its leaf and then scores that row, which has then seen its own target. The loop does either.
"""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import train

ROWS, CLASSES, VALUES, L2 = 600, 3, 8, 3
PARAMS = {
    "loss_function": "MultiClass",
    "boosting_type": "Ordered",
    "iterations": 12,
    "depth": 2,
    "learning_rate": 0.5,
    "l2_leaf_reg": L2,
    "bootstrap_type": "No",
    "random_strength": 0,
    "has_time": True,
}
FOLDS = list(pairwise([12, 24, 48, 96, 192, 384, ROWS]))

_random = np.random.default_rng(0)
X = _random.integers(VALUES, size=(ROWS, 4)).astype(float)
Y = np.digitize(np.sin(X[:, 0]) + (X[:, 1] - X[:, 2]) / 4 + _random.logistic(size=ROWS) / 2, [-0.6, 0.6])


def derivatives(scores):
    p = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    return np.eye(CLASSES)[Y[: len(p)]] - p, p[:, :, None] * (np.eye(CLASSES) - p[:, None, :])


def cosine(leaves, gradients):
    products = squares = 0.0
    for (body, end), gradient in zip(FOLDS, gradients, strict=True):
        members = np.eye(leaves.max() + 1)[leaves[:end]].T
        values = members[:, :body] @ gradient[:body] / (members[:, :body].sum(axis=1, keepdims=True) + L2)
        products += (values * (members[:, body:] @ gradient[body:])).sum()
        squares += (values**2 * members[:, body:].sum(axis=1, keepdims=True)).sum()
    return products / np.sqrt(squares)


def add_tree(scores, leaves, body, tail_sees_itself):
    gradient, hessian = derivatives(scores)
    positions = np.arange(len(scores))
    for leaf in np.unique(leaves):
        rows = positions[leaves[positions] == leaf]
        seen = rows[None, :] <= np.maximum(rows * tail_sees_itself, body - 1)[:, None]
        curvature = np.tensordot(seen, hessian[rows], 1) + L2 * np.eye(CLASSES)
        scores[rows] += PARAMS["learning_rate"] * np.linalg.solve(curvature, (seen @ gradient[rows])[..., None])[..., 0]


def boost(tail_sees_itself):
    score_sets = [np.zeros((end, CLASSES)) for _, end in FOLDS]
    model = np.zeros((ROWS, CLASSES))
    for _ in range(PARAMS["iterations"]):
        gradients, leaves = [derivatives(score_set)[0] for score_set in score_sets], np.zeros(ROWS, int)
        for _ in range(PARAMS["depth"]):
            candidates = [2 * leaves + (column > border) for column in X.T for border in range(VALUES - 1)]
            leaves = candidates[np.argmax([cosine(candidate, gradients) for candidate in candidates])]
        for score_set, (body, _) in zip(score_sets, FOLDS, strict=True):
            add_tree(score_set, leaves, body, tail_sees_itself)
        add_tree(model, leaves, ROWS, False)
    return model


def test_catboost_lets_a_tail_row_see_its_own_target():
    oracle = pytest.importorskip("catboost").CatBoost(
        PARAMS | {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    )
    theirs = oracle.fit(X, Y).predict(X, prediction_type="RawFormulaVal")
    assert np.abs(theirs - boost(tail_sees_itself=True)).max() < 1e-4
    assert np.abs(theirs - boost(tail_sees_itself=False)).max() > 0.01


def test_our_tails_are_scored_by_their_bodies_alone():
    table = pa.table({f"x{number}": column for number, column in enumerate(X.T)} | {"y": Y})
    assert np.abs(train(table, "y", PARAMS).model.predict_raw(table) - boost(tail_sees_itself=False)).max() < 1e-4
