"""Whether the metrics that options name can judge the model."""

from collections.abc import Iterator

from gpu_core.data.cells import LARGEST, as_floats, cell_problems
from gpu_core.data.table import Rows
from gpu_core.errors import Problem
from gpu_core.objectives.loss import CLASSIFYING
from gpu_core.objectives.metrics import misfit, read_metric
from gpu_core.options.parsing import option_problem
from gpu_core.options.resolved import ResolvedOptions


def metric_problems(options: ResolvedOptions, dimensions: int, grouped: bool) -> Iterator[Problem]:
    for option, names in (("eval_metric", (options.eval_metric,)), ("custom_metric", options.custom_metric)):
        for name in names:
            if name == options.loss_function and options.loss.has_value:
                continue
            if reason := misfit(name, options.loss_function, options.loss.output, dimensions, grouped):
                yield option_problem(option, f"{option} {reason}")


def metric_domain_problems(options: ResolvedOptions, rows: Rows, target: str, where: str = "") -> Iterator[Problem]:
    """The rows on whose target a metric would be undefined. Class numbers suit every metric of classes."""
    for name in dict.fromkeys((options.eval_metric, *options.custom_metric)):
        if (domain := read_metric(name).domain) and options.loss.output not in CLASSIFYING:
            values, (low, high) = as_floats(rows.column(target)), domain
            rule = f"{name} needs a target from {low:g} to {min(high, LARGEST):g}"
            yield from cell_problems(rows, target, (values < low) | (values > high), rule, where)
