"""Borders beyond a byte, options of single features, and the short ways to weigh classes."""

import numpy as np
import pytest

from gpu_core import InvalidInput, train
from gpu_core.dataset.roles import Roles
from gpu_core.exports.formats import EXPORTS
from gpu_core.model.trees import CtrSplit, FloatSplit
from gpu_core.training.plan import plan_training
from gpu_core.training.reading import read_dataset
from tests.gpu_core.seeded_tables import mixed_table
from tests.gpu_core.training.test_catboost_oracle import catboost, largest_difference


@pytest.mark.parametrize("border", [254, 255, 509, 510, 65_534])
def test_any_of_65535_borders_can_be_the_split(border):
    x = np.arange(65_536.0)
    params = {"iterations": 1, "depth": 1, "border_count": 65_535, "random_strength": 0, "bootstrap_type": "No"}
    result = train({"x": x, "y": (x > border) + 0.0}, "y", params | {"loss_function": "RMSE", "l2_leaf_reg": 0})
    [tree] = result.model.stages[0].trees
    assert tree.splits == (FloatSplit(0, border + 0.5),)
    assert tree.leaf_weights.tolist() == [border + 1, 65_535 - border]


@pytest.mark.parametrize("option", [{"border_count": 1000}, {"model_shrink_rate": 0.5}])
def test_rows_score_in_training_as_in_prediction(option):
    table = mixed_table("RMSE", 1500)
    params = {"iterations": 15, "model_size_reg": 0, "use_best_model": False} | option
    result = train(table[:1200], "y", params, eval_set=table[1200:])
    error = np.sqrt(np.mean((result.eval_scores - table["y"].to_numpy()[1200:]) ** 2))
    assert result.history.records[-1].eval["RMSE"] == pytest.approx(error)


def test_a_feature_with_hundreds_of_used_borders_survives_export_to_catboost(tmp_path):
    x = np.random.default_rng(0).random(2000).astype(np.float32)
    params = {"iterations": 100, "border_count": 2000, "random_strength": 100}
    model = train({"x": x, "y": np.sin(300 * x)}, "y", params).model
    assert len({split for tree in model.stages[0].trees for split in tree.splits}) > 255
    EXPORTS["catboost"].write(model, tmp_path / "model.json")
    exported = catboost.CatBoost().load_model(tmp_path / "model.json", format="json")
    np.testing.assert_allclose(exported.predict(x[:, None]), model.predict({"x": x}), atol=1e-9)


def test_a_feature_can_have_its_own_quantization():
    own = ["0:border_count=300", "gaps:nan_mode=Max,border_count=4:border_type=Uniform"]
    params = {"border_count": 9, "per_float_feature_quantization": own}
    plan = plan_training(mixed_table("RMSE", 500), Roles("y"), params)
    features = read_dataset(plan).features
    assert plan.options.per_float_feature_quantization[0] == "a:border_count=300"
    assert [len(borders) for borders in features.borders] == [300, 9, 4]
    assert features.space.numeric[2].missing_is_largest
    assert np.diff(features.borders[2][:3], 2) == pytest.approx(0, abs=1e-6)


def test_missing_values_can_be_forbidden_or_allowed_in_one_feature():
    table, option = mixed_table("RMSE", 100), "per_float_feature_quantization"
    plan_training(table, Roles("y"), {"nan_mode": "Forbidden", option: "gaps:nan_mode=Min"})
    with pytest.raises(InvalidInput, match="Forbidden"):
        plan_training(table, Roles("y"), {option: "gaps:nan_mode=Forbidden"})


@pytest.mark.parametrize(
    ("loss", "params"),
    [
        ("RMSE", {"feature_weights": {0: 0.3, 3: 2}}),
        ("RMSE", {"feature_weights": "(0.5,1,1,3)", "score_function": "L2"}),
        ("RMSE", {"per_float_feature_quantization": ["1:border_count=3,border_type=Uniform"]}),
        ("RMSE", {"model_shrink_rate": 0.3, "boost_from_average": False}),
        ("Logloss", {"scale_pos_weight": 4}),
        ("Logloss", {"auto_class_weights": "SqrtBalanced"}),
        ("MultiClass", {"auto_class_weights": "Balanced"}),
    ],
)
def test_predictions_match_catboost(loss, params):
    steps = {"iterations": 10, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 1}
    # CatBoost balances classes by their total weights cut to whole numbers.
    assert largest_difference(loss, params | steps, weighted="auto_class_weights" not in params) < 1e-4


def test_a_feature_of_weight_0_is_never_split_even_in_a_combination():
    params = {"iterations": 20, "model_size_reg": 0, "feature_weights": {"a": 0, "flag": 0, "large": 0}}
    [stage] = train(mixed_table("RMSE", 500), "y", params).model.stages
    splits = [split for tree in stage.trees for split in tree.splits]
    assert {split.feature for split in splits if not isinstance(split, CtrSplit)} == {1, 2}
    assert {split.tensor.categories for split in splits if isinstance(split, CtrSplit)} == {(2,)}


@pytest.mark.parametrize(
    ("target", "params", "words"),
    [
        ("Logloss", {"scale_pos_weight": 2, "auto_class_weights": "Balanced"}, "Keep one"),
        ("Logloss", {"scale_pos_weight": 2, "class_weights": [1, 2]}, "Keep one"),
        ("MultiClass", {"scale_pos_weight": 2, "loss_function": "MultiClass"}, "two classes"),
        ("RMSE", {"auto_class_weights": "Balanced"}, "with classes"),
        ("RMSE", {"feature_weights": [0] * 6}, "all 0"),
        ("RMSE", {"per_float_feature_quantization": "small:border_count=3"}, "'small' is categorical"),
        ("RMSE", {"per_float_feature_quantization": "9:border_count=3"}, "index 9"),
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(target, params, words):
    with pytest.raises(InvalidInput, match=words):
        plan_training(mixed_table(target, 50), Roles("y"), params)
