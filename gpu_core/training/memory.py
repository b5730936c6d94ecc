"""The host memory that a training cannot do without, known before any feature is read. `shards.memory` has a GPU's.

It is a lower bound, so that nothing that fits is refused. Histograms and target statistics are left out: their size
depends on the values, and they have budgets of their own.
"""

from gpu_core.backends.constants import leaf_terms
from gpu_core.dataset.score_layout import ordered_layout, plain_layout
from gpu_core.training.plan import Plan

_NUMBER_BYTES = 8


def least_host_bytes(plan: Plan, *, on_gpu: bool, may_stop_early: bool = False) -> int:
    """The least memory that the plan needs on the host, with oblivious trees at full depth.

    `may_stop_early` is for a reason outside the plan, such as time.
    """
    options, dimensions, learn_count = plan.options, plan.dimensions, len(plan.learn)
    row_count = learn_count + (0 if plan.eval is None else len(plan.eval))
    if options.boosting_type == "Ordered":
        layout = ordered_layout(learn_count, row_count, options.permutation_count, options.fold_len_multiplier)
    else:
        layout = plain_layout(learn_count, row_count, 1)
    leaves = 2**options.depth if options.grow_policy == "SymmetricTree" else 1

    scores = dimensions * layout.entries
    searched = layout.most_searched
    derivatives = 0 if on_gpu else (dimensions + 1) * searched
    leaf_sums = len(layout.spans) * leaves * leaf_terms(options.loss.kind, dimensions)
    # With validation rows, a preset's later members may get few trees.
    certain = options.iterations if plan.validation else plan.most_trees
    trees = (1 if may_stop_early or options.od_type else certain) * leaves * dimensions
    # On a GPU the scores only pass through the host, before the first tree.
    held = max(scores, leaf_sums + trees) if on_gpu else scores + derivatives + leaf_sums + trees
    return _NUMBER_BYTES * (2 * row_count + held)  # Each row also has a target and a weight.
