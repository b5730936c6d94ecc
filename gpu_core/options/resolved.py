"""Options with every default filled in: what the trainer reads."""

from dataclasses import replace
from operator import not_
from typing import Any

from pydantic import Field

from gpu_core.objectives.loss import CLASSIFYING, Bootstrap, LeafMethod, Loss
from gpu_core.objectives.losses import read_loss
from gpu_core.objectives.metrics import plugin_of
from gpu_core.objectives.plugins import code_digest
from gpu_core.objectives.ranking import PairLogitPairwise
from gpu_core.options.calcers import read_text_calcers
from gpu_core.options.ctr_descriptions import BY_CLASS, CtrDescription, read_ctrs, read_feature_ctrs
from gpu_core.options.per_feature import read_quantization
from gpu_core.options.schema import LossText, MetricText, Options, Partition, TreeCounts


class ResolvedOptions(Options):
    """An option that does not apply, such as `subsample` beside the Bayesian bootstrap, holds a harmless value."""

    loss_function: LossText
    eval_metric: MetricText
    class_weights: dict[str, float] | None  # every class, by the text of its label
    cat_features: tuple[str, ...]
    text_features: tuple[str, ...]
    embedding_features: tuple[str, ...]
    ignored_features: tuple[str, ...]
    # Left out of dumps when empty, so that snapshots from before the option keep their digests.
    crossed_columns: tuple[str, ...] = Field(default=(), exclude_if=not_)
    monotone_constraints: dict[str, int] | None  # type: ignore[assignment]
    feature_weights: dict[str, float] | None
    learning_rate: float
    model_shrink_rate: float
    boost_from_average: bool
    bootstrap_type: Bootstrap
    subsample: float
    leaf_estimation_method: LeafMethod
    leaf_estimation_iterations: int
    has_time: bool
    fold_permutation_block: int
    use_best_model: bool
    data_partition: Partition
    # Left out where they are off, which keeps the digests of snapshots from before they existed.
    auto_iterations: bool = Field(exclude_if=not_)
    deepen_after: TreeCounts = Field(exclude_if=not_)
    # No user sets it. Such a run keeps the words and categories of single rows, and every CTR of many classes.
    begun_by_0_1_0: bool = Field(default=False, exclude=True)

    @property
    def loss(self) -> Loss:
        return read_loss(self.loss_function)

    @property
    def remaining_is_upper_bound(self) -> bool:
        """Whether the time left counts all `iterations`, though an overfitting detector may stop sooner."""
        return self.od_type is not None and not self.auto_iterations

    def depth_of(self, tree: int) -> int:
        """The most levels in the tree of this number."""
        return self.depth - sum(tree < count for count in self.deepen_after)

    def plugin_digests(self) -> dict[str, str]:
        """A digest of the code of each plug-in among the loss and the metrics, by its description."""
        found = {str(text): plugin_of(text) for text in (self.loss_function, self.eval_metric, *self.custom_metric)}
        return {text: code_digest(plugin) for text, plugin in found.items() if plugin is not None}

    @property
    def estimators_see_target(self) -> bool:
        """Whether some text or embedding feature is computed from the target."""
        beyond_bag_of_words = read_text_calcers(self.feature_calcers).keys() != {"BoW"}
        return bool(self.embedding_features or (self.text_features and beyond_bag_of_words))

    def as_params(self) -> dict[str, Any]:
        """The options that apply, as JSON. Passed back as `params`, they train the same model."""
        params = self.model_dump(mode="json", exclude=set(self.idle()), exclude_none=True)
        if self.snapshot_interval == Options.model_fields["snapshot_interval"].default:
            del params["snapshot_interval"]  # `train` refuses it without a snapshot_file.
        return {name: value for name, value in params.items() if value != []}

    def of_column(self, column: str) -> "ResolvedOptions":
        """These options, with the column's own from per_float_feature_quantization."""
        own = (text for text in self.per_float_feature_quantization if text.startswith(column))
        update = dict(map(read_quantization, own)).get(column)
        return self.model_copy(update=update) if update else self

    def simple_ctrs(self, column: str) -> tuple[CtrDescription, ...]:
        """A categorical column's target statistics: its own from per_feature_ctr, or else simple_ctr."""
        own = [texts for feature, texts in map(read_feature_ctrs, self.per_feature_ctr) if feature == column]
        return self._read_ctrs(tuple(own) or self.simple_ctr)

    def combination_ctrs(self) -> tuple[CtrDescription, ...]:
        return self._read_ctrs(self.combinations_ctr) if self.max_ctr_complexity > 1 else ()

    def all_ctrs(self) -> tuple[CtrDescription, ...]:
        own = tuple(read_feature_ctrs(text)[1] for text in self.per_feature_ctr)
        return (*self._read_ctrs(self.simple_ctr + own), *self.combination_ctrs())

    def _read_ctrs(self, texts: tuple[str, ...]) -> tuple[CtrDescription, ...]:
        return tuple(
            replace(description, target_border_count=description.target_border_count or self.ctr_target_border_count)
            for text in texts
            for description in read_ctrs(text)
        )

    def idle(self) -> dict[str, str]:
        """The options that have no effect beside the others, each with what it would need."""
        pairwise = isinstance(self.loss, PairLogitPairwise)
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
            "leaf_estimation_iterations": (
                not self.loss.finds_quantiles(self.leaf_estimation_method),
                "leaves that are fitted in steps",
            ),
            "leaf_estimation_backtracking": (self.leaf_estimation_iterations > 1, "leaf_estimation_iterations above 1"),
            "permutation_count": (not self.has_time, "shuffled rows, so no has_time"),
            "fold_permutation_block": (
                self.permutation_count > 1,
                "permutation_count above 1, so no has_time",
            ),
            "average_permutations": (
                self.permutation_count > 1 and self.boosting_type == "Plain",
                "boosting_type Plain and permutation_count above 1",
            ),
            "bayesian_matrix_reg": (pairwise, "the loss PairLogitPairwise"),
            "score_function": (not pairwise, "a loss other than PairLogitPairwise, which has a score of its own"),
            "fold_len_multiplier": (self.boosting_type == "Ordered", "boosting_type Ordered"),
            "max_leaves": (self.grow_policy == "Lossguide", "grow_policy Lossguide"),
            "min_data_in_leaf": (self.grow_policy != "SymmetricTree", "grow_policy Depthwise or Lossguide"),
            "max_ctr_complexity": (self.grow_policy == "SymmetricTree", "grow_policy SymmetricTree"),
            "combinations_ctr": (self.max_ctr_complexity > 1, "max_ctr_complexity above 1"),
            "ctr_target_border_count": (
                self.loss.output not in CLASSIFYING
                and (self.estimators_see_target or any(ctr.type in BY_CLASS for ctr in self.all_ctrs())),
                "a Borders or Buckets statistic, and a target that has no classes of its own",
            ),
            "feature_calcers": (bool(self.text_features), "text_features"),
            "embedding_calcers": (bool(self.embedding_features), "a column of embeddings"),
            "gpu_ram_part": (self.task_type != "CPU", "a GPU"),
            "gpu_cat_features_storage": (self.task_type != "CPU", "a GPU"),
            "best_model_min_trees": (self.use_best_model, "use_best_model and eval rows"),
            "od_wait": (self.od_type is not None, "an od_type"),
            "od_pval": (self.od_type in ("IncToDec", "Wilcoxon"), "od_type IncToDec or Wilcoxon"),
        }
        return {name: need for name, (applies, need) in needs.items() if not applies}
