"""Stopping a run early, and taking its snapshot."""

from gpu_core import Callback
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.training.run import run_training


class StopAfter(Callback):
    def __init__(self, trees):
        self.trees, self.seen = trees, []

    def after_iteration(self, record):
        self.seen.append(record.iteration)
        return record.iteration + 1 == self.trees


def snapshot_after(plan, trees, folder, snapshot=None, **where):
    """The snapshot of a run stopped after so many trees, read back from a file."""
    snapshot = snapshot or Snapshot()
    run_training(plan, [StopAfter(trees)], snapshot=snapshot, **where)
    snapshot.copy().save(folder / "snapshot")
    loaded = Snapshot.load(folder / "snapshot")
    assert len(loaded.records) == trees
    return loaded


def metrics_of(result):
    return [(record.iteration, record.learn, record.eval) for record in result.history.records]
