import numpy as np
import pyarrow as pa
import pytest

from gpu_core import InvalidInput, load_model, train
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import plan_refit, plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.seeded_tables import mixed_table

STEADY = {"bootstrap_type": "No", "random_strength": 0, "learning_rate": 0.2}


@pytest.mark.parametrize("loss", ["RMSE", "Logloss", "MultiClass"])
def test_continuing_on_the_same_numbers_equals_one_longer_run(loss):
    table, params = mixed_table(loss, 600).select(["a", "b", "y"]), STEADY | {"loss_function": loss, "depth": 3}
    first = train(table, "y", params | {"iterations": 6}).model
    continued = train(table, "y", STEADY | {"iterations": 4, "depth": 3}, init_model=first).model
    assert continued.tree_count == 10
    whole = train(table, "y", params | {"iterations": 10}).model
    assert continued.predict_raw(table) == pytest.approx(whole.predict_raw(table), abs=1e-9)


def test_new_trees_may_use_new_columns_and_the_file_keeps_both_stages(tmp_path):
    old, new = mixed_table("Logloss", 800).drop_columns("large"), mixed_table("Logloss", 800, seed=1)
    first = train(old, "y", {"iterations": 20}).model
    params = {"iterations": 20, "learning_rate": 0.2, "ignored_features": ["a"]}
    result = train(new, "y", params, eval_fraction=0.3, init_model=first)
    assert result.model.features == ("a", "b", "flag", "gaps", "large", "small")
    assert result.model.metrics["eval"]["Logloss"] < 0.95 * result.history.records[0].eval["Logloss"]
    result.model.save(tmp_path / "model")
    assert np.array_equal(load_model(tmp_path / "model").predict_raw(new), result.model.predict_raw(new))


def test_classes_keep_their_order_when_the_rarer_one_changes():
    def table(rare, common):
        return pa.table({"x": np.arange(40.0), "y": [rare] * 10 + [common] * 30})

    first = train(table("churn", "stay"), "y", {"iterations": 2}).model
    assert train(table("stay", "churn"), "y", {"iterations": 2}, init_model=first).model.classes == ("stay", "churn")


@pytest.mark.parametrize(
    ("change", "params", "words"),
    [
        (lambda table: table.drop_columns("a"), {}, "needs the column 'a'"),
        (lambda table: table, {"cat_features": ["a"]}, "reads 'a' as numeric"),
        (lambda table: table, {"loss_function": "RMSE"}, "trained with Logloss"),
        (lambda table: table, {"boost_from_average": True}, "replace the start"),
        (lambda table: table.drop_columns("y").append_column("y", [[0, 7] * 50]), {}, "cannot learn 7"),
    ],
)
def test_what_the_model_cannot_go_on_with_is_named(change, params, words):
    table = mixed_table("Logloss", 100)
    with pytest.raises(InvalidInput, match=words):
        train(change(table), "y", params, init_model=train(table, "y", {"iterations": 2}).model)


def test_refit_equals_training_on_every_row_with_the_chosen_tree_count():
    table = mixed_table("RMSE", 500)
    plan = plan_training(table, Roles("y"), {"iterations": 50, "early_stopping_rounds": 3}, eval_fraction=0.2)
    refit = run_training(plan_refit(plan, 7)).model
    assert refit.params["learning_rate"] == plan.options.learning_rate
    assert refit.fingerprint == train(table, "y", refit.params).model.fingerprint
    assert refit.tree_count == 7
