"""The jobs of a feature evaluation: the baseline keeps its snapshot, and the others continue it with their sets."""

import time
from dataclasses import asdict

from boostyard.pipeline.training.job import Training
from boostyard.pipeline.training.messages import Busy, Send, Success
from boostyard.pipeline.training.snapshots import SnapshotKeeper, StoredFits, TrainingSuspended
from gpu_core import IterationRecord
from gpu_core.api.training import ExperimentDesign, Snapshot, evaluate_sets

_REPORT_SECONDS = 0.2


def train_baseline(job: Training) -> Success:
    """Train without the feature sets, and copy the snapshot and the embeddings' fits, which go when a job ends."""
    keeper, folder = job.keeper, job.assignment.result_folder
    assert keeper
    result = job.run_first_pass()
    with job.storage.writing(_baseline_key(folder)) as path:
        keeper.snapshot.copy().save(path)
    keeper.fits.copy_to(_fits(keeper, folder))
    return job.success(result)


def continue_baseline(job: Training) -> Success:
    """Evaluate a batch of feature sets, by continuing the baseline's snapshot with each."""
    spec, keeper, backend, cluster = job.assignment.study_spec, job.keeper, job.backend, job.cluster
    assert spec and keeper
    design, progress = ExperimentDesign(**spec.details["design"]), _Progress(job.send, keeper, spec.details["trees"])
    names, folder = spec.details["sets"], spec.details["baseline"]
    with job.storage.reading(_baseline_key(folder)) as path:
        baseline = Snapshot.load(path)
    found = evaluate_sets(
        job.plan,
        design,
        baseline,
        backend,
        names=names,
        cluster=cluster,
        fits=_fits(keeper, folder),
        progress=progress.after_tree,
    )
    progress.report(1.0)
    result = {
        "metric": found.metric,
        "larger_is_better": found.larger_is_better,
        "baseline_score": found.baseline_score,
        "baseline_trees": found.baseline_trees,
        "offset": found.schedule.offset,
        "experiment_count": len(found.schedule.starts),
        "experiment_size": found.schedule.size,
        "starts": list(found.schedule.starts),
        "feature_sets": [
            {"name": name, "columns": design.feature_sets[name], **asdict(worth)}
            for name, worth in found.effects.items()
        ],
    }
    findings = {"score": None, "tree_count": None, "result": result}
    return Success(None, cluster.device if cluster else backend.name, None, "iterations", (), None, findings)


class _Progress:
    """Reports a continuation's share done and its time left.

    The job keeps no tree, so it reports no metrics, and has nothing to save when it is suspended.
    """

    def __init__(self, send: Send, keeper: SnapshotKeeper, trees: int) -> None:
        self._send, self._keeper, self._trees = send, keeper, trees
        self._started = self._reported = self._first_grown = time.monotonic()

    def after_tree(self, share_done: float) -> None:
        if self._keeper.must_suspend:
            raise TrainingSuspended
        if not share_done:  # The replay up to the first continuation says nothing about their pace.
            self._first_grown = time.monotonic()
        if time.monotonic() - self._reported > _REPORT_SECONDS:
            self.report(share_done)

    def report(self, share_done: float) -> None:
        self._reported = now = time.monotonic()
        if share_done:
            remaining = (now - self._first_grown) * (1 / share_done - 1)
            self._send(IterationRecord(round(share_done * self._trees) - 1, now - self._started, remaining, {}, {}))
        else:
            self._send(Busy())


def _fits(keeper: SnapshotKeeper, folder: str) -> StoredFits:
    return keeper.fits.in_folder(f"{folder}/embeddings")


def _baseline_key(folder: str) -> str:
    return f"{folder}/baseline"
