"""Calling a method on every shard, local or remote, and adding up the results."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.recording import Recorder
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import ColumnBatch
from gpu_core.candidates.columns import CandidateColumns

P = ParamSpec("P")
R = TypeVar("R")


class Communicator(Protocol):
    """Calls a method on each of several objects, local or remote.

    The method is given as its class's function, such as `Shard.add_leaves`. Each member runs its own of that name.
    """

    def broadcast(self, method: Callable[Concatenate[Any, P], object], *arguments: P.args, **_: P.kwargs) -> None:
        """Call the method for its effect. The call may wait for the next `gather`, and travel with it."""

    def gather(self, method: Callable[Concatenate[Any, P], R], *arguments: P.args, **_: P.kwargs) -> list[R]:
        """Call the method, and return each member's result, in order."""


class SampleSums(Protocol):
    """Histograms of the whole sample, for the split search: a `Shard`'s own, or those of several added up."""

    backend: Backend  # where the arrays lie
    columns: CandidateColumns

    def level_histograms(self, batch: ColumnBatch, level: int) -> Iterator[Array]:
        """The batch's histograms for the sample's nodes, in order. Each chunk of nodes is overwritten by the next."""

    def take_split(self, level: int, permutation: int | None) -> None:
        """Take note of `columns.splits[level]`, and with a permutation divide every node of the sample by it."""

    def node_histograms(self, batch: ColumnBatch, nodes: NDArray[np.int64], room: Array) -> Array:
        """The histograms of some nodes of a non-symmetric tree. They may be written to `room`, of the same shape."""


class PairSums(SampleSums, Protocol):
    """`SampleSums` for PairLogitPairwise, whose search sums over pairs."""

    def bucket_pairs(self, batch: ColumnBatch, first: int, end: int, scale: float) -> Array:
        """The drawn pairs' buckets for a range of the batch's columns, good until the next call."""


class Shards:
    """All the shards of a training, as the boosting loop and the growers see them.

    `broadcast`, `gather` and `reduce` reach each `Shard`, which answers for rows that no other does.
    """

    def __init__(
        self,
        backend: Backend,
        shards: Communicator,
        scorers: Communicator,
        histogram_source: SampleSums | None,
        is_recordable: bool = False,
    ) -> None:
        self.backend = backend  # this process's own
        self._is_recordable = is_recordable
        self.broadcast, self.gather = shards.broadcast, shards.gather
        self.scorers = scorers  # reaches the `LevelScorer`s, which have all the columns between them
        self.histogram_source = histogram_source  # None if the columns are divided among the shards

    def new_recorder(self) -> Recorder:
        """A recorder for stages that call these shards. It replays only for one shard, in this process."""
        return self.backend.new_recorder() if self._is_recordable else operator.call

    def reduce(
        self, method: Callable[Concatenate[Any, P], NDArray[np.int64]], *arguments: P.args, **named: P.kwargs
    ) -> NDArray[np.int64]:
        """Call the method on every shard, and add up the results."""
        total, *others = self.gather(method, *arguments, **named)
        for other in others:
            total = total + other
        return total


class LocalCommunicator:
    """A communicator with one member, in this process."""

    def __init__(self, member: object) -> None:
        self._member = member

    def broadcast(self, method: Callable[Concatenate[Any, P], object], *arguments: P.args, **_: P.kwargs) -> None:
        getattr(self._member, method.__name__)(*arguments)

    def gather(self, method: Callable[Concatenate[Any, P], R], *arguments: P.args, **_: P.kwargs) -> list[R]:
        return [getattr(self._member, method.__name__)(*arguments)]
