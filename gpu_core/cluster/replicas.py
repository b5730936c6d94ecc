"""Boosting on a cluster. Every shard runs the same `Booster` on its own rows, and the coordinator asks for trees.

The shards add up their sums among themselves, so all of them reach the same decisions and none needs to be told.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from gpu_core.boosting.loop import Booster
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.cluster.connection import Connection
from gpu_core.dataset.dataset import Dataset
from gpu_core.model.trees import Tree
from gpu_core.shards.communicator import Shards
from gpu_core.trees.grower import TreeUpdate


class Replica:
    """One shard's `Booster`. Only the first shard replies with the trees, since all have the same."""

    def __init__(self, data: Dataset, shards: Shards) -> None:
        self._booster, self._replies = Booster(data, shards), shards.peers.rank == 0
        self._temporary = ExitStack()

    def grow_tree(self) -> tuple[TreeUpdate, Tree] | None:
        update = self._booster.grow_tree()
        return (update, self._booster.trees[-1]) if self._replies else None

    def replay(self, update: TreeUpdate) -> Tree | None:
        self._booster.replay(update)
        return self._booster.trees[-1] if self._replies else None

    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        self._temporary.enter_context(self._booster.temporary_trees(weights))

    def end_temporary_trees(self) -> None:
        self._temporary.close()


class RemoteBooster(Booster):
    """The coordinator's `Booster`. It keeps the trees and measures the metrics, and has no sampler or grower."""

    def __init__(self, data: Dataset, shards: Shards, connection: Connection) -> None:
        self.trees = []
        self._data, self._options, self._shards = data, data.options, shards
        self._replicas = connection.communicator("replica")

    def grow_tree(self) -> TreeUpdate:
        [(update, tree)] = filter(None, self._replicas.gather(Replica.grow_tree))
        self.trees.append(tree)
        return update

    def replay(self, update: TreeUpdate) -> None:
        self.trees += filter(None, self._replicas.gather(Replica.replay, update))

    @contextmanager
    def temporary_trees(self, weights: FeatureWeights) -> Iterator[None]:
        count = len(self.trees)
        self._replicas.broadcast(Replica.begin_temporary_trees, weights)
        yield
        self._replicas.broadcast(Replica.end_temporary_trees)
        del self.trees[count:]


def new_booster(data: Dataset, shards: Shards, connection: Connection | None) -> Booster:
    """Make the booster for shards that are on a cluster, or with no `connection` in this process."""
    return RemoteBooster(data, shards, connection) if connection else Booster(data, shards)
