"""Running a plan: devices, snapshots, clusters, feature evaluation and warm-ups."""

from gpu_core.backends.cuda.device import gpu_count
from gpu_core.backends.cuda.driver import release_gpu_memory
from gpu_core.backends.interface import Backend
from gpu_core.backends.selection import open_backend
from gpu_core.boosting.snapshots import Snapshot, SnapshotError
from gpu_core.cluster.connection import Cluster
from gpu_core.cluster.server import ShardServer, portable_error
from gpu_core.peers import Message, Peers
from gpu_core.training.feature_evaluation import ExperimentDesign, evaluate_sets
from gpu_core.training.jackknife import Jackknife, jackknife_variance
from gpu_core.training.run import run_training
from gpu_core.training.warm_up import (
    warm_up,
    warm_up_explanations,
    warm_up_leaves,
    warm_up_non_symmetric_prediction,
    warm_up_planning,
    warm_up_prediction,
    warm_up_rest,
)

__all__ = [
    "Backend",
    "Cluster",
    "ExperimentDesign",
    "Jackknife",
    "Message",
    "Peers",
    "ShardServer",
    "Snapshot",
    "SnapshotError",
    "evaluate_sets",
    "gpu_count",
    "jackknife_variance",
    "open_backend",
    "portable_error",
    "release_gpu_memory",
    "run_training",
    "warm_up",
    "warm_up_explanations",
    "warm_up_leaves",
    "warm_up_non_symmetric_prediction",
    "warm_up_planning",
    "warm_up_prediction",
    "warm_up_rest",
]
