"""Each loss's derivatives, and what its defaults learn."""

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import InvalidInput, train
from gpu_core.backends.constants import LossKind
from gpu_core.backends.contracts.leaves import LeafScales
from gpu_core.backends.contracts.raw_scores import RawScores, Span
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.objectives.losses import read_loss

ROWS = 50


@pytest.mark.parametrize(
    "description",
    [
        *("RMSE", "MultiRMSE", "MAE", "Quantile:alpha=0.9", "MultiQuantile:alpha=0.1,0.7", "MAPE", "Huber:delta=1"),
        *("Expectile:alpha=0.2", "Lq:q=3.5", "LogCosh", "Poisson", "Tweedie:variance_power=1.3", "RMSEWithUncertainty"),
        *("Logloss", "CrossEntropy", "MultiLogloss", "MultiClass", "MultiClassOneVsAll"),
    ],
)
def test_derivatives_agree_with_finite_differences(description):
    rng, backend, loss = np.random.default_rng(0), CpuBackend(), read_loss(description)
    target_count = 2 if loss.output in ("values", "multilabel") else 1
    dimensions = loss.dimensions(target_count, 3)
    targets = rng.integers(0, 2 if loss.kind == LossKind.LOGISTIC else 3, (target_count, ROWS)).astype(float)
    scores, weight = rng.normal(size=(dimensions, ROWS)), rng.uniform(0, 2, ROWS)
    if loss.output == "normal":
        scores[1] = 0  # Only at a variance of 1 is the mean's gradient the likelihood's.
    row_loss = loss.row_loss(dimensions, {LossKind.POWER: 1e9, LossKind.NORMAL: 1.0}.get(loss.kind, 0.0))
    raw_scores, span = RawScores(scores, targets, weight, weight, np.zeros(ROWS, np.uint16)), Span(0, 0, 0, ROWS, ROWS)

    def sums(values):
        scales, active = LeafScales(2.0**40, 2.0**40, 2.0**40, 2.0**50), np.ones((1, 1), bool)
        return (
            backend.sum_leaves(row_loss, raw_scores, np.array([span]), values[None, None], active, scales)[0, 0]
            / 2.0**40
        )

    slopes = np.array([(sums(-step) - sums(step)) / 2e-4 for step in 1e-4 * np.eye(dimensions)])
    curvature = slopes[:, 1 : 1 + dimensions]
    _, gradient, hessian = np.split(sums(np.zeros(dimensions)), [1, 1 + dimensions])
    close = {"rel": 1e-6, "abs": 1e-5}
    assert gradient == pytest.approx(slopes[:, 0], **close)
    full = loss.kind == LossKind.SOFTMAX
    assert hessian == pytest.approx(curvature[np.tril_indices(dimensions)] if full else np.diag(curvature), **close)

    by_row = np.empty((2 * dimensions, ROWS))
    backend.compute_derivatives(row_loss, raw_scores, span, 1e9, by_row, 0, backend.new_magnitudes(1, ROWS)[0])
    assert by_row.sum(axis=1) == pytest.approx([*gradient, *np.diag(curvature)], **close)


def prices(scale, rows=2000):
    rng = np.random.default_rng(0)
    x = rng.random((2, rows))
    mean = np.exp(2 * x[0]) + 3 * (x[1] > 0.5)
    return pa.table({"a": x[0], "b": x[1], "y": scale * (mean + rng.normal(0, 0.2, rows))}), scale * mean


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    "loss",
    [
        *("MAE", "MAPE", "Quantile:alpha=0.6", "Huber:delta=1", "Expectile:alpha=0.6", "Lq:q=1.2", "Lq:q=3", "LogCosh"),
        *("Poisson", "Tweedie:variance_power=1.5", "RMSEWithUncertainty"),
    ],
)
def test_defaults_converge_on_a_target_of_any_scale(loss, scale):
    table, truth = prices(scale)
    loss = loss.format(scale=scale)  # A parameter in the target's units may be written `{scale}`.
    raw = train(
        table, "y", {"loss_function": loss, "iterations": 120, "depth": 3, "learning_rate": 0.1}
    ).model.predict_raw(table)
    predicted = np.exp(raw) if read_loss(loss).output == "log_value" else raw.reshape(len(raw), -1)[:, 0]
    assert np.abs(predicted - truth).mean() < 0.05 * truth.std()
    if raw.ndim == 2:
        assert np.exp(np.median(raw[:, 1])) == pytest.approx(0.2 * scale, rel=0.3)


@pytest.mark.parametrize("alpha", [0.1, 0.5, 0.85])
def test_exact_leaves_are_weighted_quantiles(alpha):
    rng = np.random.default_rng(1)
    side, weight = rng.integers(0, 2, 500), rng.integers(1, 6, 500)
    target = (10 * side + rng.normal(size=500) - 1).astype(np.float32)
    params = {"loss_function": f"Quantile:alpha={alpha};delta=0", "iterations": 1, "depth": 1, "learning_rate": 1}
    table = pa.table({"side": side, "y": target, "w": weight})
    model = train(table, "y", params | {"boost_from_average": False}, weight="w").model
    expected = [
        np.quantile(np.repeat(target, weight * (side == each)), alpha, method="inverted_cdf") for each in (0, 1)
    ]
    assert model.predict_raw({"side": [0, 1]}).tolist() == expected


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"loss_function": "Poisson"}, "row 2 .*Poisson needs a target from 0"),
        ({"loss_function": "Huber"}, "needs the parameter delta"),
        ({"loss_function": "Quantile:alpha=1.5"}, "alpha=1.5 does not suit Quantile"),
        ({"loss_function": "Quantile:alfa=0.5"}, "no parameter 'alfa'"),
        ({"loss_function": "MAE", "leaf_estimation_method": "Newton"}, "MAE cannot have Newton leaves"),
        ({"loss_function": "RMSE", "leaf_estimation_method": "Exact"}, "RMSE cannot have Exact leaves"),
        ({"loss_function": "MAE", "score_function": "NewtonL2"}, "needs a second derivative"),
    ],
)
def test_what_a_loss_cannot_do_is_refused(params, cause):
    with pytest.raises(InvalidInput, match=f"(?i){cause}"):
        train({"x": [1, 2, 3], "y": [1.5, -2.0, 3.0]}, "y", params)
