import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import precision_score

from gpu_core import InvalidInput, train
from gpu_core.explain.evaluation import evaluate
from tests.gpu_core.seeded_tables import mixed_table

LEARN, HELD_OUT = (mixed_table("Logloss", 400, seed=seed, weighted=True) for seed in (0, 1))


def counts(seed):
    x = np.random.default_rng(seed).random(200)
    return pa.table({"x": x, "y": np.random.default_rng(seed).poisson(np.exp(3 * x)), "w": 1 + np.arange(200) % 3})


def test_class_weights_do_not_flatter_precision():
    params = {"iterations": 20, "class_weights": [1, 10], "custom_metric": "Precision", "use_best_model": False}
    model = train(LEARN.drop_columns("w"), "y", params, eval_set=HELD_OUT, positive_label=1).model
    real = precision_score(HELD_OUT["y"], model.predict(HELD_OUT))
    flattered = precision_score(HELD_OUT["y"], model.predict(HELD_OUT), sample_weight=1 + 9 * HELD_OUT["y"].to_numpy())
    assert model.metrics["eval"]["Precision"] == pytest.approx(real)
    assert flattered > real + 0.2


@pytest.mark.parametrize(
    ("loss", "tables", "names"),
    [
        ("Poisson", counts, ["RMSE", "MSLE", "SMAPE", "R2", "Tweedie:variance_power=1.5"]),
        ("MAE", counts, ["RMSE", "MSLE", "Quantile:alpha=0.9", "Huber:delta=1;use_weights=false"]),
        ("RMSEWithUncertainty", counts, ["MAE", "SMAPE", "MedianAbsoluteError"]),
        ("Logloss", lambda seed: (LEARN, HELD_OUT)[seed], ["F1:proba_border=0.3", "MCC:use_weights=false"]),
    ],
)
def test_training_and_evaluation_agree_on_metrics_with_parameters(loss, tables, names):
    params = {"loss_function": loss, "iterations": 3, "learning_rate": 0.5, "custom_metric": names}
    model = train(tables(0), "y", params, eval_set=tables(1), weight="w").model
    evaluated = evaluate(model, tables(1), "w").metrics
    assert model.metrics["eval"] == pytest.approx({name: evaluated[name] for name in (loss, *names)}, rel=1e-9)


def test_a_metric_of_one_class_is_reported_for_each():
    model = train(
        mixed_table("MultiClass", 100), "y", {"loss_function": "MultiClass", "iterations": 1, "custom_metric": "Recall"}
    ).model
    assert list(model.metrics["learn"]) == ["MultiClass", *(f"Recall:class={k}" for k in range(len(model.classes)))]


def test_a_hint_decides_whether_the_learn_rows_get_a_metric():
    names = ["AUC", "AUC:hints=skip_train~false", "F1:hints=skip_train~true"]
    metrics = train(LEARN, "y", {"iterations": 1, "custom_metric": names}, eval_set=HELD_OUT).model.metrics
    assert (list(metrics["learn"]), list(metrics["eval"])) == (["Logloss", names[1]], ["Logloss", *names])


def test_metric_period_skips_metrics_and_never_changes_the_model():
    params = {"iterations": 14, "learning_rate": 1, "eval_metric": "AUC", "custom_metric": "F1"}
    every, some = (train(LEARN, "y", params | {"metric_period": n}, eval_set=HELD_OUT) for n in (1, 5))
    assert some.model.fingerprint == every.model.fingerprint
    assert [record.iteration for record in some.history.records if record.learn] == [0, 5, 10, 13]
    assert [record.iteration for record in some.history.records if "F1" in record.eval] == [0, 5, 10, 13]
    idle = train(LEARN, "y", params | {"metric_period": 5, "use_best_model": False}, eval_set=HELD_OUT)
    assert [record.iteration for record in idle.history.records if record.eval] == [0, 5, 10, 13]


@pytest.mark.parametrize(
    ("data", "metric", "message"),
    [
        ("MultiClass", "F1", "choose one with class=0"),
        ("MultiClass", "F1:class=9", "choose one with class=0"),
        ("MultiClass", "Accuracy:proba_border=0.2", "would have no effect"),
        ("MultiClass", "AUC:misclass_cost_matrix=0/1", "a cost for each two classes"),
        ("Logloss", "AUC:type=Mu", "must be Classic"),
        ("Logloss", "F1:class=0", "positive_label"),
        ("Logloss", "NDCG", "needs a group_id"),
        ("Logloss", "NDCG:top=0", "-1 for all"),
        ("Logloss", "F1:border=1", "no parameter 'border'"),
        ("RMSE", "Poisson", "does not fit the loss RMSE. Choose from RMSE, MAE"),
        ("RMSE", "Huber", "needs the parameter delta"),
        ("RMSE", "smape", "Did you mean 'SMAPE'"),
    ],
)
def test_a_metric_that_does_not_fit_is_refused_with_the_reason(data, metric, message):
    with pytest.raises(InvalidInput, match=message) as refusal:
        train(mixed_table(data, 50), "y", {"loss_function": data, "eval_metric": metric})
    assert [problem.field for problem in refusal.value.problems] == ["params.eval_metric"]


def test_a_target_outside_a_metrics_domain_is_refused_by_row():
    with pytest.raises(InvalidInput, match="MSLE needs a target from 0") as refusal:
        train({"x": [1, 2, 3, 4], "y": [1.5, 2.0, -3.0, 0.0]}, "y", {"custom_metric": "MSLE"})
    assert [(problem.column, problem.row) for problem in refusal.value.problems] == [("y", 3)]
