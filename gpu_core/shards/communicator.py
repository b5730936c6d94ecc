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
from gpu_core.peers import ALONE, Peers

P = ParamSpec("P")
R = TypeVar("R")


class Communicator(Protocol):
    """Calls a method on each of several objects, local or remote.

    The method is given as its class's function, such as `Shard.add_leaves`. Each member runs its own of that name.
    """

    def broadcast(self, method: Callable[Concatenate[Any, P], object], *arguments: P.args, **_: P.kwargs) -> None:
        """Call the method for its effect."""

    def gather(self, method: Callable[Concatenate[Any, P], R], *arguments: P.args, **_: P.kwargs) -> list[R]:
        """Call the method, and return each member's result, in order."""


class SampleSums(Protocol):
    """Histograms of the whole sample, for the split search: a `Shard`'s own, or those of several added up."""

    backend: Backend  # where the arrays lie
    columns: CandidateColumns

    def scored_part(self, batch: ColumnBatch) -> ColumnBatch:
        """The columns of a batch that this process scores, which may be none. The sums below have only their cells."""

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

    `broadcast`, `gather` and `reduce` reach each `Shard`, which answers for rows that no other does. On a cluster
    every shard has one of these, and makes the same calls: it reaches its own `Shard`, and shares results with `peers`.
    """

    def __init__(
        self,
        backend: Backend,
        shards: Communicator,
        histogram_source: SampleSums | None,
        is_recordable: bool = False,
        peers: Peers = ALONE,
    ) -> None:
        self.backend = backend  # this process's own
        self._is_recordable = is_recordable
        self.broadcast, self._gather, self.peers = shards.broadcast, shards.gather, peers
        self.histogram_source = histogram_source  # None on a cluster's coordinator

    def new_recorder(self) -> Recorder:
        """A recorder for stages that call these shards. It replays only for one shard, in this process."""
        return self.backend.new_recorder() if self._is_recordable else operator.call

    def gather(self, method: Callable[Concatenate[Any, P], R], *arguments: P.args, **named: P.kwargs) -> list[R]:
        """Call the method on every shard, and return their results, in order."""
        return [result for own in self.peers.all_gather(self._gather(method, *arguments, **named)) for result in own]

    def reduce(
        self, method: Callable[Concatenate[Any, P], NDArray[np.int64]], *arguments: P.args, **named: P.kwargs
    ) -> NDArray[np.int64]:
        """Call the method on every shard, and add up the results."""
        total, *others = self._gather(method, *arguments, **named)
        for other in others:
            total = total + other
        return self.peers.all_reduce(total)


class LocalCommunicator:
    """A communicator with one member, in this process."""

    def __init__(self, member: object) -> None:
        self._member = member

    def broadcast(self, method: Callable[Concatenate[Any, P], object], *arguments: P.args, **_: P.kwargs) -> None:
        getattr(self._member, method.__name__)(*arguments)

    def gather(self, method: Callable[Concatenate[Any, P], R], *arguments: P.args, **_: P.kwargs) -> list[R]:
        return [getattr(self._member, method.__name__)(*arguments)]
