"""Whether the metrics that options name can judge the model."""

from collections.abc import Iterator

from gpu_core.errors import Problem
from gpu_core.objectives.metrics import misfit
from gpu_core.options.parsing import option_problem
from gpu_core.options.resolved import ResolvedOptions


def metric_problems(options: ResolvedOptions, dimensions: int, grouped: bool) -> Iterator[Problem]:
    for option, names in (("eval_metric", (options.eval_metric,)), ("custom_metric", options.custom_metric)):
        for name in names:
            if name == options.loss_function and options.loss.has_value:
                continue
            if reason := misfit(name, options.loss_function, options.loss.output, dimensions, grouped):
                yield option_problem(option, f"{option} {reason}")
