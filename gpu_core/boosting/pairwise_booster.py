"""Boosting of oblivious trees that are scored and solved pair by pair."""

from gpu_core.boosting.booster import ObliviousBooster
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shards import Shards
from gpu_core.trees.pairwise import PairwiseLeaves


class PairwiseBooster(ObliviousBooster):
    def __init__(self, data: Dataset, shards: Shards) -> None:
        super().__init__(data, shards)
        self._leaves = PairwiseLeaves(data, shards)
