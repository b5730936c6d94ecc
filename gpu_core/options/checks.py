"""What ranking losses, metrics and shards ask of the other options."""

from collections.abc import Iterator

from gpu_core.errors import Problem
from gpu_core.objectives.metrics import misfit
from gpu_core.objectives.ranking import PairLogitPairwise
from gpu_core.options.parsing import option_problem
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.options.schema import Options, Partition

# A split's matrix grows as 4^depth, and its solve as 8^depth.
_DEEPEST_PAIRWISE = 8


def pairwise_problems(options: ResolvedOptions) -> Iterator[Problem]:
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


def metric_problems(options: ResolvedOptions, dimensions: int, grouped: bool) -> Iterator[Problem]:
    for option, names in (("eval_metric", (options.eval_metric,)), ("custom_metric", options.custom_metric)):
        for name in names:
            if name == options.loss_function and options.loss.has_value:
                continue
            if reason := misfit(name, options.loss_function, options.loss.output, dimensions, grouped):
                yield option_problem(option, f"{option} {reason}")


def default_partition(options: Options, has_categories: bool) -> Partition:
    return "FeatureParallel" if any(_needs_of_all_rows(options, has_categories)) else "DocParallel"


def partition_problems(options: ResolvedOptions, has_categories: bool) -> Iterator[Problem]:
    if options.data_partition == "DocParallel":
        for need in _needs_of_all_rows(options, has_categories):
            yield option_problem("data_partition", f"DocParallel divides the rows, but {need}, or use FeatureParallel.")
    elif options.grow_policy != "SymmetricTree":
        message = f"FeatureParallel needs grow_policy SymmetricTree, not {options.grow_policy}. Use DocParallel."
        yield option_problem("data_partition", message)


def _needs_of_all_rows(options: Options, has_categories: bool) -> Iterator[str]:
    if options.grow_policy != "SymmetricTree":
        return  # It has neither.
    if options.boosting_type == "Ordered":
        yield "boosting_type Ordered needs them all together. Set it to Plain"
    if has_categories and options.max_ctr_complexity > 1:
        yield "max_ctr_complexity above 1 needs them all together, to combine categories. Set it to 1"
