"""What each kind of output predicts, and training on several targets."""

from functools import cache
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import InvalidInput, load_model, train
from gpu_core.explain.evaluation import evaluate
from gpu_core.explain.importance import loss_change
from gpu_core.explain.metrics import best_constant

ROWS = 400
QUICK = {"iterations": 25, "depth": 3, "learning_rate": 0.3}
QUANTILES = "MultiQuantile:alpha=0.9,0.5,0.55"
TARGETS = {
    "Quantile:alpha=0.9": "amount",
    "Poisson": "amount",
    "Tweedie:variance_power=1.5": "amount",
    QUANTILES: "amount",
    "RMSEWithUncertainty": "amount",
    "MultiRMSE": ("amount", "debt"),
    "MultiLogloss": ("high", "late"),
    "MultiClassOneVsAll": "grade",
}


def make_table():
    rng = np.random.default_rng(0)
    x, shop = rng.random(ROWS).astype(np.float32), rng.integers(0, 5, ROWS)
    amount = 100 + 50 * x + 5 * shop + rng.normal(0, 4, ROWS)
    targets = {
        "amount": amount,
        "debt": -30 * x + rng.normal(0, 1, ROWS),
        "high": amount > 135,
        "late": (shop + rng.normal(size=ROWS) > 3).astype(int),
        "grade": np.array(["low", "fair", "good"])[np.digitize(amount, [125, 145])],
    }
    return pa.table({"x": x, "shop": np.char.add("s", shop.astype(str)), **targets})


TABLE = make_table()


def table_for(target):
    return TABLE.select(["x", "shop", *np.atleast_1d(target).tolist()])


@cache
def trained(loss):
    table = table_for(TARGETS[loss])
    return train(table, TARGETS[loss], QUICK | {"loss_function": loss, "use_best_model": False}, eval_set=table).model


@pytest.mark.parametrize("loss", TARGETS)
def test_a_saved_model_predicts_explains_and_is_judged(loss, tmp_path):
    trained(loss).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert (model.target, model.fingerprint) == (TARGETS[loss], trained(loss).fingerprint)
    assert model.predict(TABLE).tolist() == trained(loss).predict(TABLE).tolist()
    assert model.predict(TABLE[7:8]).tolist() == model.predict(TABLE)[7:8].tolist()
    assert model.predict(TABLE[:0]).shape == (0, *model.predict(TABLE).shape[1:])
    explanation = model.explain(TABLE)
    total = explanation.base_value + explanation.contributions.sum(axis=1)
    assert total.squeeze() == pytest.approx(model.predict_raw(TABLE))
    assert evaluate(model, TABLE).metrics[loss] == pytest.approx(model.metrics["eval"][loss], rel=1e-5)
    assert loss_change(model, TABLE)["x"] > 0


@pytest.mark.parametrize("loss", ["Poisson", "Tweedie:variance_power=1.5"])
def test_a_rate_is_predicted_and_charted_on_the_targets_scale(loss):
    model = trained(loss)
    assert model.predict(TABLE) == pytest.approx(np.exp(model.predict_raw(TABLE)), rel=1e-10)
    for point in evaluate(model, TABLE).calibration:
        assert point.predicted == pytest.approx(point.observed, rel=0.03)


def test_quantiles_keep_their_order_and_never_cross():
    model = trained(QUANTILES)
    raw, predicted = model.predict_raw(TABLE), model.predict(TABLE)
    assert model.output_names == ("0.9", "0.5", "0.55")
    assert (raw[:, 1] > raw[:, 2]).any()
    assert predicted[:, [1, 2, 0]].tolist() == np.sort(raw, axis=1).tolist()
    below = (TABLE["amount"].to_numpy()[:, None] <= predicted).mean(axis=0)
    assert below == pytest.approx([0.9, 0.5, 0.55], abs=0.08)
    assert [point.observed for point in evaluate(model, TABLE).calibration] == pytest.approx(sorted(below))


def test_uncertainty_is_a_standard_deviation():
    model = trained("RMSEWithUncertainty")
    mean, std = model.predict(TABLE).T
    assert model.output_names == ("mean", "std")
    assert np.median(std) == pytest.approx(4, rel=0.25)
    for point in evaluate(model, TABLE).calibration:
        bound = mean + NormalDist().inv_cdf(point.predicted) * std
        assert point.observed == pytest.approx((TABLE["amount"].to_numpy() <= bound).mean())


@pytest.mark.parametrize("loss", ["MultiLogloss", "MultiClassOneVsAll"])
def test_each_label_has_a_probability_of_its_own(loss):
    model = trained(loss)
    assert model.predict_proba(TABLE) == pytest.approx(1 / (1 + np.exp(-model.predict_raw(TABLE))))
    truth = np.column_stack([TABLE[name] for name in model.targets]).squeeze()
    assert (model.predict(TABLE) == truth).mean() > 0.8
    assert np.sum(evaluate(model, TABLE).confusion_matrix.counts) == truth.size


@pytest.mark.parametrize(
    ("target", "loss"),
    [(["high", "late"], "MultiLogloss"), (["high", "debt"], "MultiRMSE"), (["debt"], "RMSE")],
)
def test_a_list_of_targets_decides_the_loss(target, loss):
    model = train(table_for(target), target, {"iterations": 1}).model
    assert (model.loss, model.targets, model.features) == (loss, tuple(target), ("shop", "x"))


def test_a_row_that_lacks_one_of_its_targets_is_left_out():
    target = TARGETS["MultiRMSE"]
    gapped = table_for(target).set_column(3, "debt", pa.array([None, *TABLE["debt"].to_pylist()[1:]]))
    result = train(gapped, target, QUICK)
    assert result.model.fingerprint == train(gapped[1:], target, QUICK).model.fingerprint
    assert "'debt' is blank in 1 of 400" in result.warnings[0]
    assert evaluate(result.model, gapped).rows == ROWS - 1


def test_several_targets_are_held_out_and_continued():
    first, target = trained("MultiRMSE"), TARGETS["MultiRMSE"]
    result = train(table_for(target), target, QUICK | {"use_best_model": False}, init_model=first, eval_fraction=0.2)
    assert result.model.tree_count == 50
    assert result.eval_scores.shape[1] == 2
    assert result.model.metrics["learn"]["MultiRMSE"] < first.metrics["learn"]["MultiRMSE"]
    with pytest.raises(InvalidInput, match="neither they nor their order can change"):
        train(table_for(target), target[::-1], QUICK, init_model=first)


def test_a_copy_of_any_target_is_noticed():
    table = table_for(["amount", "late"]).append_column("was_late", TABLE["late"])
    assert "'was_late' copies the target" in train(table, ["amount", "late"], {"iterations": 1}).warnings[0]


@pytest.mark.parametrize(
    ("target", "loss", "cause"),
    [
        ([], None, "list of targets is empty"),
        (["debt", "debt"], None, "'debt' is listed twice"),
        (["debt", "amout"], None, "no column 'amout'"),
        (["debt", "grade"], None, "'grade' is categorical"),
        (["debt", "amount"], "MAE", "MAE learns one target, not 2"),
        ("debt", "MultiRMSE", "needs a list of two or more"),
        (["late", "amount"], "MultiLogloss", "Row 1 of column 'amount'.*from 0 to 1"),
    ],
)
def test_targets_that_do_not_fit_are_refused(target, loss, cause):
    with pytest.raises(InvalidInput, match=cause):
        train(TABLE, target, {"loss_function": loss})


@pytest.mark.parametrize(
    ("loss", "metric", "expected"),
    [
        ("Poisson", "Poisson", lambda y: np.log(y.mean())),
        ("Poisson", "MAE", lambda y: np.log(np.median(y))),
        ("Quantile:alpha=0.9", "Quantile:alpha=0.9", lambda y: np.quantile(y, 0.9)),
        ("Quantile:alpha=0.9", "MSLE", lambda y: np.expm1(np.log1p(y).mean())),
        (QUANTILES, QUANTILES, lambda y: np.quantile(y, [0.9, 0.5, 0.55])),
        ("RMSEWithUncertainty", "RMSEWithUncertainty", lambda y: [y.mean(), np.log(y.std())]),
    ],
)
def test_the_constant_to_beat_is_the_best_by_the_metric(loss, metric, expected):
    target = TABLE["amount"].to_numpy()
    assert best_constant(metric, trained(loss), target, np.ones(ROWS))[0] == pytest.approx(expected(target), rel=2e-3)
