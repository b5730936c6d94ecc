"""Collective operations among the shards of a training, with no coordinator between them.

Every shard must make the same calls in the same order. Each takes ceil(log2(shards)) exchanges, for any number of
shards, or twice that for a large all-reduce.
"""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import accumulate
from typing import Protocol, TypeVar

import numpy as np

from gpu_core.arrays import Longs

T = TypeVar("T")
Message = bytes | memoryview

# Up to this size, sending every shard a whole array takes less time than the further exchanges would.
_MOST_GATHERED_BYTES = 4096


class Network(Protocol):
    """Carries one shard's messages to and from the others. Some are pickles, so it must admit nobody else."""

    def exchange(self, destination: int, message: Message, source: int) -> Message:
        """Send a message to one shard while receiving one from another, which is good until the next call.

        Raises `ShardLost` if either has left.
        """

    def leave(self) -> None:
        """Leave for good, so that no other shard waits for this one."""


@dataclass
class Traffic:
    """What one process has spent on communication. As a context manager, it counts the CPU time of the block."""

    sent_bytes: int = 0
    received_bytes: int = 0
    cpu_seconds: float = 0.0  # of serialising, encrypting, system calls and adding up; waiting takes none

    def __enter__(self) -> None:
        self.cpu_seconds -= time.thread_time()

    def __exit__(self, *_: object) -> None:
        self.cpu_seconds += time.thread_time()

    def __add__(self, other: "Traffic") -> "Traffic":
        return Traffic(*(own + vars(other)[name] for name, own in vars(self).items()))

    def take(self) -> "Traffic":
        """Return the counts, and start afresh."""
        taken = Traffic(**vars(self))
        self.sent_bytes, self.received_bytes, self.cpu_seconds = 0, 0, 0.0
        return taken


class Peers:
    """The shards of a training as one of them, numbered `rank`, sees them. By default it is the only one."""

    def __init__(self, rank: int = 0, size: int = 1, network: Network | None = None) -> None:
        self.rank, self.size, self._network = rank, size, network
        self.traffic = Traffic()
        self._room = np.empty(0, np.int64)  # kept, since faulting in new pages costs as much as sending them
        self.stage: Callable[[str], AbstractContextManager[object]] = nullcontext  # or a profiler's

    def all_gather(self, value: T) -> list[T]:
        """Every shard's value, by rank."""
        if self.size == 1:
            return [value]
        with self._counted():
            by_rank = self._all_gather(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
            return [value if rank == self.rank else pickle.loads(each) for rank, each in enumerate(by_rank)]

    def reduce_scatter(self, blocks: Sequence[Longs]) -> Longs:
        """The sum over all shards of `blocks[rank]`, good until the next call. Shapes are alike on every shard."""
        with self._counted():
            return self._reduce_scatter(blocks)

    def all_reduce(self, values: Longs) -> Longs:
        """The sum of every shard's array."""
        if self.size == 1:
            return values
        with self._counted():
            is_small = values.nbytes <= _MOST_GATHERED_BYTES
            own = values if is_small else self._reduce_scatter(np.array_split(values.reshape(-1), self.size))
            gathered = np.frombuffer(bytearray().join(self._all_gather(own.tobytes())), np.int64)
            sums: Longs = gathered.reshape(self.size, values.size).sum(axis=0) if is_small else gathered
            return sums.reshape(values.shape)

    def neighbours(self) -> set[int]:
        """The only shards that this one exchanges messages with."""
        steps = range((self.size - 1).bit_length())
        distances = [distance for step in steps for distance in (1 << step, -(-self.size // (2 << step)))]
        return {(self.rank + sign * distance) % self.size for distance in distances for sign in (1, -1)}

    def leave(self) -> None:
        """Make the other shards' collective operations fail, since this one will join no more of them."""
        if self._network:
            self._network.leave()

    @contextmanager
    def _counted(self) -> Iterator[None]:
        with self.stage("communication"), self.traffic:
            yield

    def _all_gather(self, own: bytes) -> list[bytes]:
        """Each exchange doubles the items that a shard has (Bruck's algorithm)."""
        known = [own]  # of this rank and those that follow it
        while missing := self.size - len(known):
            known += pickle.loads(self._shift(pickle.dumps(known[:missing]), -len(known)))
        return [known[rank - self.rank] for rank in range(self.size)]

    def _reduce_scatter(self, blocks: Sequence[Longs]) -> Longs:
        """Each exchange passes on the far half of the blocks that are left, so a shard sends each block once."""
        rotated = [*blocks[self.rank :], *blocks[: self.rank]]
        starts = list(accumulate((block.size for block in rotated), initial=0))
        if len(self._room) < starts[-1]:
            self._room = np.empty(starts[-1], np.int64)
        sums, left = self._room, self.size
        for block, start in zip(rotated, starts, strict=False):
            sums[start : start + block.size].reshape(block.shape)[...] = block
        while left > 1:
            kept = -(-left // 2)
            received = self._shift(sums[starts[kept] : starts[left]].view(np.uint8).data, kept)
            sums[: starts[left - kept]] += np.frombuffer(received, np.int64)
            left = kept
        return sums[: starts[1]].reshape(rotated[0].shape)

    def _shift(self, message: Message, distance: int) -> Message:
        """Send to the shard so many ranks on, and receive from the one so many ranks back."""
        assert self._network is not None
        destination, source = (self.rank + distance) % self.size, (self.rank - distance) % self.size
        received = self._network.exchange(destination, message, source)
        self.traffic.sent_bytes += len(message)
        self.traffic.received_bytes += len(received)
        return received


ALONE = Peers()
