"""The parts of CatBoost's vocabulary that are not in the schema, so that each is answered by name."""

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
_BY_REASON = {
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
REFUSED_BECAUSE = {name: reason for names, reason in _BY_REASON.items() for name in names.split()}
UNBUILT_OPTIONS = frozenset(REFUSED_BECAUSE.keys() - FIXED_OPTIONS.keys())

# Values that CatBoost takes for an option that is in the schema.
UNBUILT_VALUES: dict[str, tuple[object, ...]] = {
    "feature_border_type": ("UniformAndQuantiles", "GreedyMinEntropy"),
    "leaf_estimation_method": ("Simple",),
    "score_function": ("SolarL2", "LOOL2", "SatL2"),
}
