"""The coordinator's connection to its shards: a call travels to each of them, and a result or an error comes back."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Concatenate, Literal, NamedTuple, Protocol

from gpu_core.backends.profile import Profile, Profiler
from gpu_core.errors import ShardLost
from gpu_core.peers import Message, Traffic
from gpu_core.shards.communicator import P, R

# Which of a `ShardHost`'s objects a call is for.
Role = Literal["host", "shard", "replica"]


class Cluster(Protocol):
    """Processes that each run a `ShardServer`. Messages are pickles, so the network between them must be trusted."""

    @property
    def device(self) -> Literal["cpu", "gpu"]: ...

    @property
    def size(self) -> int: ...

    def exchange(self, messages: Mapping[int, bytes]) -> Sequence[Message]:
        """Hand each message to the server of that number, all at once, and return the replies in the same order.

        They are good until the next call.
        """


class Call(NamedTuple):
    """A method call for a shard."""

    role: Role
    method: str
    arguments: tuple[Any, ...]


class Reply(NamedTuple):
    """A shard's answer to a call."""

    result: Any = None
    error: Exception | None = None
    profile: Profile | None = None  # of this call alone


class Connection:
    """Calls shards, and counts the round trips and the coordinator's traffic."""

    def __init__(self, cluster: Cluster, profiler: Profiler | None) -> None:
        self.all_shards = range(cluster.size)
        self.round_trips, self.traffic = 0, Traffic()
        self._cluster, self._profiler = cluster, profiler

    def communicator(self, role: Role, shards: Sequence[int] | None = None) -> "RemoteCommunicator":
        """A communicator with the object of this role on some shards, by default on all."""
        return RemoteCommunicator(self, role, self.all_shards if shards is None else shards)

    def call(self, call: Call, shards: Sequence[int]) -> list[Any]:
        """Return each shard's result, or raise what a shard raised."""
        with self._profiler.stage("communication") if self._profiler else nullcontext():
            with self.traffic:
                message = pickle.dumps(call, pickle.HIGHEST_PROTOCOL)
                pickled = self._cluster.exchange(dict.fromkeys(shards, message))
                replies: list[Reply] = list(map(pickle.loads, pickled))
            if self._profiler:
                self._profiler.add_slowest([reply.profile for reply in replies if reply.profile])
        self.round_trips += 1
        self.traffic.sent_bytes += len(message) * len(shards)
        self.traffic.received_bytes += sum(map(len, pickled))
        if errors := [reply.error for reply in replies if reply.error]:
            # A shard that fails leaves its peers, who then know only that it is gone.
            raise min(errors, key=lambda error: isinstance(error, ShardLost))
        return [reply.result for reply in replies]


class RemoteCommunicator:
    """A `Communicator` whose members are reached through a connection."""

    def __init__(self, connection: Connection, role: Role, shards: Sequence[int]) -> None:
        self._connection, self._shards = connection, shards
        self._role: Role = role

    def broadcast(self, method: Callable[Concatenate[Any, P], object], *arguments: P.args, **named: P.kwargs) -> None:
        self.gather(method, *arguments, **named)

    def gather(self, method: Callable[Concatenate[Any, P], R], *arguments: P.args, **_: P.kwargs) -> list[R]:
        return self._connection.call(Call(self._role, method.__name__, arguments), self._shards)
