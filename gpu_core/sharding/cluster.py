"""The coordinator's line to its shards: steps are queued, and travel together when an answer is needed."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Concatenate, Literal, NamedTuple, Protocol

from gpu_core.boosting.team import P, R
from gpu_core.profile import Profile, Profiler
from gpu_core.sharding.packing import Packed, unpack

# Replaying a snapshot asks nothing, and one message must not take much longer than growing a tree does.
_MOST_QUEUED = 32

# Which of a `ShardHost`'s objects a step is for.
Role = Literal["host", "shard", "scorer", "sums"]


class Cluster(Protocol):
    """Processes that each run a `ShardServer`. Messages are pickles, so the network between them must be trusted."""

    @property
    def device(self) -> Literal["cpu", "gpu"]: ...

    @property
    def size(self) -> int: ...

    def exchange(self, messages: Mapping[int, bytes]) -> Sequence[Packed]:
        """Hand each message to the server of that number, all at once, and return the replies in the same order."""


class Call(NamedTuple):
    """A message is any number of these, pickled one after another."""

    role: Role
    step: str
    arguments: tuple[Any, ...]


class Reply(NamedTuple):
    result: Any = None  # of the last order
    error: Exception | None = None
    profile: Profile | None = None  # of this message alone


class Connection:
    def __init__(self, cluster: Cluster, profiler: Profiler | None) -> None:
        self.everyone = range(cluster.size)
        self._round_trips = self._bytes = 0
        self._cluster, self._profiler = cluster, profiler
        self._queued: list[list[bytes]] = [[] for _ in self.everyone]

    def communicator(self, role: Role, shards: Sequence[int] | None = None) -> "RemoteCommunicator":
        return RemoteCommunicator(self, role, self.everyone if shards is None else shards)

    def queue(self, call: Call, shards: Sequence[int]) -> None:
        """It is pickled at once, since the caller may go on to change its arrays."""
        pickled = pickle.dumps(call, pickle.HIGHEST_PROTOCOL)
        for shard in shards:
            self._queued[shard].append(pickled)

    def take_traffic(self) -> tuple[int, int]:
        """The round trips and the bytes since the last call."""
        traffic, self._round_trips, self._bytes = (self._round_trips, self._bytes), 0, 0
        return traffic

    def is_long(self, shard: int) -> bool:
        return len(self._queued[shard]) >= _MOST_QUEUED

    def flush(self, shards: Sequence[int]) -> list[Any]:
        """Have them run all that is queued. Returns the last step's results, or raises what a shard raised."""
        messages = {shard: b"".join(self._queued[shard]) for shard in shards}
        for shard in shards:
            self._queued[shard].clear()
        with self._profiler.stage("communication") if self._profiler else nullcontext():
            packed = self._cluster.exchange(messages)
            replies: list[Reply] = list(map(unpack, packed))
            if self._profiler:
                self._profiler.add_slowest([reply.profile for reply in replies if reply.profile])
        self._round_trips += 1
        self._bytes += sum(map(len, messages.values())) + sum(map(len, packed))
        for reply in replies:
            if reply.error:
                raise reply.error
        return [reply.result for reply in replies]


class RemoteCommunicator:
    def __init__(self, connection: Connection, role: Role, shards: Sequence[int]) -> None:
        self._connection, self._shards = connection, shards
        self._role: Role = role

    def broadcast(self, step: Callable[Concatenate[Any, P], object], *arguments: P.args, **_: P.kwargs) -> None:
        self._connection.queue(Call(self._role, step.__name__, arguments), self._shards)
        if self._connection.is_long(self._shards[0]):
            self._connection.flush(self._shards)

    def gather(self, step: Callable[Concatenate[Any, P], R], *arguments: P.args, **_: P.kwargs) -> list[R]:
        self._connection.queue(Call(self._role, step.__name__, arguments), self._shards)
        return self._connection.flush(self._shards)
