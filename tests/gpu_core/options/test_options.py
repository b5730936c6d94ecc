"""Options are honoured or refused, and on small tables their defaults are CatBoost's."""

import inspect
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from gpu_core.errors import InvalidInput
from gpu_core.objectives.labels import Labels
from gpu_core.options.parsing import FIXED_OPTIONS, LOGGING_OPTIONS, REFUSED_BECAUSE, UNBUILT_OPTIONS, parse_options
from gpu_core.options.reference import options_table, support_table
from gpu_core.options.resolution import DataFacts, resolve_options
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.options.schema import SYNONYMS, Options

REGRESSION = DataFacts("RMSE", 10_000, has_eval=True, eval_target_varies=True)
BINARY = replace(REGRESSION, loss="Logloss", labels=Labels(("stay", "churn")))
MULTICLASS = replace(REGRESSION, loss="MultiClass", labels=Labels((0.0, 1.0, 2.0)))


def resolve(params: dict[str, Any], facts: DataFacts = REGRESSION) -> ResolvedOptions:
    return resolve_options(parse_options(params)[0], facts)


def refusals(params: dict[str, Any], facts: DataFacts = REGRESSION) -> dict[str | None, str]:
    with pytest.raises(InvalidInput) as caught:
        resolve(params, facts)
    return {problem.field: problem.message for problem in caught.value.problems}


def test_synonyms_numpy_numbers_and_none_are_understood() -> None:
    given = {"n_estimators": np.int64(5), "iterations": 5, "eta": 1, "max_depth": 0, "rsm": None, "custom_loss": "R2"}
    assert parse_options(given) == (Options(iterations=5, learning_rate=1.0, depth=0, custom_metric=("R2",)), ())


def test_nan_under_two_synonyms_is_one_problem() -> None:
    with pytest.raises(InvalidInput, match="finite") as refusal:
        parse_options({"eta": float("nan"), "learning_rate": float("nan")})
    assert len(refusal.value.problems) == 1


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("max_depth", 17, "16"),
        ("depth", True, "integer"),
        ("depth", "6", "integer"),
        ("has_time", 1, "boolean"),
        ("learning_rate", float("nan"), "finite"),
        ("l2_leaf_reg", float("inf"), "finite"),
        ("bagging_temperature", 101, "100"),
        ("thread_count", 0, "-1 for all"),
        ("cat_features", [1.5], "column names"),
        ("class_weights", [1, float("nan")], "positive numbers"),
        ("class_weights", {1: 2, "1": 3}, "twice"),
        ("lerning_rate", 0.1, "Did you mean 'learning_rate'"),
        ("loss_function", "logloss", "Did you mean 'Logloss'"),
        ("loss_function", "Cox", "'Cox' is not a supported loss"),
        ("loss_function", "RMSE:alpha=0.9", "RMSE has no parameter 'alpha'"),
        ("eval_metric", "AUC:use_weights=maybe", "use_weights=maybe does not suit AUC"),
        ("custom_metric", ["MAE", "Kappa"], "'Kappa' is not a supported metric"),
        ("leaf_estimation_method", "Simple", "not supported"),
        ("simple_ctr", "Border", "Did you mean 'Borders'"),
        ("simple_ctr", ["Borders:Prior=a"], "neither a number"),
        ("simple_ctr", ["Borders:Prior=1/0"], "denominator"),
        ("simple_ctr", ["Borders:CtrBorderCount=256"], "1 to 255"),
        ("simple_ctr", ["Borders:CtrBorderType=Median"], "fixed grid"),
        ("simple_ctr", [], "at least 1"),
        ("combinations_ctr", ["Counter:TargetBorderCount=2"], "no effect"),
        ("combinations_ctr", ["Counter:Priors=2"], "no parameter 'Priors'"),
        ("per_feature_ctr", ["Borders"], "feature:Type"),
        ("used_ram_limit", "plenty", "512mb"),
        ("model_shrink_mode", "Decreasing", "Only a constant rate"),
        ("monotone_constraints", [2], "1 (rising)"),
        ("monotone_constraints", "a:up", "not a number"),
        ("monotone_constraints", [True], "give a mapping"),
        ("feature_weights", {"a": -1}, "from 0"),
        ("feature_weights", "a:nan", "from 0"),
        ("border_count", 65_536, "65535"),
        ("per_float_feature_quantization", "0:borders=5", "feature:parameter=value"),
        ("per_float_feature_quantization", ["0:border_count=0"], "1 to 65,535"),
        ("per_float_feature_quantization", ["0:border_count=9,nan_mode=Low"], "Min, Max"),
    ],
)
def test_a_bad_option_is_refused_under_the_name_it_was_given(name: str, value: object, words: str) -> None:
    [(field, message)] = refusals({name: value}).items()
    assert field == f"params.{name}"
    assert words in message


def test_every_bad_option_is_named_at_once() -> None:
    found = refusals({"depth": -1, "eta": 0.1, "learning_rate": 0.2, "colour": 1})
    assert set(found) == {"params.depth", "params.learning_rate", "params.colour"}


def test_values_that_describe_what_is_done_anyway_are_accepted() -> None:
    given = {"boosting_type": "Plain", "ctr_target_border_count": 1, "min_data_in_leaf": 1, "text_features": None}
    given |= {"leaf_estimation_backtracking": "No", "metric_period": 1}
    assert resolve(given).as_params() == resolve({}).as_params()


def test_logging_options_give_a_warning() -> None:
    options, [warning] = parse_options({"verbose": 100})
    assert options == Options()
    assert "verbose" in warning


@pytest.mark.parametrize(
    ("params", "facts", "culprit"),
    [
        ({"subsample": 0.5}, MULTICLASS, "subsample"),
        ({"bootstrap_type": "No", "subsample": 0.5}, REGRESSION, "subsample"),
        ({"bootstrap_type": "Poisson", "subsample": 1}, REGRESSION, "subsample"),
        ({"bagging_temperature": 1}, REGRESSION, "bagging_temperature"),
        ({"bootstrap_type": "Bernoulli", "mvs_reg": 1}, REGRESSION, "mvs_reg"),
        ({"leaf_estimation_backtracking": "Armijo"}, REGRESSION, "leaf_estimation_backtracking"),
        ({"has_time": True, "permutation_count": 4}, REGRESSION, "permutation_count"),
        ({"boost_from_average": True}, MULTICLASS, "boost_from_average"),
        ({"boost_from_average": True}, replace(REGRESSION, has_baseline=True), "boost_from_average"),
        ({"eval_metric": "BrierScore"}, MULTICLASS, "eval_metric"),
        ({"custom_metric": ["Accuracy"]}, REGRESSION, "custom_metric"),
        ({"use_best_model": False, "best_model_min_trees": 5}, REGRESSION, "best_model_min_trees"),
        ({"iterations": 4, "best_model_min_trees": 5}, REGRESSION, "best_model_min_trees"),
        ({"use_best_model": True}, DataFacts("RMSE", 100), "use_best_model"),
        ({"od_type": "Iter", "od_pval": 0.1}, REGRESSION, "od_pval"),
        ({"od_type": "Wilcoxon"}, REGRESSION, "od_pval"),
        ({"early_stopping_rounds": 5, "od_wait": 6}, REGRESSION, "early_stopping_rounds"),
        ({"class_weights": [1, 2]}, REGRESSION, "class_weights"),
        ({"class_weights": [1, 2]}, MULTICLASS, "class_weights"),
        ({"class_weights": {"left": 2}}, BINARY, "class_weights"),
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(params: dict[str, Any], facts: DataFacts, culprit: str) -> None:
    assert set(refusals(params, facts)) == {f"params.{culprit}"}


def test_class_weights_follow_sorted_labels_or_name_them() -> None:
    assert resolve({"class_weights": [10, 1]}, BINARY).class_weights == {"churn": 10, "stay": 1}
    assert resolve({"class_weights": {2: 5, "1.0": 3}}, MULTICLASS).class_weights == {"0": 1, "1": 3, "2": 5}


@pytest.mark.parametrize(
    ("params", "detector"),
    [
        ({}, "Iter"),
        ({"iterations": 9}, None),
        ({"od_wait": 7}, "Iter"),
        ({"early_stopping_rounds": 7}, "Iter"),
        ({"od_pval": 0.01}, "IncToDec"),
    ],
)
def test_the_detector_follows_from_the_options_given(params: dict[str, Any], detector: str | None) -> None:
    assert resolve(params).od_type == detector


@pytest.mark.parametrize("facts", [DataFacts("RMSE", 50), BINARY, MULTICLASS])
@pytest.mark.parametrize("params", [{}, {"bootstrap_type": "Poisson"}, {"bootstrap_type": "No", "l2_leaf_reg": 0}])
def test_resolved_params_resolve_to_themselves(params: dict[str, Any], facts: DataFacts) -> None:
    extras = {"early_stopping_rounds": 9, "class_weights": {facts.labels.classes[1]: 2}} if facts.labels else {}
    resolved = resolve(params | extras, facts)
    assert resolve(json.loads(json.dumps(resolved.as_params())), facts) == resolved


def test_resolved_params_list_only_what_applies() -> None:
    params = resolve({"iterations": 1000}, replace(MULTICLASS, learn_count=1000)).as_params()
    assert params["bagging_temperature"] == 1
    assert not {"subsample", "mvs_reg", "od_wait", "od_pval", "leaf_estimation_backtracking"} & set(params)


def test_device_and_threads_change_no_other_option() -> None:
    placement = {"task_type": "GPU", "thread_count": 3}
    assert resolve(placement).as_params() == resolve({}).as_params() | placement


def test_defaults_do_not_change_below_200_trees() -> None:
    assert resolve({"iterations": 10}, BINARY).leaf_estimation_iterations == 10


@pytest.mark.parametrize("loss", ["RMSE", "Logloss", "CrossEntropy", "MultiClass"])
@pytest.mark.parametrize(
    ("rows", "has_eval", "params"),
    [
        (60, False, {}),
        (60, False, {"bootstrap_type": "Bernoulli"}),
        (1500, True, {"iterations": 333}),
        (300, False, {"boost_from_average": False, "bootstrap_type": "Bernoulli"}),
        (300, True, {"leaf_estimation_method": "Gradient"}),
        (300, True, {"l2_leaf_reg": 3}),
    ],
)
def test_defaults_for_a_fixed_tree_count_are_catboosts(
    loss: str, rows: int, has_eval: bool, params: dict[str, Any]
) -> None:
    catboost = pytest.importorskip("catboost")

    class StopAtOnce:
        def after_iteration(self, info: object) -> bool:
            return False

    features = np.random.default_rng(0).random((rows, 2))
    pool = catboost.Pool(features, np.arange(rows) % (3 if loss == "MultiClass" else 2))
    model = catboost.CatBoost(params | {"loss_function": loss, "allow_writing_files": False, "thread_count": 1})
    model.fit(pool, eval_set=pool if has_eval else None, verbose=False, callbacks=[StopAtOnce()])
    theirs = model.get_all_params()
    facts = DataFacts(loss, rows, has_eval=has_eval, eval_target_varies=has_eval)
    ours = resolve(params | {"auto_iterations": False}, facts).as_params()
    shared = ours.keys() & theirs.keys()
    assert {"learning_rate", "bootstrap_type", "leaf_estimation_iterations", "use_best_model"} <= shared
    # CatBoost keeps its options in float32, which is within approx's relative 1e-6.
    assert {name: ours[name] for name in shared} == pytest.approx({name: theirs[name] for name in shared})


def test_every_argument_of_catboosts_constructors_is_known_by_name() -> None:
    catboost = pytest.importorskip("catboost")
    known = {*Options.model_fields, *SYNONYMS, *FIXED_OPTIONS, *LOGGING_OPTIONS, *UNBUILT_OPTIONS}
    for estimator in (catboost.CatBoostClassifier, catboost.CatBoostRegressor, catboost.CatBoostRanker):
        assert set(inspect.signature(estimator).parameters) <= known


def test_the_reference_page_is_current() -> None:
    assert all(field.description for field in Options.model_fields.values())
    page = (Path(__file__).parents[3] / "docs" / "reference/options.md").read_text(encoding="utf-8")
    assert options_table() in page and support_table() in page
    assert set(FIXED_OPTIONS) <= set(REFUSED_BECAUSE) and not set(REFUSED_BECAUSE) & {*Options.model_fields, *SYNONYMS}


def test_a_loss_parameter_that_is_no_valid_text_is_refused_by_name():
    with pytest.raises(InvalidInput, match="does not suit Quantile"):
        parse_options({"loss_function": "Quantile:alpha=\ud800"})
