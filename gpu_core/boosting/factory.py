"""Which trainer serves a loss and a grow policy."""

from collections.abc import Mapping

from gpu_core.boosting.booster import ObliviousBooster
from gpu_core.boosting.pairwise_booster import PairwiseBooster
from gpu_core.errors import InvalidInput, Problem
from gpu_core.objectives.described import name_in
from gpu_core.objectives.losses import LOSSES, trained_as

TRAINERS: Mapping[tuple[str, str], type[ObliviousBooster]] = {
    (loss, "SymmetricTree"): ObliviousBooster for loss in LOSSES
} | {("PairLogitPairwise", "SymmetricTree"): PairwiseBooster}


def find_trainer(loss: str, grow_policy: str) -> type[ObliviousBooster]:
    loss = name_in(loss) if name_in(loss) in LOSSES else trained_as(loss)
    if (loss, grow_policy) not in TRAINERS:
        supported = ", ".join(" with ".join(pair) for pair in TRAINERS)
        message = (
            f"There is no trainer for loss_function {loss} with grow_policy {grow_policy}. Supported: {supported}."
        )
        raise InvalidInput(Problem(message, field="params.grow_policy" if loss in LOSSES else "params.loss_function"))
    return TRAINERS[loss, grow_policy]
