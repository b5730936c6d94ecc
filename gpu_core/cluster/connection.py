"""The coordinator's connection to its shards: calls are queued, and travel together when a result is needed."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Concatenate, Literal, NamedTuple, Protocol

from gpu_core.backends.profile import Profile, Profiler
from gpu_core.shards.communicator import P, R

# Replaying a snapshot gathers nothing, and one message must not take much longer than growing a tree does.
_MOST_QUEUED = 32

# Which of a `ShardHost`'s objects a call is for.
Role = Literal["host", "shard", "scorer", "sums"]

# `pack` keeps arrays of so many bytes out of the pickle, so that `unpack` need not copy them.
_LARGE_ARRAY_BYTES = 1 << 16
_ALIGNMENT = 64
_SIZE_BYTES = 8

Packed = bytes | bytearray | memoryview


class Cluster(Protocol):
    """Processes that each run a `ShardServer`. Messages are pickles, so the network between them must be trusted."""

    @property
    def device(self) -> Literal["cpu", "gpu"]: ...

    @property
    def size(self) -> int: ...

    def exchange(self, messages: Mapping[int, bytes]) -> Sequence[Packed]:
        """Hand each message to the server of that number, all at once, and return the replies in the same order."""


class Call(NamedTuple):
    """A method call for a shard. A message is any number of these, pickled one after another."""

    role: Role
    method: str
    arguments: tuple[Any, ...]


class Reply(NamedTuple):
    """A shard's answer to one message."""

    result: Any = None  # of the last call
    error: Exception | None = None
    profile: Profile | None = None  # of this message alone


class Connection:
    """Holds a queue of calls for each shard, and exchanges them for replies."""

    def __init__(self, cluster: Cluster, profiler: Profiler | None) -> None:
        self.all_shards = range(cluster.size)
        self._round_trips = self._bytes = 0
        self._cluster, self._profiler = cluster, profiler
        self._queued: list[list[bytes]] = [[] for _ in self.all_shards]

    def communicator(self, role: Role, shards: Sequence[int] | None = None) -> "RemoteCommunicator":
        """A communicator with the object of this role on some shards, by default on all."""
        return RemoteCommunicator(self, role, self.all_shards if shards is None else shards)

    def queue(self, call: Call, shards: Sequence[int]) -> None:
        """Queue a call. It is pickled at once, since the caller may go on to change its arrays."""
        pickled = pickle.dumps(call, pickle.HIGHEST_PROTOCOL)
        for shard in shards:
            self._queued[shard].append(pickled)

    def take_traffic(self) -> tuple[int, int]:
        """The round trips and the bytes since the last call."""
        traffic, self._round_trips, self._bytes = (self._round_trips, self._bytes), 0, 0
        return traffic

    def is_full(self, shard: int) -> bool:
        return len(self._queued[shard]) >= _MOST_QUEUED

    def flush(self, shards: Sequence[int]) -> list[Any]:
        """Have the shards run all that is queued. Returns the last call's results, or raises what a shard raised."""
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
    """A `Communicator` whose members are reached through a connection."""

    def __init__(self, connection: Connection, role: Role, shards: Sequence[int]) -> None:
        self._connection, self._shards = connection, shards
        self._role: Role = role

    def broadcast(self, method: Callable[Concatenate[Any, P], object], *arguments: P.args, **_: P.kwargs) -> None:
        self._connection.queue(Call(self._role, method.__name__, arguments), self._shards)
        if self._connection.is_full(self._shards[0]):
            self._connection.flush(self._shards)

    def gather(self, method: Callable[Concatenate[Any, P], R], *arguments: P.args, **_: P.kwargs) -> list[R]:
        self._connection.queue(Call(self._role, method.__name__, arguments), self._shards)
        return self._connection.flush(self._shards)


def pack(value: object) -> bytearray:
    """Serialise a reply so that its large arrays can be read in place.

    The layout is the arrays' bytes, each padded, then a pickle of the rest and of their sizes, then that pickle's own
    size.
    """
    arrays: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LARGE_ARRAY_BYTES:
            return True
        arrays.append(buffer.raw())
        return False

    rest = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=stays_inside)
    index = pickle.dumps((rest, [len(array) for array in arrays]))
    padded = [piece for array in arrays for piece in (array, bytes(-len(array) % _ALIGNMENT))]
    return bytearray().join([*padded, index, len(index).to_bytes(_SIZE_BYTES)])


def unpack(packed: Packed) -> Any:
    """Undo `pack`. Large arrays are views of `packed`."""
    view = memoryview(packed)
    index_size = int.from_bytes(view[-_SIZE_BYTES:])
    rest, sizes = pickle.loads(view[-_SIZE_BYTES - index_size : -_SIZE_BYTES])
    arrays, start = [], 0
    for size in sizes:
        arrays.append(view[start : start + size])
        start += size + -size % _ALIGNMENT
    return pickle.loads(rest, buffers=arrays)
