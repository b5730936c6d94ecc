"""The shards that training maps and reduces over, however many they are and wherever they live."""

from collections.abc import Callable
from typing import Any, Concatenate

import numpy as np
from numpy.typing import NDArray

from gpu_core.boosting.team import P, Communicator
from gpu_core.trees.sums import SampleSums


class Shards:
    """`broadcast` and `gather` reach each `Shard`, which answers for rows that no other does."""

    def __init__(self, shards: Communicator, scorers: Communicator, sums: SampleSums | None) -> None:
        self.broadcast, self.gather = shards.broadcast, shards.gather
        self.scorers = scorers  # of `LevelScorer`s, which have all the columns between them
        self.sums = sums  # None if no one process has all the columns

    def reduce(
        self, step: Callable[Concatenate[Any, P], NDArray[np.int64]], *arguments: P.args, **named: P.kwargs
    ) -> NDArray[np.int64]:
        total, *others = self.gather(step, *arguments, **named)
        for part in others:
            total = total + part
        return total
