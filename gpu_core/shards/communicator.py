"""Calling a method on every shard, local or remote, and adding up the results."""

from collections.abc import Callable, Container, Hashable, Iterator
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import ColumnBatch
from gpu_core.candidates.columns import CandidateColumns

P = ParamSpec("P")
R = TypeVar("R")


class Communicator(Protocol):
    """A step is given as its class's function, such as `Shard.add_leaves`. Each member runs its own of that name."""

    def broadcast(self, step: Callable[Concatenate[Any, P], object], *arguments: P.args, **_: P.kwargs) -> None:
        """The step may wait for the next `gather`, and travel with it."""

    def gather(self, step: Callable[Concatenate[Any, P], R], *arguments: P.args, **_: P.kwargs) -> list[R]:
        """Each member's result, in order."""


class LocalCommunicator:
    """A team of one, in this process."""

    def __init__(self, member: object) -> None:
        self._member = member

    def broadcast(self, step: Callable[Concatenate[Any, P], object], *arguments: P.args, **_: P.kwargs) -> None:
        getattr(self._member, step.__name__)(*arguments)

    def gather(self, step: Callable[Concatenate[Any, P], R], *arguments: P.args, **_: P.kwargs) -> list[R]:
        return [getattr(self._member, step.__name__)(*arguments)]


class SampleSums(Protocol):
    backend: Backend  # where the arrays lie
    columns: CandidateColumns

    def level_histograms(self, batch: ColumnBatch, node_count: int) -> Iterator[Array]:
        """The batch's histograms for the sample's nodes, in order. Each part is overwritten by the next."""

    def keep_histograms(self, names: Container[Hashable]) -> None:
        """Only these batches will be asked for again at the next level."""

    def node_histograms(self, batch: ColumnBatch, nodes: NDArray[np.int64], room: Array) -> Array:
        """Those of some nodes of a non-symmetric tree. They may be written to `room`, which has their shape."""


class PairSums(SampleSums, Protocol):
    def bucket_pairs(self, batch: ColumnBatch, first: int, end: int, scale: float) -> Array:
        """The drawn pairs' buckets for a range of the batch's columns, good until the next call."""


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
