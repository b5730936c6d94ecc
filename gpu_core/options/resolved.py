"""Options with every default filled in: what the trainer reads."""

from typing import Any

from gpu_core.options.schema import Bootstrap, Loss, Metric, Options


class ResolvedOptions(Options):
    """An option that does not apply, such as `subsample` beside the Bayesian bootstrap, holds a harmless value."""

    loss_function: Loss
    eval_metric: Metric
    class_weights: dict[str, float] | None  # every class, by the text of its label
    cat_features: tuple[str, ...]
    ignored_features: tuple[str, ...]
    learning_rate: float
    boost_from_average: bool
    bootstrap_type: Bootstrap
    subsample: float
    leaf_estimation_iterations: int
    has_time: bool
    fold_permutation_block: int
    use_best_model: bool

    def as_params(self) -> dict[str, Any]:
        """The options that apply, as JSON. Passed back as `params`, they train the same model."""
        params = self.model_dump(mode="json", exclude=set(self.idle()), exclude_none=True)
        return {name: value for name, value in params.items() if value != []}

    def idle(self) -> dict[str, str]:
        """The options that have no effect beside the others, each with what it would need."""
        needs = {
            "subsample": (
                self.bootstrap_type in ("MVS", "Bernoulli", "Poisson"),
                f"bootstrap_type MVS, Bernoulli or Poisson, not {self.bootstrap_type}",
            ),
            "bagging_temperature": (
                self.bootstrap_type == "Bayesian",
                f"bootstrap_type Bayesian, not {self.bootstrap_type}",
            ),
            "mvs_reg": (self.bootstrap_type == "MVS", f"bootstrap_type MVS, not {self.bootstrap_type}"),
            "leaf_estimation_backtracking": (self.leaf_estimation_iterations > 1, "leaf_estimation_iterations above 1"),
            "permutation_count": (not self.has_time, "shuffled rows, so neither has_time nor a time column"),
            "fold_permutation_block": (
                self.permutation_count > 1,
                "permutation_count above 1, so neither has_time nor a time column",
            ),
            "best_model_min_trees": (self.use_best_model, "use_best_model and eval rows"),
            "od_wait": (self.od_type is not None, "an od_type"),
            "od_pval": (self.od_type in ("IncToDec", "Wilcoxon"), "od_type IncToDec or Wilcoxon"),
        }
        return {name: need for name, (applies, need) in needs.items() if not applies}
