"""Fills in the defaults, and refuses options that contradict each other or the data."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpu_core.errors import InvalidInput, Problem
from gpu_core.objectives.labels import Labels, label_text
from gpu_core.objectives.losses import read_loss
from gpu_core.objectives.metrics import for_each_class, metric_mismatch
from gpu_core.objectives.ranking import PairLogitPairwise
from gpu_core.options.automatic import automatic_defaults
from gpu_core.options.defaults import (
    default_learning_rate,
    default_permutation_block,
    default_shrink_rate,
    default_subsample,
    tuned_defaults,
)
from gpu_core.options.parsing import option_problem
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.options.schema import Options, Partition

# An option without effect is refused, unless it is given at the value that switches it off.
_IDLE_VALUES = {
    "min_data_in_leaf": 1,
    "max_ctr_complexity": 1,
    "leaf_estimation_backtracking": "No",
    "leaf_estimation_iterations": 1,
    "permutation_count": 1,
    "average_permutations": False,
    "od_pval": 0.0,
    "best_model_min_trees": 1,
    "ctr_target_border_count": 1,
}

# A split's matrix grows as 4^depth, and its solve as 8^depth.
_DEEPEST_PAIRWISE = 8


class IdleOption(Problem):
    """The problem of an option that the others leave without effect. Leaving the option out solves it."""


@dataclass(frozen=True)
class DataFacts:
    """All that options may depend on in the data. The device, threads and shards are left out on purpose."""

    loss: str
    learn_count: int
    labels: Labels | None = None
    dimensions: int = 1
    has_groups: bool = False
    unit_target: bool = False  # whether there are groups, and every learn target is from 0 to 1
    has_eval: bool = False
    eval_target_varies: bool = False
    has_baseline: bool = False
    categorical_columns: int = 0
    cat_features: tuple[str, ...] = ()
    text_features: tuple[str, ...] = ()
    embedding_features: tuple[str, ...] = ()
    ignored_features: tuple[str, ...] = ()
    per_feature_ctr: tuple[str, ...] = ()  # with each feature by its name


def resolve_options(options: Options, facts: DataFacts) -> ResolvedOptions:
    """Fill in every default. Raises InvalidInput with all the contradictions that it finds."""
    untuned = _with_catboost_defaults(options, facts)
    if untuned.auto_iterations:
        tuned = automatic_defaults(options.model_fields_set, untuned, facts.learn_count, facts.dimensions)
    else:
        tuned = tuned_defaults(options.model_fields_set, untuned, facts.learn_count, facts.categorical_columns)
    resolved = untuned.model_copy(update=tuned)
    problems = [
        *_idle_problems(options, resolved),
        *_metric_problems(resolved, facts.dimensions, facts.has_groups),
        *_training_problems(resolved, facts),
        *_pairwise_problems(resolved),
        *_partition_problems(resolved, facts.categorical_columns > 0),
        *_ctr_problems(resolved, facts),
        *_stopping_problems(options, resolved, facts),
        *_class_weight_problems(options, facts),
        *_reweighting_problems(options, facts),
    ]
    if problems:
        raise InvalidInput(*problems)
    return resolved


def _with_catboost_defaults(options: Options, facts: DataFacts) -> ResolvedOptions:
    loss = read_loss(facts.loss)
    rows = facts.learn_count
    best_model = _unless_set(options.use_best_model, facts.eval_target_varies)
    average = _unless_set(options.boost_from_average, bool(loss.from_average) and not facts.has_baseline)
    has_time = bool(options.has_time)
    bootstrap = options.bootstrap_type or loss.bootstrap
    method = options.leaf_estimation_method or next(iter(loss.leaf_methods()))
    steps = options.leaf_estimation_iterations or loss.leaf_methods().get(method, 1)
    eval_metric = options.eval_metric or (facts.loss if loss.has_value else "PFound" if facts.unit_target else "NDCG")
    custom = (each for name in options.custom_metric for each in for_each_class(name, loss.output, facts.dimensions))
    filled = {
        "loss_function": facts.loss,
        "auto_iterations": options.is_automatic,
        "eval_metric": eval_metric,
        "custom_metric": tuple(dict.fromkeys(custom)),
        "class_weights": _class_weights(options, facts.labels),
        "cat_features": facts.cat_features,
        "text_features": facts.text_features,
        "embedding_features": facts.embedding_features,
        "ignored_features": facts.ignored_features,
        "per_feature_ctr": facts.per_feature_ctr,
        "learning_rate": options.learning_rate
        or default_learning_rate(options, loss.name, rows, best_model=best_model, average=average),
        "model_shrink_rate": default_shrink_rate(options, has_baseline=facts.has_baseline),
        "boost_from_average": average,
        "bootstrap_type": bootstrap,
        "subsample": options.subsample or default_subsample(bootstrap, rows),
        "leaf_estimation_method": method,
        "leaf_estimation_iterations": steps,
        "leaf_estimation_backtracking": options.leaf_estimation_backtracking if steps > 1 else "No",
        "max_ctr_complexity": options.max_ctr_complexity if options.grow_policy == "SymmetricTree" else 1,
        "data_partition": options.data_partition or _default_partition(options, facts.categorical_columns > 0),
        "has_time": has_time,
        "permutation_count": 1 if has_time else options.permutation_count,
        "average_permutations": options.average_permutations and options.boosting_type == "Plain",
        "fold_permutation_block": options.fold_permutation_block or default_permutation_block(rows),
        "use_best_model": best_model,
        "early_stopping_rounds": None,
        "od_type": _overfitting_detector(options),
        "od_wait": options.early_stopping_rounds or options.od_wait,
    }
    own = {name: value for name, value in loss.option_defaults.items() if name not in options.model_fields_set}
    return ResolvedOptions.model_validate(dict(options) | filled | own)


def _unless_set(given: bool | None, default: bool) -> bool:
    return default if given is None else given


def _overfitting_detector(options: Options) -> str | None:
    if options.od_type:
        return options.od_type
    if options.early_stopping_rounds:
        return "Iter"
    if options.od_pval:
        return "IncToDec"
    return "Iter" if "od_wait" in options.model_fields_set else None


def _class_weights(options: Options, labels: Labels | None) -> dict[str, float] | None:
    """The class_weights option as a weight for every class, by the text of its label."""
    given = options.class_weights
    if given is None or labels is None:
        return None
    # A list follows the sorted labels, as in CatBoost, so its meaning does not turn with the positive class.
    pairs = given.items() if isinstance(given, dict) else zip(sorted(labels.classes), given, strict=False)
    by_number = {labels.find(label): weight for label, weight in pairs}
    return {label_text(label): by_number.get(number, 1.0) for number, label in enumerate(labels.classes)}


def _default_partition(options: Options, has_categories: bool) -> Partition:
    return "FeatureParallel" if any(_reasons_to_keep_rows_together(options, has_categories)) else "DocParallel"


def _idle_problems(options: Options, resolved: ResolvedOptions) -> Iterator[Problem]:
    for name, need in resolved.idle().items():
        if name in options.model_fields_set and getattr(options, name) != _IDLE_VALUES.get(name):
            yield IdleOption(f"{name} would have no effect: it needs {need}.", f"params.{name}")


def _metric_problems(options: ResolvedOptions, dimensions: int, grouped: bool) -> Iterator[Problem]:
    for option, names in (("eval_metric", (options.eval_metric,)), ("custom_metric", options.custom_metric)):
        for name in names:
            if name == options.loss_function and options.loss.has_value:
                continue
            if reason := metric_mismatch(name, options.loss_function, options.loss.output, dimensions, grouped):
                yield option_problem(option, f"{option} {reason}")


def _training_problems(resolved: ResolvedOptions, facts: DataFacts) -> Iterator[Problem]:
    methods = resolved.loss.leaf_methods()
    if resolved.leaf_estimation_method not in methods:
        message = (
            f"{facts.loss} cannot have {resolved.leaf_estimation_method} leaves. Choose from {', '.join(methods)}."
        )
        yield option_problem("leaf_estimation_method", message)
    if resolved.score_function.startswith("Newton") and "Newton" not in methods:
        message = f"{resolved.score_function} needs a second derivative, which {facts.loss} lacks. Use Cosine or L2."
        yield option_problem("score_function", message)
    if resolved.boost_from_average and resolved.loss.from_average is None:
        yield option_problem("boost_from_average", f"boost_from_average cannot be used with {facts.loss}.")
    elif resolved.boost_from_average and facts.has_baseline:
        yield option_problem(
            "boost_from_average", "boost_from_average would replace the start of a baseline or init_model."
        )
    if resolved.boosting_type == "Ordered" and resolved.grow_policy != "SymmetricTree":
        message = f"boosting_type Ordered needs grow_policy SymmetricTree, not {resolved.grow_policy}."
        yield option_problem("boosting_type", message)
    if len(resolved.deepen_after) >= max(1, resolved.depth):
        message = (
            f"deepen_after needs fewer entries than depth, which is {resolved.depth}, or trees start with no split."
        )
        yield option_problem("deepen_after", message)
    if resolved.model_shrink_rate and facts.has_baseline:
        yield option_problem("model_shrink_rate", "model_shrink_rate cannot be used with a baseline or init_model.")
    if resolved.bootstrap_type == "Poisson" and resolved.subsample == 1:
        yield option_problem("subsample", "subsample must be below 1 for the Poisson bootstrap.")


def _pairwise_problems(options: ResolvedOptions) -> Iterator[Problem]:
    if not isinstance(options.loss, PairLogitPairwise):
        return
    rules = {
        "depth": (options.depth <= _DEEPEST_PAIRWISE, f"at most {_DEEPEST_PAIRWISE}: every split solves a matrix"),
        "boosting_type": (options.boosting_type == "Plain", "Plain: its score has no form for folds"),
        "bootstrap_type": (options.bootstrap_type in ("Bernoulli", "No"), "Bernoulli or No: it draws pairs, not rows"),
        "one_hot_max_size": (options.one_hot_max_size <= 2, "at most 2: its buckets need ordered bins"),
    }
    for name, (holds, need) in rules.items():
        if not holds:
            yield option_problem(name, f"With PairLogitPairwise, {name} must be {need}.")


def _partition_problems(options: ResolvedOptions, has_categories: bool) -> Iterator[Problem]:
    if options.data_partition == "DocParallel":
        for need in _reasons_to_keep_rows_together(options, has_categories):
            yield option_problem("data_partition", f"DocParallel divides the rows, but {need}, or use FeatureParallel.")
    elif options.grow_policy != "SymmetricTree":
        message = f"FeatureParallel needs grow_policy SymmetricTree, not {options.grow_policy}. Use DocParallel."
        yield option_problem("data_partition", message)


def _reasons_to_keep_rows_together(options: Options, has_categories: bool) -> Iterator[str]:
    """Why shards cannot divide the rows, each as the end of an error message."""
    if options.grow_policy != "SymmetricTree":
        return  # It has neither.
    if options.boosting_type == "Ordered":
        yield "boosting_type Ordered needs them all together. Set it to Plain"
    if has_categories and options.max_ctr_complexity > 1:
        yield "max_ctr_complexity above 1 needs them all together, to combine categories. Set it to 1"


def _ctr_problems(resolved: ResolvedOptions, facts: DataFacts) -> Iterator[Problem]:
    ctrs = resolved.all_ctrs()
    cuttings = {ctr.cutting for ctr in ctrs if ctr.cutting}
    if facts.labels is not None:
        if cuttings - {(resolved.ctr_target_border_count, "MinEntropy")}:
            message = (
                "TargetBorderCount and TargetBorderType would have no effect: a classifier's CTRs use its classes."
            )
            yield option_problem("simple_ctr", message)
    elif len(cuttings) > 1 and any(ctr.type == "Buckets" for ctr in ctrs):
        message = "With Buckets, every CTR must have the same TargetBorderCount and TargetBorderType."
        yield option_problem("simple_ctr", f"{message} ctr_target_border_count sets the count for all of them.")
    if resolved.loss.output in ("multiclass", "one_vs_all") and any(ctr.type == "FloatTargetMeanValue" for ctr in ctrs):
        yield option_problem(
            "simple_ctr", f"FloatTargetMeanValue cannot be used with {facts.loss}: classes have no mean."
        )


def _stopping_problems(options: Options, resolved: ResolvedOptions, facts: DataFacts) -> Iterator[Problem]:
    given = options.model_fields_set
    if not facts.has_eval:
        need_eval = ["use_best_model"] if resolved.use_best_model else []
        need_eval += [name for name in ("early_stopping_rounds", "od_type", "od_pval", "od_wait") if name in given]
        for name in need_eval:
            if getattr(options, name):
                message = f"{name} needs eval rows, and there are none. Give an eval set or a larger eval_fraction."
                yield option_problem(name, message)
    if options.early_stopping_rounds and (
        resolved.od_type != "Iter" or ("od_wait" in given and options.od_wait != resolved.od_wait)
    ):
        message = "early_stopping_rounds sets od_type to Iter and od_wait to its value. Give it or them, not both."
        yield option_problem("early_stopping_rounds", message)
    elif resolved.od_type in ("IncToDec", "Wilcoxon") and not resolved.od_pval:
        yield option_problem("od_pval", f"od_type {resolved.od_type} would never stop: it needs od_pval above 0.")
    if resolved.best_model_min_trees > resolved.iterations:
        message = f"best_model_min_trees cannot exceed iterations, which is {resolved.iterations}."
        yield option_problem("best_model_min_trees", message)


def _class_weight_problems(options: Options, facts: DataFacts) -> Iterator[Problem]:
    given, labels = options.class_weights, facts.labels
    if given is None:
        return
    if labels is None:
        yield option_problem(
            "class_weights",
            f"class_weights needs a loss with classes, such as Logloss or MultiClass, not {facts.loss}.",
        )
        return
    classes = f"the {len(labels.classes)} classes are {sorted(labels.classes)!r:.300}"
    if isinstance(given, dict):
        for label in given:
            if labels.find(label) is None:
                yield option_problem("class_weights", f"class_weights names {label!r}, but {classes}.")
    elif len(given) != len(labels.classes):
        yield option_problem("class_weights", f"class_weights has length {len(given)}, but {classes}.")


def _reweighting_problems(options: Options, facts: DataFacts) -> Iterator[Problem]:
    """The problems of auto_class_weights and scale_pos_weight, and of weighing classes in several ways."""
    names = ("class_weights", "auto_class_weights", "scale_pos_weight")
    given = [name for name in names if getattr(options, name) not in (None, "None", 1)]
    if len(given) > 1:
        yield option_problem(given[-1], f"{' and '.join(given)} each set the class weights. Keep one of them.")
    if "auto_class_weights" in given and facts.labels is None:
        message = f"auto_class_weights needs a loss with classes, such as Logloss or MultiClass, not {facts.loss}."
        yield option_problem("auto_class_weights", message)
    if "scale_pos_weight" in given and (facts.labels is None or len(facts.labels.classes) != 2):
        message = f"scale_pos_weight needs a target of two classes, but this one is learned with {facts.loss}."
        yield option_problem("scale_pos_weight", message)
