"""The value of a loss of groups during training, added up where the rows are."""

from gpu_core.backends.fixed_point import scale_for, term_limit
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.group_shard import GroupShard
from gpu_core.boosting.shards import Shards
from gpu_core.objectives.ranking import GroupLoss


class GroupCosts:
    def __init__(self, data: Dataset, shards: Shards, on_eval: bool) -> None:
        assert isinstance(data.loss, GroupLoss)
        rows = slice(data.learn_count, None) if on_eval else slice(data.learn_count)
        weight = data.weight[rows]
        self._loss, self._shards, self._on_eval = data.loss, shards, on_eval
        self._total_weight = data.loss.total_weight(data.target[rows], weight, data.partners.of_rows(rows))
        self._limit = term_limit(len(weight))
        bound = max(data.bounds.cost, data.loss.bounds(data.start_of(rows)).cost)
        self._scale = scale_for(float(weight.max()) * bound, self._limit)

    def measure(self) -> float | None:
        if not self._total_weight:
            return None
        high, low = self._shards.reduce(GroupShard.sum_costs, self._on_eval, self._scale, self._limit)[0]
        return self._loss.reported(float(high + low / self._limit) / self._scale / self._total_weight, 1)
