"""Rankers are the same on CUDA as on the CPU."""

import pytest

from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.rankings import RANKING_LOSSES, queries, with_group_weights


@pytest.mark.parametrize(
    "params",
    [
        *({"loss_function": loss} for loss in RANKING_LOSSES),
        {"loss_function": "YetiRank:decay=0.01", "boosting_type": "Ordered", "score_function": "NewtonCosine"},
    ],
    ids=lambda params: "-".join(params.values()),
)
def test_a_ranker_has_the_same_bits_on_both_back_ends(device, params):
    table = queries(16, categorical=True)
    table = table.set_column(table.schema.get_field_index("query"), "query", [table["query"].to_numpy() // 4])
    table = with_group_weights(table)  # Some groups are now longer than a warp.
    params |= {"iterations": 2, "depth": 3, "leaf_estimation_iterations": 2, "permutation_count": 3}
    roles = Roles("y", group_id="query", group_weight="gw")
    plan = plan_training(table, roles, params | {"use_best_model": False}, eval_set=table[:50])
    on_cpu, on_cuda = run_training(plan), run_training(plan, backend=CudaBackend(device))
    assert on_cuda.model.fingerprint == on_cpu.model.fingerprint
    assert on_cuda.model.history == on_cpu.model.history
