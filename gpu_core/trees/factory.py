"""Which trainer serves a loss and a grow policy."""

from collections.abc import Mapping

from gpu_core.backends.interface import Backend
from gpu_core.boosting.loop import Booster
from gpu_core.dataset.dataset import Dataset
from gpu_core.errors import InvalidInput, Problem
from gpu_core.objectives.descriptions import name_in
from gpu_core.objectives.losses import LOSSES, trained_as
from gpu_core.objectives.ranking import PairLogitPairwise
from gpu_core.shards.communicator import LocalCommunicator, SampleSums, Shards
from gpu_core.shards.set_up import whole_shard
from gpu_core.trees.level_scorer import LevelScorer
from gpu_core.trees.non_symmetric import NodeBooster
from gpu_core.trees.oblivious import ObliviousBooster
from gpu_core.trees.pairwise import PairScorer, PairwiseBooster

_BY_POLICY: Mapping[str, type[Booster]] = {
    "SymmetricTree": ObliviousBooster,
    "Depthwise": NodeBooster,
    "Lossguide": NodeBooster,
}
# A pairwise score solves for all the leaves of a level together, so no node can choose its split alone.
_OWN_TRAINERS: Mapping[str, Mapping[str, type[Booster]]] = {"PairLogitPairwise": {"SymmetricTree": PairwiseBooster}}

TRAINERS: Mapping[tuple[str, str], type[Booster]] = {
    (loss, policy): trainer for loss in LOSSES for policy, trainer in _OWN_TRAINERS.get(loss, _BY_POLICY).items()
}


def find_trainer(loss: str, grow_policy: str) -> type[Booster]:
    loss = name_in(loss) if name_in(loss) in LOSSES else trained_as(loss)
    if (loss, grow_policy) not in TRAINERS:
        policies = " or ".join(policy for name, policy in TRAINERS if name == loss)
        message = f"There is no trainer for loss_function {loss} with grow_policy {grow_policy}. Use {policies}."
        raise InvalidInput(Problem(message, field="params.grow_policy"))
    return TRAINERS[loss, grow_policy]


def local_shards(data: Dataset, backend: Backend) -> Shards:
    """One shard, in this process."""
    shard = whole_shard(data, backend)
    return Shards(LocalCommunicator(shard), LocalCommunicator(level_scorer(data, shard)), shard)


def level_scorer(data: Dataset, sums: SampleSums) -> LevelScorer:
    return (PairScorer if isinstance(data.loss, PairLogitPairwise) else LevelScorer)(data, sums)
