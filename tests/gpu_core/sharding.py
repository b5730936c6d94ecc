"""Shards in this process. They get the same pickled messages as those of a real cluster."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from queue import SimpleQueue
from threading import Lock

import numpy as np

from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.cluster.server import ShardServer
from gpu_core.errors import ShardLost
from gpu_core.peers import Peers
from gpu_core.training.run import run_training


class Threads:
    """Peers in threads. They run one at a time, until one waits for a message, so they can share a GPU."""

    def __init__(self, size):
        self._turn = Lock()
        queues = {(rank, other): SimpleQueue() for rank in range(size) for other in Peers(rank, size).neighbours()}
        self.peers = [Peers(rank, size, QueueNetwork(rank, queues, self._turn)) for rank in range(size)]

    def map(self, function, ranks):
        def in_turn(rank):
            with self._turn:
                return function(rank)

        with ThreadPoolExecutor(len(ranks)) as pool:
            return list(pool.map(in_turn, ranks))


class QueueNetwork:
    def __init__(self, rank, queues, turn):
        self._rank, self._queues, self._turn = rank, queues, turn

    def exchange(self, destination, message, source):
        self._queues[self._rank, destination].put(bytes(message))
        self._turn.release()
        try:
            received = self._queues[source, self._rank].get(timeout=600)
        finally:
            self._turn.acquire()
        if received is None:
            raise ShardLost(f"Shard {source} has left.")
        return received

    def leave(self):
        for (source, _), queue in self._queues.items():
            if source == self._rank:
                queue.put(None)


class InProcess:
    """A `Cluster` of `size` servers that all run in this process."""

    def __init__(self, plan, size, backend=None):
        backends = [backend or CpuBackend() for _ in range(size)]
        tables = plan.learn.table, None if plan.eval is None else plan.eval.table
        self.device, self.size, self._threads = backends[0].name, size, Threads(size)
        self.servers = [
            ShardServer(own, lambda: nullcontext(tables), peers)
            for own, peers in zip(backends, self._threads.peers, strict=True)
        ]

    def exchange(self, messages):
        return self._threads.map(lambda shard: self.servers[shard].handle(messages[shard]), messages)


def run_sharded(plan, size, backend=None, **named):
    return run_training(plan, cluster=InProcess(plan, size, backend), **named)


def assert_same(plan, sizes=(3,)):
    """Check that clusters of these sizes train the model that one shard does."""
    whole = run_training(plan)
    for size in sizes:
        sharded = run_sharded(plan, size)
        assert sharded.model.fingerprint == whole.model.fingerprint
        assert (sharded.model.history, sharded.warnings) == (whole.model.history, whole.warnings)
        assert list(sharded.model.profile) == list(whole.model.profile)
        np.testing.assert_array_equal(sharded.eval_scores, whole.eval_scores)
