"""Turns what a user would pass to CatBoost's constructor into `Options`.

Each CatBoost option that the schema lacks is dropped with a warning, accepted at one value, or refused with a reason.
"""

from collections.abc import Mapping

import numpy as np
from pydantic import ValidationError

from gpu_core.errors import InvalidInput, Problem
from gpu_core.options.schema import SYNONYMS, Options
from gpu_core.suggestions import suggest

# These cannot change a model, so they are dropped with a warning.
LOGGING_OPTIONS = frozenset(
    {
        "allow_writing_files", "learn_error_log", "json_log", "logging_level", "metadata", "name", "output_borders",
        "plot", "plot_file", "profile_log", "roc_file", "save_snapshot", "silent", "snapshot_file",
        "test_error_log", "time_left_log", "train_dir", "verbose", "verbose_eval",
    }
)  # fmt: skip

# Each is accepted at the one value that describes what training does anyway.
FIXED_OPTIONS: dict[str, object] = {
    "approx_on_full_history": False,
    "classes_count": 0,
    "counter_calc_method": "SkipTest",
    "ctr_history_unit": "Sample",
    "final_ctr_computation_mode": "Default",
    "langevin": False,
    "model_shrink_mode": "Constant",
    "posterior_sampling": False,
    "random_score_type": "NormalWithModelSizeDecrease",
    "sampling_frequency": "PerTree",
    "sampling_unit": "Object",
    "store_all_simple_ctr": False,
}

# Why options are refused, the fixed ones at any other value. Names are separated by spaces.
_REFUSALS = {
    "add_ridge_penalty_to_loss_function": "l2_leaf_reg damps the steps on leaves, and is no part of the loss.",
    "allow_const_label": "A classifier needs two classes, and a constant quantity needs no permission.",
    "approx_on_full_history": "Ordered boosting fits each fold's leaves on its body alone.",
    "callback": "Code is never an option. In the library, pass `callbacks` to `train`.",
    "class_names classes_count": "The classes are the target's labels. `positive_label` chooses between two.",
    "counter_calc_method": "Eval rows are never counted, so that they score as new rows would.",
    "ctr_description": "Give simple_ctr and combinations_ctr.",
    "ctr_history_unit": "A target statistic counts all earlier rows, whatever their group.",
    "ctr_leaf_count_limit store_all_simple_ctr final_ctr_computation_mode": (
        "A model keeps every key of the statistics that it uses. model_size_reg makes it smaller."
    ),
    "device_config devices": "A worker chooses its own device. To use several, give the job `shards`.",
    "dev_efb_max_buckets sparse_features_conflict_fraction": "Sparse features are not bundled.",
    "dev_score_calc_obj_block_size pinned_memory_size": "It tunes a buffer of CatBoost's that does not exist here.",
    "dictionaries text_processing tokenizers": (
        "There is one tokenizer, and one dictionary of words and bigrams. feature_calcers chooses what is computed."
    ),
    "diffusion_temperature langevin posterior_sampling": (
        "Langevin boosting is not built. RMSEWithUncertainty and MultiQuantile predict a spread."
    ),
    "embedding_processing": "Give embedding_calcers, which holds for every embedding.",
    "eval_fraction": "Give it beside params, not inside them.",
    "first_feature_use_penalties penalties_coefficient per_object_feature_penalties": (
        "Penalties for using a feature are not built. feature_weights discourages one."
    ),
    "fixed_binary_splits": "Every split is chosen by the search.",
    "fold_size_loss_normalization min_fold_size": "The first fold follows from the row count, and folds count by size.",
    "force_unit_auto_pair_weights": "A generated pair weighs what its group does. Give pairs to weigh them otherwise.",
    "input_borders": "No option names a file. per_float_feature_quantization sets a feature's number of borders.",
    "meta_l2_exponent meta_l2_frequency": "The score function that they tune is not built.",
    "model_shrink_mode": "Only a constant rate is built.",
    "observations_to_bootstrap": "Ordered boosting samples the tails of folds only.",
    "random_score_type": "The noise in split scores is always normal, and fades.",
    "sampling_frequency": "A tree has one sample, so that half of its histograms come by subtraction.",
    "sampling_unit": "Whole groups are never sampled.",
    "target_border": "Give a target of two classes, or probabilities with CrossEntropy.",
}
REFUSED_BECAUSE = {name: reason for names, reason in _REFUSALS.items() for name in names.split()}
UNBUILT_OPTIONS = frozenset(REFUSED_BECAUSE.keys() - FIXED_OPTIONS.keys())

# Values that CatBoost takes for an option that is in the schema.
UNBUILT_VALUES: dict[str, tuple[object, ...]] = {
    "feature_border_type": ("UniformAndQuantiles", "GreedyMinEntropy"),
    "leaf_estimation_method": ("Simple",),
    "score_function": ("SolarL2", "LOOL2", "SatL2"),
}

# pydantic reports each arm of a union apart, which reads badly; these say the whole type at once.
_FEATURES_ADVICE = "give a list of column names, or of indices from 0."
_PER_FEATURE_ADVICE = (
    "give a mapping from features to numbers, a list with a number for each, or text such as `area:1,3:1`."
)
_UNION_ADVICE = {
    "monotone_constraints": _PER_FEATURE_ADVICE,
    "feature_weights": _PER_FEATURE_ADVICE,
    "cat_features": _FEATURES_ADVICE,
    "crossed_columns": _FEATURES_ADVICE,
    "text_features": _FEATURES_ADVICE,
    "embedding_features": _FEATURES_ADVICE,
    "ignored_features": _FEATURES_ADVICE,
    "used_ram_limit": "give a number of bytes, or a size such as 512mb or 2gb.",
    "class_weights": "give a list of positive numbers up to 1e12, or a mapping from each label to one.",
}


def parse_options(params: Mapping[str, object]) -> tuple[Options, tuple[str, ...]]:
    """Check each option by itself, and return the options with any warnings. As in CatBoost, None means unset."""
    values: dict[str, object] = {}
    spellings: dict[str, str] = {}
    problems = []
    dropped = []
    for spelling, given in params.items():
        name = SYNONYMS.get(spelling, spelling)
        # Grid searches hand over NumPy's numbers.
        value = given.tolist() if isinstance(given, np.generic | np.ndarray) else given
        if name in LOGGING_OPTIONS:
            dropped.append(name)
        elif name not in Options.model_fields:
            if message := _refusal(name, value):
                problems.append(option_problem(spelling, message))
        elif value is not None and name not in values:
            values[name], spellings[name] = value, spelling
        # NaN differs even from itself, and is refused for what it is.
        elif value is not None and value != values[name] and repr(value) != repr(values[name]):
            message = f"{spelling} and {spellings[name]} are one option, but have different values. Keep one of them."
            problems.append(option_problem(spelling, message))
    try:
        options = Options.model_validate(values)
    except ValidationError as error:
        raise InvalidInput(*problems, *_validation_problems(error, values, spellings)) from None
    if problems:
        raise InvalidInput(*problems)
    return options, tuple(f"{name} is a logging or file option, and has no effect here." for name in dropped)


def option_problem(name: str, message: str) -> Problem:
    return Problem(message, field=f"params.{name}")


def _refusal(name: str, value: object) -> str | None:
    """Why a name from outside the schema cannot be accepted with this value, if it cannot."""
    if name in REFUSED_BECAUSE:
        if value is None or value == FIXED_OPTIONS.get(name):
            return None
        exception = f", except as {FIXED_OPTIONS[name]!r}" if name in FIXED_OPTIONS else ""
        return f"{name} is not supported{exception}. {REFUSED_BECAUSE[name]}"
    return f"There is no option {name!r}.{suggest(str(name), [*Options.model_fields, *SYNONYMS])}"


def _validation_problems(
    error: ValidationError, values: Mapping[str, object], spellings: Mapping[str, str]
) -> list[Problem]:
    problems = []
    for detail in error.errors():
        name = str(detail["loc"][0])
        value = values[name]
        if detail["type"] == "value_error":
            reason = str(detail["ctx"]["error"])
        else:
            reason = _UNION_ADVICE.get(name, detail["msg"].replace("Input", "it", 1) + ".")
        status = "not supported yet" if value in UNBUILT_VALUES.get(name, ()) else "refused"
        problems.append(option_problem(spellings[name], f"{spellings[name]}={value!r:.80} is {status}: {reason}"))
    return list(dict.fromkeys(problems))
