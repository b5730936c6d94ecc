"""A job's snapshots, from inside the training process: resuming from the newest good one, and saving more."""

import itertools
import logging
import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import Protocol, Self

from boostyard.pipeline.jobs.stored import SavedSnapshot, snapshots_folder
from boostyard.pipeline.storage import Storage
from boostyard.pipeline.training.errors import reason_of
from boostyard.pipeline.training.messages import Busy, Discarded, JobAttempt, Notice, Saved, Update
from gpu_core import Callback, IterationRecord, TrainingResult
from gpu_core.api.planning import Plan
from gpu_core.api.training import Backend, Cluster, Snapshot, SnapshotError, run_training

_KEPT = 2  # Of each pass: the newest, and one to fall back to.
_REPLAY_SIGN_SECONDS = 0.5

log = logging.getLogger(__name__)


class Link(Protocol):
    """What a `SnapshotKeeper` needs of its supervisor."""

    must_suspend: bool

    def send(self, message: Update | Busy) -> None: ...

    def record(self, saved: Saved) -> None:
        """Send the snapshot's record, and block until its row is committed."""


class TrainingSuspended(Exception):
    """Training has stopped as it was asked to, and a snapshot of its last tree is on the way."""


class StoredFits:
    """What was fitted to the job's embeddings. All its attempts share it, and it goes with the snapshots."""

    def __init__(self, storage: Storage, folder: str, warn: Callable[[str], None]) -> None:
        self._storage, self._folder, self._warn = storage, folder, warn

    def reading(self, key: str) -> AbstractContextManager[Path]:
        return self._storage.reading(f"{self._folder}/{key}")

    def write(self, key: str, fill: Callable[[Path], object]) -> None:
        try:
            with self._storage.writing(f"{self._folder}/{key}") as path:
                fill(path)
        except Exception as error:  # The job can still succeed without it.
            self._warn(f"A fit to embeddings could not be saved ({reason_of(error)}), so a resume may start over.")

    def in_folder(self, folder: str) -> "StoredFits":
        return StoredFits(self._storage, folder, self._warn)

    def copy_to(self, other: "StoredFits") -> None:
        for key in [file.key.rpartition("/")[2] for file in self._storage.files(self._folder)]:
            with self.reading(key) as source:
                other.write(key, partial(shutil.copyfile, source))


class SnapshotKeeper(Callback):
    """Resumes a job from its newest good snapshot, and saves more.

    Saves on a thread of its own, one snapshot at a time, so slow storage means fewer snapshots, not slower trees.
    """

    def __init__(self, storage: Storage, attempt: JobAttempt, link: Link) -> None:
        self._storage = storage
        self.fits = StoredFits(storage, f"{snapshots_folder(attempt.job_id)}/embeddings", self._warn)
        self._link = link
        self._attempt = attempt.number
        self._folders = (f"{snapshots_folder(attempt.job_id)}/{attempt.number}-{n}" for n in itertools.count())
        self._kept = list(attempt.snapshots)  # Once a tree has grown, only the saving thread touches it.
        self._saver = ThreadPoolExecutor(1)
        self._saving: Future[None] | None = None
        self._snapshot = Snapshot()
        self._earlier: Sequence[IterationRecord] = ()
        self._interval = self._saved_at = self._signed_at = 0.0
        self._has_grown = self._has_unsaved = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._saver.shutdown()

    @property
    def snapshot(self) -> Snapshot:
        """The snapshot of the latest pass."""
        return self._snapshot

    @property
    def must_suspend(self) -> bool:
        return self._link.must_suspend

    def run(
        self,
        plan: Plan,
        callbacks: Sequence[Callback],
        backend: Backend,
        cluster: Cluster | None,
        earlier: Sequence[IterationRecord] = (),
    ) -> TrainingResult:
        """Call `run_training`, resumed from a snapshot. `earlier` has the last record of each pass before this one."""
        if earlier:
            self.save()  # The pass before, so that it is not trained again.
        self._earlier, self._interval = tuple(earlier), plan.options.snapshot_interval
        # A refit's snapshots are good only with the very passes that they followed.
        usable = [] if self._has_grown else [saved for saved in self._kept if saved["pass_number"] == len(earlier)]
        for saved in reversed(usable):
            try:
                return self._run_from(self._load(saved), plan, callbacks, backend, cluster)
            except SnapshotError as error:
                del self._kept[self._kept.index(saved) :]
                self._link.send(Discarded(tuple(self._kept)))
                which = "a snapshot of the refit" if earlier else f"the snapshot at tree {saved['trees']}"
                self._warn(f"Attempt {self._attempt} could not use {which}, and went further back. {error}")
        # A refit follows the defaults under which its first pass began.
        fresh = Snapshot(self._snapshot.version) if earlier else Snapshot()
        return self._run_from(fresh, plan, callbacks, backend, cluster)

    def save(self) -> None:
        """Start to save the trees so far, unless a snapshot has them."""
        if not self._has_unsaved:
            return
        last_records = [*self._earlier, self._snapshot.records[-1]]
        saved = SavedSnapshot(
            folder=next(self._folders),
            pass_number=len(self._earlier),
            trees=last_records[0].iteration + 1,
            elapsed_seconds=sum(record.elapsed_seconds for record in last_records),
        )
        self._saved_at, self._has_unsaved = last_records[-1].elapsed_seconds, False
        self._saving = self._saver.submit(self._store, self._snapshot.copy(), saved)

    def after_replayed_tree(self) -> None:
        if time.monotonic() - self._signed_at > _REPLAY_SIGN_SECONDS:
            self._signed_at = time.monotonic()
            self._link.send(Busy())

    def after_iteration(self, record: IterationRecord) -> None:
        self._has_grown = self._has_unsaved = True
        if self._link.must_suspend:
            self.save()
            raise TrainingSuspended
        if record.elapsed_seconds - self._saved_at >= self._interval and (not self._saving or self._saving.done()):
            self.save()

    def _run_from(
        self, snapshot: Snapshot, plan: Plan, callbacks: Sequence[Callback], backend: Backend, cluster: Cluster | None
    ) -> TrainingResult:
        self._snapshot, self._has_unsaved = snapshot, False
        self._saved_at = snapshot.records[-1].elapsed_seconds if snapshot.records else 0.0
        # The keeper comes last, so that a tree's metrics are sent before any snapshot that holds it.
        return run_training(plan, [*callbacks, self], backend, cluster, snapshot, self.fits)

    def _load(self, saved: SavedSnapshot) -> Snapshot:
        try:
            with self._storage.reading(_key(saved)) as path:
                return Snapshot.load(path)
        except FileNotFoundError:
            raise SnapshotError("The snapshot is missing.") from None

    def _store(self, snapshot: Snapshot, saved: SavedSnapshot) -> None:
        try:
            with self._storage.writing(_key(saved)) as path:
                snapshot.save(path)
        except Exception as error:  # The job can still succeed without it.
            self._warn(f"A snapshot could not be saved ({reason_of(error)}), so an interruption would lose more work.")
            return
        before = [*self._kept, saved]
        passes = ([item for item in before if item["pass_number"] == n] for n in range(saved["pass_number"] + 1))
        self._kept = [item for items in passes for item in items[-_KEPT:]]
        self._link.record(Saved(tuple(self._kept)))
        with suppress(OSError):  # They go with the rest when the job ends.
            for item in before:
                if item not in self._kept:
                    self._storage.delete(item["folder"])

    def _warn(self, warning: str) -> None:
        log.warning("%s", warning)
        self._link.send(Notice(warning))


def _key(saved: SavedSnapshot) -> str:
    return f"{saved['folder']}/snapshot"
