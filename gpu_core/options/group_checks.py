"""What the losses of groups ask of the other options."""

from collections.abc import Iterator

from gpu_core.errors import Problem
from gpu_core.objectives.ranking import PairLogitPairwise
from gpu_core.options.parsing import option_problem
from gpu_core.options.resolved import ResolvedOptions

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
