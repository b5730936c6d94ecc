"""Shards in this process. They get the same pickled messages as those of a real cluster."""

from contextlib import nullcontext

import numpy as np

from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.cluster.server import ShardServer
from gpu_core.training.run import run_training


class InProcess:
    """A `Cluster` of `size` servers that all run in this process."""

    def __init__(self, plan, size, backend=None):
        backend = backend or CpuBackend()
        tables = plan.learn.table, None if plan.eval is None else plan.eval.table
        self.device, self.size = backend.name, size
        self.servers = [ShardServer(backend, lambda: nullcontext(tables)) for _ in range(size)]

    def exchange(self, messages):
        return [self.servers[shard].handle(message) for shard, message in messages.items()]


def run_sharded(plan, size, backend=None, **named):
    return run_training(plan, cluster=InProcess(plan, size, backend), **named)


def assert_same(plan, sizes=(3,)):
    """Check that clusters of these sizes train the model that one shard does."""
    whole = run_training(plan)
    for size in sizes:
        sharded = run_sharded(plan, size)
        assert sharded.model.fingerprint == whole.model.fingerprint
        assert (sharded.model.history, sharded.warnings) == (whole.model.history, whole.warnings)
        np.testing.assert_array_equal(sharded.eval_scores, whole.eval_scores)
