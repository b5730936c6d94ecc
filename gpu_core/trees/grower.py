"""What the boosting loop asks of each kind of tree: a structure, and then its leaf values."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from gpu_core.arrays import Floats
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.candidates.batches import Candidate
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.dataset.dataset import Dataset
from gpu_core.model.trees import Tree
from gpu_core.shards.communicator import Shards
from gpu_core.trees.leaf_estimation import leaf_estimator

Structure = TypeVar("Structure")


class TreeUpdate(NamedTuple):
    """A tree as it is added to the raw scores. A snapshot stores these, and resumes by adding them again."""

    candidates: Sequence[Candidate]
    # An oblivious tree: the positions of the candidates that it kept. A non-symmetric one: `Tree.divided`.
    shape: Sequence[int]
    values: Floats  # [score sets, leaves, K], with the learning rate applied
    weights: Floats  # [leaves]


class Grower(ABC, Generic[Structure]):
    """Grows the trees of one grow policy, on shards that have computed their derivatives and drawn their sample."""

    def __init__(self, data: Dataset, shards: Shards, sampling: Sampling) -> None:
        self._sampling = sampling  # which is filled again for each tree
        self._data = data
        self._shards = shards
        self._leaves = leaf_estimator(data, shards)

    @abstractmethod
    def find_structure(self, permutation: int, depth: int) -> Structure:
        """Choose up to `depth` levels of splits from the sample's histograms."""

    @abstractmethod
    def estimate_leaves(self, structure: Structure, permutation: int) -> TreeUpdate:
        """Have the shards find each row's leaf, and fit leaf values to each score set separately."""

    @abstractmethod
    def restore(self, update: TreeUpdate) -> None:
        """Have the shards find each row's leaf in a tree that was grown in an earlier run."""

    @abstractmethod
    def finish(self, update: TreeUpdate, leaf_values: Floats) -> Tree:
        """Give the tree as the model stores it, with `leaf_values` [leaves, K]."""

    @abstractmethod
    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        """Search with these feature weights until `end_temporary_trees`."""

    @abstractmethod
    def end_temporary_trees(self) -> None:
        """Restore the feature weights, and forget the CTR tables that were used meanwhile."""
