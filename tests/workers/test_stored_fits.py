"""What a job fits to its embeddings is stored with it, for whichever worker resumes it."""

import errno
from dataclasses import dataclass, field

import numpy as np

from boostyard.pipeline.storage import Storage
from boostyard.pipeline.training.messages import JobAttempt, Notice
from boostyard.pipeline.training.snapshots import SnapshotKeeper
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import plan_training
from tests.gpu_core.documents import document_table, options
from tests.gpu_core.resuming import StopAfter


@dataclass
class Link:
    must_suspend: bool = False
    sent: list = field(default_factory=list)
    snapshots: tuple = ()

    def send(self, message):
        self.sent.append(message)

    def record(self, saved):
        [self.snapshots] = vars(saved).values()


def attempt(storage, link, callback):
    plan = plan_training(document_table(200), Roles("y"), options())
    with SnapshotKeeper(storage, JobAttempt("job_1", 1 + bool(link.snapshots), None, link.snapshots), link) as keeper:
        result = keeper.run(plan, [callback], CpuBackend(), None)
        keeper.save()
    return result.model


def test_a_later_attempt_fits_nothing_and_ends_with_the_same_model(tmp_path, monkeypatch):
    whole = attempt(Storage(str(tmp_path / "whole")), Link(), StopAfter(6))
    storage, link, later = Storage(str(tmp_path / "cut")), Link(), StopAfter(6)
    attempt(storage, link, StopAfter(3))
    for name in ("eigh", "svd", "solve"):
        monkeypatch.delattr(np.linalg, name)
    assert attempt(storage, link, later).fingerprint == whole.fingerprint
    assert later.seen == [3, 4, 5]


def test_training_goes_on_with_a_warning_if_they_cannot_be_stored(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Storage, "put", full)
    assert attempt(Storage(str(tmp_path)), link := Link(), StopAfter(6)).tree_count == 6
    assert any(isinstance(each, Notice) and "embeddings" in repr(each) for each in link.sent)
