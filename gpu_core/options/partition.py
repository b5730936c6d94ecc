"""Which way of dividing a training among shards its other options allow."""

from collections.abc import Iterator

from gpu_core.errors import Problem
from gpu_core.options.parsing import option_problem
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.options.schema import Options, Partition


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
