"""The training options. Validation, OpenAPI, the dashboard's form and the reference page all come from `Options`.

To add an option, give `Options` a field. If its default depends on the data, fill it in `resolution.py` and narrow its
type in `ResolvedOptions`. If other options can leave it without effect, list it in `ResolvedOptions.idle`. Take it out
of `_REFUSALS` in `parsing.py`, show its effect in `test_option_effects.py`, and print the reference page's tables again
with `reference.py`.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
)

from gpu_core.machine import read_size
from gpu_core.objectives.labels import label_text
from gpu_core.objectives.loss import Bootstrap, LeafMethod
from gpu_core.objectives.losses import LOSSES, read_loss
from gpu_core.objectives.metrics import METRIC_NAMES, read_metric
from gpu_core.objectives.plugins import CustomMetric, CustomObjective, PluginText, installed
from gpu_core.objectives.thresholds import ThresholdRule
from gpu_core.options.calcers import TEXT_CALCERS, read_embedding_calcers, read_text_calcers
from gpu_core.options.ctr_descriptions import DEFAULT_CTRS, BorderType, read_ctrs, read_feature_ctrs
from gpu_core.options.per_feature import MOST_BORDERS, NanMode, read_directions, read_feature_weights, read_quantization

SYNONYMS = {
    "objective": "loss_function",
    "custom_loss": "custom_metric",
    "n_estimators": "iterations",
    "num_boost_round": "iterations",
    "num_trees": "iterations",
    "eta": "learning_rate",
    "max_depth": "depth",
    "reg_lambda": "l2_leaf_reg",
    "random_state": "random_seed",
    "colsample_bylevel": "rsm",
    "num_leaves": "max_leaves",
    "min_child_samples": "min_data_in_leaf",
    "max_bin": "border_count",
}

_MOST_TREES = 1_000_000


def _description_readable_by(read: Callable[[str], object]) -> WrapValidator:
    """A validator for a loss or a metric. It keeps the text as written, once `read` accepts it."""

    def check(value: object, as_text: ValidatorFunctionWrapHandler) -> str:
        if isinstance(value, CustomObjective | CustomMetric):
            if value.name in METRIC_NAMES:
                raise ValueError(f"{value.name} is built in, so give the class another name.")
            value = PluginText.of(value)
        if not isinstance(value, str):
            raise ValueError("give a name, or in Python an instance of a CustomObjective or CustomMetric.")
        text: str = value if isinstance(value, PluginText) else as_text(value)
        read(text)
        return text

    return WrapValidator(check)


def _add_loss_examples(schema: dict[str, Any]) -> None:
    """List the losses as the schema's examples, which the dashboard offers. Installed plug-ins are among them."""
    schema["examples"] = [*(loss.example() for loss in LOSSES.values()), *installed(CustomObjective.group)]


def _add_metric_examples(schema: dict[str, Any]) -> None:
    _add_loss_examples(schema)
    schema["examples"] += [*(name for name in METRIC_NAMES if name not in LOSSES), *installed(CustomMetric.group)]


def _as_tuple(value: object) -> object:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _as_weights(value: object) -> object:
    if not isinstance(value, dict):
        return _as_tuple(value) if isinstance(value, list) else value
    weights = {label_text(label): weight for label, weight in value.items()}
    if len(weights) < len(value):
        raise ValueError("a class is named twice.")
    return weights


def _as_per_feature(value: object) -> object:
    """Turn a list into a tuple, and a mapping's keys into text: they may be indices, which JSON holds as text."""
    if isinstance(value, dict):
        by_text = {str(feature): each for feature, each in value.items()}
        if len(by_text) < len(value):
            raise ValueError("a feature is named twice.")
        return by_text
    return tuple(value) if isinstance(value, list) else value


def _readable_by(read: Callable[[Any], object]) -> AfterValidator:
    """A validator that keeps the value as written, once `read` accepts it."""

    def check(value: object) -> object:
        read(value)
        return value

    return AfterValidator(check)


LossText = Annotated[str, _description_readable_by(read_loss), Field(json_schema_extra=_add_loss_examples)]
MetricText = Annotated[str, _description_readable_by(read_metric), Field(json_schema_extra=_add_metric_examples)]
MetricTexts = Annotated[tuple[MetricText, ...], BeforeValidator(_as_tuple)]
Features = Annotated[tuple[str | Annotated[int, Field(ge=0)], ...], BeforeValidator(_as_tuple)]
Weight = Annotated[float, Field(gt=0, le=1e12)]
ClassWeights = Annotated[tuple[Weight, ...] | dict[str, Weight], BeforeValidator(_as_weights)]
Ctrs = Annotated[tuple[Annotated[str, _readable_by(read_ctrs)], ...], BeforeValidator(_as_tuple), Field(min_length=1)]
FeatureCtrs = Annotated[tuple[Annotated[str, _readable_by(read_feature_ctrs)], ...], BeforeValidator(_as_tuple)]
Calcers = Annotated[tuple[str, ...], BeforeValidator(_as_tuple), Field(min_length=1)]
PerFeatureValues = Annotated[dict[str, float] | tuple[float, ...] | str, BeforeValidator(_as_per_feature)]
Directions = Annotated[PerFeatureValues, _readable_by(read_directions)]
FeatureWeights = Annotated[PerFeatureValues, _readable_by(read_feature_weights)]
Quantizations = Annotated[tuple[Annotated[str, _readable_by(read_quantization)], ...], BeforeValidator(_as_tuple)]
Size = Annotated[str | int, _readable_by(read_size)]
TreeCounts = Annotated[tuple[Annotated[int, Field(ge=1, le=_MOST_TREES)], ...], BeforeValidator(_as_tuple)]
Backtracking = Literal["No", "AnyImprovement", "Armijo"]


Partition = Literal["DocParallel", "FeatureParallel"]


class Options(BaseModel):
    """Training options, under CatBoost's names. One that is left out is chosen from the data and the others."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False)

    loss_function: LossText | None = Field(
        default=None,
        description="What training minimises, such as `Quantile:alpha=0.9`. By default the target decides.",
    )
    eval_metric: MetricText | None = Field(
        default=None,
        description="The metric that picks the best iteration and drives early stopping. By default the loss, or AUC "
        "under auto_iterations with class weights.",
    )
    custom_metric: MetricTexts = Field(default=(), description="Further metrics to report, such as `NDCG:top=10`.")
    metric_period: int = Field(
        default=1,
        ge=1,
        le=_MOST_TREES,
        description="Metrics are computed after every so many trees, and after the last. It never changes the model.",
    )
    class_weights: ClassWeights | None = Field(
        default=None,
        description="Multiplies the weight of each class's rows in training, but not in reported metrics. Either a "
        "list in the sorted order of the labels, or a mapping by label in which a class that is left out weighs 1.",
    )
    auto_class_weights: Literal["Balanced", "SqrtBalanced", "None"] | None = Field(
        default=None,
        description="Balanced weighs each class up to the heaviest one's total. SqrtBalanced takes that factor's root.",
    )
    scale_pos_weight: Weight | None = Field(
        default=None, description="The class weight of the positive class, where there are two."
    )
    threshold: ThresholdRule | None = Field(
        default=None,
        description="The probability above which a row gets the positive label. A metric, or the costs of a "
        "`false_positive` and a `false_negative`, has it chosen on the validation rows.",
    )
    calibrate_quantiles: bool | None = Field(
        default=None,
        description="Shift each quantile so that its share of the validation rows lies below it. By default on for "
        "Quantile and MultiQuantile, if there are such rows.",
    )
    cat_features: Features = Field(
        default=(),
        description="Columns to treat as categorical besides those of strings, by name or by index among the features.",
    )
    text_features: Features = Field(
        default=(), description="Columns of strings to read as words, not as categories, by name or by index."
    )
    embedding_features: Features = Field(
        default=(), description="Columns of vectors, by name or by index. A column of lists of numbers is one anyway."
    )
    ignored_features: Features = Field(
        default=(), description="Columns to leave out, by name or by index among the features."
    )
    crossed_columns: Features = Field(
        default=(),
        description="From 2 to 16 numeric columns, by name or by index. Trees may also split on each pair's "
        "difference, product and ratio, and on the sum and the difference of its standard scores.",
    )
    monotone_constraints: Directions | None = Field(
        default=None,
        description="Numeric features with which the prediction may only rise (1) or fall (-1): `area:1,age:-1`.",
    )
    feature_weights: FeatureWeights | None = Field(
        default=None,
        description="Multiplies the gain of a feature's splits, as in `area:2,agent:0.1`. At 0 it is never split.",
    )

    auto_iterations: bool | None = Field(
        default=None,
        description="Choose the tree count on validation rows, and then learn from every row. By default on, unless "
        "iterations or learning_rate is set, or use_best_model is false.",
    )
    iterations: int = Field(
        default=1000, ge=1, le=_MOST_TREES, description="The most trees to grow. auto_iterations has a higher default."
    )
    learning_rate: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="Scales every tree. By default chosen from the loss and the row and tree counts.",
    )
    depth: int = Field(default=6, ge=0, le=16, description="The most levels of splits in a tree.")
    deepen_after: TreeCounts = Field(
        default=(),
        description="Trees start shallow, and gain a level after each of these tree counts, to end at `depth`.",
    )
    l2_leaf_reg: float = Field(
        default=3.0,
        ge=0,
        le=1e12,
        description="The L2 penalty on leaf values, in units of the mean row weight. From 10,000 rows on, Logloss "
        "may default to 0.3.",
    )
    model_shrink_rate: float | None = Field(
        default=None,
        ge=0,
        lt=1,
        description="Each tree first cuts the earlier ones by this share of the learning rate. By default 0, or 0.01 "
        "beside monotone_constraints.",
    )
    random_seed: int = Field(
        default=0, ge=0, le=2**63 - 1, description="The same data, options and seed give the same model."
    )
    boosting_type: Literal["Plain", "Ordered"] = Field(
        default="Plain",
        description="Ordered judges splits on rows that their scores have never seen. It is several times slower, "
        "and can help on small data.",
    )
    fold_len_multiplier: float = Field(
        default=2.0, ge=1.05, le=1e6, description="Each fold of Ordered boosting is this many times the last."
    )
    grow_policy: Literal["SymmetricTree", "Depthwise", "Lossguide"] = Field(
        default="SymmetricTree",
        description="SymmetricTree gives all nodes of a level one split. Depthwise gives each its own, and Lossguide "
        "splits the leaf that gains most next.",
    )
    max_leaves: int = Field(default=31, ge=2, le=2**16, description="The most leaves in a Lossguide tree.")
    min_data_in_leaf: int = Field(
        default=1,
        ge=1,
        le=2**31,
        description="Depthwise and Lossguide split no leaf with fewer sampled rows. Its children may be smaller.",
    )
    boost_from_average: bool | None = Field(
        default=None,
        description="Start from the best constant instead of 0. By default on for regression without a baseline.",
    )

    score_function: Literal["Cosine", "L2", "NewtonCosine", "NewtonL2"] = Field(
        default="Cosine",
        description="How splits are compared. The Newton scores weigh rows by the loss's second derivative.",
    )
    random_strength: float = Field(
        default=1.0, ge=0, le=1e6, description="Scales the noise added to split scores, which fades as trees are added."
    )
    rsm: float = Field(
        default=1.0, gt=0, le=1, description="The chance that a feature is considered at each level of a tree."
    )
    bootstrap_type: Bootstrap | None = Field(
        default=None,
        description="How rows are sampled to choose splits. By default MVS, or Bayesian for multiclass and MultiRMSE.",
    )
    subsample: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="The share of rows sampled. By default 0.66 for Bernoulli and Poisson, and for MVS 0.8, "
        "or less of many rows.",
    )
    bagging_temperature: float = Field(
        default=1.0, ge=0, le=100, description="The spread of the Bayesian bootstrap's weights. At 0 they are all 1."
    )
    mvs_reg: float | None = Field(
        default=None,
        ge=0,
        le=1e12,
        description="Evens out MVS's preference for rows with large gradients. By default it follows the last tree.",
    )

    leaf_estimation_method: LeafMethod | None = Field(
        default=None,
        description="How leaf values are fitted. The loss decides which methods there are, and the default.",
    )
    leaf_estimation_iterations: int | None = Field(
        default=None,
        ge=1,
        le=1000,
        description="How many steps fit leaf values. By default the loss, the method and the row count decide.",
    )
    leaf_estimation_backtracking: Backtracking = Field(
        default="AnyImprovement",
        description="With several steps, halve one that does not lower the loss at all, or for Armijo by enough.",
    )

    bayesian_matrix_reg: float = Field(
        default=0.1, ge=0, le=1e12, description="Draws the leaves of a PairLogitPairwise tree towards each other."
    )

    border_count: int = Field(
        default=254, ge=1, le=MOST_BORDERS, description="The most thresholds tried for a numeric feature."
    )
    feature_border_type: BorderType = Field(
        default="GreedyLogSum", description="How a numeric feature's thresholds are placed."
    )
    nan_mode: NanMode = Field(
        default="Min", description="Whether a missing number sorts below every value, sorts above, or is an error."
    )
    per_float_feature_quantization: Quantizations = Field(
        default=(),
        description="A feature's own border_count, border_type or nan_mode: `area:border_count=1024:nan_mode=Max`.",
    )
    one_hot_max_size: int = Field(
        default=2,
        ge=0,
        le=255,
        description="A categorical feature with more values than this is encoded by target statistics. With many "
        "categorical columns the default is 16.",
    )
    simple_ctr: Ctrs = Field(
        default=DEFAULT_CTRS,
        description="The target statistics of each categorical feature, such as `Borders:Prior=0.5:CtrBorderCount=31`.",
    )
    combinations_ctr: Ctrs = Field(default=DEFAULT_CTRS, description="The target statistics of combinations.")
    per_feature_ctr: FeatureCtrs = Field(
        default=(),
        description="Replaces simple_ctr for single features, by name or index: `city:Buckets`, `0:Borders,Counter`.",
    )
    ctr_target_border_count: int = Field(
        default=1,
        ge=1,
        le=255,
        description="The borders that cut a target without classes for Borders, Buckets, text and embeddings.",
    )
    max_ctr_complexity: int = Field(
        default=4,
        ge=1,
        le=15,
        description="The most categorical features combined in one target statistic. A tree's own splits count as one.",
    )
    model_size_reg: float = Field(
        default=0.5,
        ge=0,
        le=1e6,
        description="Penalises the first use of a target statistic that has many distinct keys. From 10,000 rows "
        "to below 100,000 the default is 0.",
    )
    feature_calcers: Annotated[Calcers, _readable_by(read_text_calcers)] = Field(
        default=tuple(TEXT_CALCERS),
        description="What is computed from each text feature. `BoW:top_tokens_count=1000` flags more words.",
    )
    embedding_calcers: Annotated[Calcers, _readable_by(read_embedding_calcers)] = Field(
        default=("LDA", "RBF"),
        description="What is computed from each embedding. `KNN` adds the votes of nearest neighbours, and "
        "stores the training rows in the model.",
    )
    has_time: bool | None = Field(
        default=None,
        description="Compute target statistics and folds in row order, or a time column's order, without shuffling.",
    )
    permutation_count: int = Field(
        default=4, ge=1, le=64, description="How many row orders target statistics and folds are computed in."
    )
    average_permutations: bool = Field(
        default=True,
        description="The model's leaves are the mean of those fitted in each order. If false they are the last one's, "
        "as in CatBoost.",
    )
    fold_permutation_block: int | None = Field(
        default=None,
        ge=1,
        le=256,
        description="Those orders move blocks of this many rows. By default it grows with the data.",
    )

    use_best_model: bool | None = Field(
        default=None,
        description="Drop the trees after the best iteration. By default on if the eval rows' target varies, or if "
        "there are validation rows.",
    )
    best_model_min_trees: int = Field(
        default=1, ge=1, le=_MOST_TREES, description="The fewest trees use_best_model keeps."
    )
    early_stopping_rounds: int | None = Field(
        default=None,
        ge=1,
        le=_MOST_TREES,
        description="Stop this many iterations after the best one. Short for od_type Iter with od_wait.",
    )
    od_type: Literal["Iter", "IncToDec", "Wilcoxon"] | None = Field(
        default=None,
        description="The overfitting detector. By default IncToDec with od_pval, Iter with od_wait, else none.",
    )
    od_wait: int = Field(
        default=20, ge=1, le=_MOST_TREES, description="The detector waits this many iterations after the best one."
    )
    od_pval: float = Field(
        default=0.0, ge=0, le=1, description="IncToDec and Wilcoxon stop below this p-value. A larger one stops sooner."
    )

    task_type: Literal["CPU", "GPU"] | None = Field(
        default=None, description="Where to train. Both give the same model; by default any worker may take the job."
    )
    thread_count: int = Field(
        default=-1,
        ge=-1,
        le=4096,
        description="The most CPU threads to use, or -1 for all. It never changes the model.",
    )
    data_partition: Partition | None = Field(
        default=None,
        description="Whether shards divide the rows or the features. By default the rows, if other options allow.",
    )
    used_ram_limit: Size | None = Field(
        default=None,
        description="The most memory for target statistics on either device, such as `2gb`. It changes no model.",
    )
    gpu_ram_part: float = Field(
        default=0.95, gt=0, le=1, description="On a GPU, the most of its free memory that target statistics may take."
    )
    gpu_cat_features_storage: Literal["GpuRam", "CpuPinnedMemory"] = Field(
        default="GpuRam", description="On a GPU, where category codes are kept. Host memory is slower."
    )
    snapshot_interval: float = Field(
        default=5.0, ge=0, le=1e9, description="Seconds between the snapshots that an interrupted run resumes from."
    )
    detailed_profile: bool = Field(default=False, description="Record the time of each stage, and peak memory.")

    @property
    def is_automatic(self) -> bool:
        """`auto_iterations`, with its default filled in."""
        if self.auto_iterations is not None:
            return self.auto_iterations
        return self.model_fields_set.isdisjoint({"iterations", "learning_rate"}) and self.use_best_model is not False

    @field_validator("thread_count")
    @classmethod
    def _use_some_thread(cls, count: int) -> int:
        if count == 0:
            raise ValueError("use at least 1 thread, or -1 for all.")
        return count
