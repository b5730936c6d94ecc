"""The broker of a service with no Redis."""

import errno
import os
from pathlib import Path
from threading import Event
from unittest.mock import Mock

import pytest

from app.core.pipes import WORK, Pipes


def test_wake_up_reaches_every_worker_and_leaves_no_pipe(tmp_path: Path) -> None:
    first, second, other = Event(), Event(), Event()
    pipes = Pipes(tmp_path)
    with pipes.listening(WORK, first.set), pipes.listening(WORK, second.set), pipes.listening("other", other.set):
        Pipes(tmp_path).wake(["cpu"])
        assert first.wait(60) and second.wait(60)
    assert not other.is_set()
    assert not list(tmp_path.iterdir())


def test_pipe_of_a_killed_listener_is_removed(tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "work.killed")
    Pipes(tmp_path).wake(["cpu"])
    assert not list(tmp_path.iterdir())


def test_frozen_listener_with_a_full_pipe_holds_nobody_up(tmp_path: Path) -> None:
    os.mkfifo(path := tmp_path / "work.frozen")
    pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    held = os.write(pipe, bytes(1 << 22))
    Pipes(tmp_path).wake(["cpu"])
    assert len(os.read(pipe, 1 << 22)) == held
    os.close(pipe)


def test_folder_that_takes_no_pipe_is_warned_of(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, caplog: pytest.LogCaptureFixture
) -> None:
    monkeypatch.setattr(os, "mkfifo", Mock(side_effect=OSError(errno.EPERM, "Operation not permitted")))
    with Pipes(tmp_path).listening(WORK, Mock()):
        Pipes(tmp_path).wake(["cpu"])
    assert "only polls" in caplog.text
