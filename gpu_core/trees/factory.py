"""Which grower serves a loss and a grow policy."""

from collections.abc import Mapping
from typing import Any

from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.interface import Backend
from gpu_core.dataset.dataset import Dataset
from gpu_core.errors import InvalidInput, Problem
from gpu_core.objectives.descriptions import name_in
from gpu_core.objectives.losses import LOSSES, trained_as
from gpu_core.shards.communicator import LocalCommunicator, Shards
from gpu_core.shards.memory import sorted_metric_bytes
from gpu_core.shards.ranking import PairShard
from gpu_core.shards.set_up import whole_shard
from gpu_core.shards.shard import sole_shard
from gpu_core.trees.grower import Grower
from gpu_core.trees.non_symmetric import NonSymmetricGrower
from gpu_core.trees.oblivious import ObliviousGrower
from gpu_core.trees.pairwise import PairwiseGrower
from gpu_core.trees.resident import ResidentGrower

_BY_POLICY: Mapping[str, type[Grower[Any]]] = {
    "SymmetricTree": ObliviousGrower,
    "Depthwise": NonSymmetricGrower,
    "Lossguide": NonSymmetricGrower,
}
# A pairwise score solves for all the leaves of a level together, so no node can choose its split alone.
_OWN_GROWERS: Mapping[str, Mapping[str, type[Grower[Any]]]] = {"PairLogitPairwise": {"SymmetricTree": PairwiseGrower}}

# By loss and grow policy.
GROWERS: Mapping[tuple[str, str], type[Grower[Any]]] = {
    (loss, policy): grower for loss in LOSSES for policy, grower in _OWN_GROWERS.get(loss, _BY_POLICY).items()
}


def find_grower(loss: str, grow_policy: str) -> type[Grower[Any]]:
    """Look up the grower's class. Raises `InvalidInput` if the loss cannot be trained under that grow policy."""
    loss = name_in(loss) if name_in(loss) in LOSSES else trained_as(loss)
    if (loss, grow_policy) not in GROWERS:
        policies = " or ".join(policy for name, policy in GROWERS if name == loss)
        message = f"There is no trainer for loss_function {loss} with grow_policy {grow_policy}. Use {policies}."
        raise InvalidInput(Problem(message, field="params.grow_policy"))
    return GROWERS[loss, grow_policy]


def new_grower(data: Dataset, shards: Shards, sampling: Sampling) -> Grower[Any]:
    """Make the grower that the options need: a `ResidentGrower` wherever it can stand in."""
    options, shard = data.options, sole_shard(shards)
    grower = find_grower(options.loss_function, options.grow_policy)
    needs_host = data.features.directions or data.loss.finds_quantiles(options.leaf_estimation_method)
    if grower is ObliviousGrower and shard and not needs_host:
        return ResidentGrower(data, shards, sampling, shard)
    return grower(data, shards, sampling)


def local_shards(data: Dataset, backend: Backend) -> Shards:
    """Put all the rows in one shard, in this process. `cluster.partitions.distribute` spreads them over several."""
    shard = whole_shard(data, backend, metric_bytes=sorted_metric_bytes(data) if backend.name == "gpu" else 0)
    is_recordable = not isinstance(shard, PairShard) and shard.columns.is_recordable
    return Shards(backend, LocalCommunicator(shard), shard, is_recordable)
