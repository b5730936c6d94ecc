import pickle

import numpy as np
import pytest
from sklearn.base import clone

from boostyard.estimators import BoostyardClassifier, BoostyardRegressor
from gpu_core import Callback, CustomMetric, CustomObjective, InvalidInput, PluginError, load_model, train
from gpu_core.dataset.roles import Roles
from gpu_core.explain.evaluation import evaluate
from gpu_core.explain.importance import loss_change
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.example_plugin import FOLDER, Focal, Profit
from tests.gpu_core.seeded_tables import mixed_table
from tests.gpu_core.sharding import run_sharded

BINARY, HELD_OUT = mixed_table("Logloss", 300, weighted=True), mixed_table("Logloss", 200, seed=1, weighted=True)
NUMBERS = mixed_table("RMSE", 200)
FEW = {"iterations": 4, "learning_rate": 0.3, "depth": 3}


class Squares(CustomObjective):
    def evaluate(self, target, raw):
        return (raw - target) ** 2 / 2, raw - target, np.ones(len(raw))


class EachClass(CustomObjective):
    output = "one_vs_all"

    def evaluate(self, target, raw):
        own, p = target[:, None] == np.arange(raw.shape[1]), 1 / (1 + np.exp(-raw))
        return (np.logaddexp(0, raw) - own * raw).sum(axis=1), p - own, p * (1 - p)


@pytest.mark.parametrize(
    ("plugin", "loss", "data", "params"),
    [
        (Squares(), "RMSE", "RMSE", {}),
        (Squares(), "RMSE", "RMSE", {"boosting_type": "Ordered", "leaf_estimation_method": "Gradient"}),
        (Focal(gamma=0), "Logloss", "Logloss", {"leaf_estimation_iterations": 4, "score_function": "NewtonL2"}),
        (EachClass(), "MultiClassOneVsAll", "MultiClass", {}),
    ],
)
def test_a_plugin_that_repeats_a_built_in_loss_trains_its_model(plugin, loss, data, params):
    table = mixed_table(data, 300, weighted=True)
    own, built_in = (train(table, "y", FEW | params | {"loss_function": each}, weight="w") for each in (plugin, loss))
    assert own.model.predict_raw(table) == pytest.approx(built_in.model.predict_raw(table), abs=1e-6)


def test_the_examples_derivatives_agree_with_finite_differences():
    target, raw, step = np.arange(40) % 2 * 1.0, np.linspace(-6, 6, 40), 1e-5
    below, at, above = (Focal(gamma=1.5).evaluate(target, raw + shift) for shift in (-step, 0, step))
    for order in (1, 2):
        assert at[order] == pytest.approx((above[order - 1] - below[order - 1]) / (2 * step), abs=1e-7)


def test_a_custom_metric_picks_the_best_iteration_and_the_model_predicts_without_its_plugins(tmp_path):
    params = FEW | {"iterations": 12, "loss_function": Focal(), "eval_metric": Profit(gain=2)}
    model = train(BINARY, "y", params, eval_set=HELD_OUT, weight="w").model
    profits = [record["Profit:gain=2.0;cost=1.0"] for record in model.history["eval"]]
    called, positive = (
        np.asarray(labels) == model.positive_label for labels in (model.predict(HELD_OUT), HELD_OUT["y"])
    )
    assert max(profits) == pytest.approx(np.average(called * (2 * positive - 1), weights=HELD_OUT["w"]))
    assert evaluate(model, HELD_OUT, "w").metrics[model.loss] == pytest.approx(model.metrics["eval"][model.loss])
    assert max(loss_change(model, HELD_OUT).values()) > 0

    model.save(tmp_path / "model")
    for loaded in (load_model(tmp_path / "model"), pickle.loads(pickle.dumps(load_model(tmp_path / "model")))):
        assert np.array_equal(loaded.predict_proba(HELD_OUT), model.predict_proba(HELD_OUT))
    assert "AUC" in evaluate(loaded, HELD_OUT).metrics
    with pytest.raises(InvalidInput, match="'Focal' is not a supported"):
        loss_change(loaded, HELD_OUT)
    continued = train(BINARY, "y", FEW | {"loss_function": Focal()}, weight="w", init_model=loaded).model
    assert continued.tree_count == model.tree_count + 4


def test_a_plugin_resumes_from_a_snapshot_of_the_same_parameters(tmp_path):
    class Stop(Callback):
        def after_iteration(self, record):
            return record.iteration == 1

    params, file = FEW | {"loss_function": Focal()}, tmp_path / "snapshot"
    train(BINARY, "y", params, snapshot_file=file, callbacks=[Stop()])
    assert (
        train(BINARY, "y", params, snapshot_file=file).model.fingerprint == train(BINARY, "y", params).model.fingerprint
    )
    with pytest.raises(InvalidInput, match="other options"):
        train(BINARY, "y", FEW | {"loss_function": Focal(gamma=1)}, snapshot_file=file)


def test_estimators_take_the_object_and_can_be_cloned_and_pickled():
    numbers, target = np.arange(60.0)[:, None] // 2, np.arange(60) // 20
    fitted = clone(BoostyardRegressor(loss_function=Squares(), **FEW)).fit(numbers, target)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(numbers), fitted.predict(numbers))
    with pytest.raises(ValueError, match="use BoostyardRegressor"):
        BoostyardClassifier(loss_function=Squares()).fit(numbers, target)


def test_the_manuals_example_runs():
    names = {}
    exec((FOLDER.parents[1] / "docs/how-to/plugins.md").read_text().split("```python")[1].split("```")[0], names)
    assert np.mean(names["model"].predict(names["table"])) > np.mean(names["table"]["y"]) + 0.5


def test_shards_change_nothing():
    plan = plan_training(NUMBERS, Roles("y"), FEW | {"loss_function": Squares(), "max_ctr_complexity": 1})
    assert run_sharded(plan, 3).model.fingerprint == run_training(plan).model.fingerprint


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda raw: {}["price"], "raised KeyError: 'price'"),
        (lambda raw: raw.fill(0), "raised ValueError: .*read-only"),
        (lambda raw: (raw, raw * np.nan, raw), "returned nan as a gradient"),
        (lambda raw: (raw, raw, 1.0), r"returned a Hessian of float64 in shape \(\), not numbers in shape \(200,\)"),
        (lambda raw: (raw, np.sin(np.arange(len(raw))), 1 + 1e9 * (raw - raw[0]) ** 2), "returned a derivative over"),
        (lambda raw: (raw, raw), "must return three arrays"),
    ],
)
def test_a_broken_objective_fails_with_its_own_message(answer, message):
    class Broken(CustomObjective):
        def evaluate(self, target, raw):
            return answer(raw)

    with pytest.raises(PluginError, match=f"The plug-in Broken {message}"):
        train(NUMBERS, "y", FEW | {"loss_function": Broken()})


@pytest.mark.parametrize(("answer", "message"), [(lambda: 1 / 0, "raised ZeroDiv"), (lambda: np.nan, "returned nan")])
def test_a_broken_metric_fails_with_its_own_message(answer, message):
    class Broken(CustomMetric):
        def evaluate(self, target, raw, weight):
            return answer()

    with pytest.raises(PluginError, match=f"The plug-in Broken {message}"):
        train(NUMBERS, "y", FEW | {"custom_metric": Broken()})


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"eval_metric": Profit()}, "does not fit the loss RMSE"),
        ({"loss_function": Profit()}, "'Profit' is not a supported loss"),
        ({"loss_function": Squares}, "an instance of a CustomObjective"),
        ({"loss_function": Squares(), "leaf_estimation_method": "Exact"}, "cannot have Exact leaves"),
    ],
)
def test_a_plugin_in_the_wrong_place_is_refused(params, message):
    with pytest.raises(InvalidInput, match=message):
        train(NUMBERS, "y", params)
