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
    "model_shrink_rate": 0,
    "posterior_sampling": False,
    "random_score_type": "NormalWithModelSizeDecrease",
    "sampling_frequency": "PerTree",
    "sampling_unit": "Object",
    "store_all_simple_ctr": False,
}

UNBUILT_OPTIONS = frozenset(
    {
        "add_ridge_penalty_to_loss_function", "allow_const_label", "callback", "class_names",
        "ctr_description", "ctr_leaf_count_limit", "data_partition", "dev_efb_max_buckets",
        "dev_score_calc_obj_block_size", "device_config", "devices", "dictionaries", "diffusion_temperature",
        "embedding_calcers", "embedding_features", "embedding_processing", "eval_fraction", "feature_calcers",
        "first_feature_use_penalties", "fixed_binary_splits", "fold_size_loss_normalization",
        "force_unit_auto_pair_weights", "input_borders", "meta_l2_exponent", "meta_l2_frequency",
        "min_fold_size", "model_shrink_mode", "observations_to_bootstrap",
        "penalties_coefficient", "per_object_feature_penalties", "pinned_memory_size",
        "sparse_features_conflict_fraction", "target_border", "text_features", "text_processing", "tokenizers",
    }
)  # fmt: skip

# Values that CatBoost takes for an option that is in the schema.
UNBUILT_VALUES: dict[str, tuple[object, ...]] = {
    "feature_border_type": ("UniformAndQuantiles", "GreedyMinEntropy"),
    "leaf_estimation_method": ("Simple",),
    "score_function": ("SolarL2", "LOOL2", "SatL2"),
}
