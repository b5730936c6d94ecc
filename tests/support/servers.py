"""Throwaway Postgres and Redis servers on free loopback ports."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import pytest

T = TypeVar("T")

FreshSettings = Callable[[], dict[str, str]]  # Each call gives the variables of an empty deployment.

# Only a guard against a hang. A first run compiles the kernels.
PATIENCE_SECONDS = int(os.environ.get("TEST_PATIENCE_SECONDS", "600"))


def eventually(condition: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)
    return result


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int, process: subprocess.Popen[bytes]) -> bool:
    assert process.poll() is None, f"{process.args!r} ended before it listened"
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def postgres_server() -> Iterator[str]:
    """Gives the server's URL, without a database."""
    with postgres_cluster() as running, running() as url:
        yield url


@contextmanager
def postgres_cluster() -> Iterator[Callable[[], AbstractContextManager[str]]]:
    """Gives a way to run a server, each time on the same files and port."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installed:
        _absent("postgresql")
    programs, port = installed[-1].parent, free_port()
    # Postgres refuses to run as root, and another user cannot enter pytest's folders.
    with tempfile.TemporaryDirectory() as folder:
        options: dict[str, Any] = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        create = [programs / "initdb", "-D", folder, "-U", "boostyard", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*create, "--no-locale"], check=True, **options)
        command = [programs / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]

        @contextmanager
        def running() -> Iterator[str]:
            with subprocess.Popen(command, **options) as server:
                try:
                    probe = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
                    eventually(lambda: is_listening(port, server) and not subprocess.call(probe), "Postgres is ready")
                    yield f"postgresql://boostyard@127.0.0.1:{port}"
                finally:
                    server.send_signal(signal.SIGINT)

        yield running


@contextmanager
def redis_server(port: int, certificate: Path | None = None) -> Iterator[str]:
    """With a file that holds a certificate and its key, the server speaks only TLS."""
    program = shutil.which("redis-server") or _absent("redis-server")
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--databases", "1000"]
    if certificate:
        command += ["--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no"]
        command += ["--tls-cert-file", str(certificate), "--tls-key-file", str(certificate)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: is_listening(port, server), "Redis listens")
            yield f"{'rediss' if certificate else 'redis'}://127.0.0.1:{port}"
        finally:
            stop(server)


def stop(process: subprocess.Popen[bytes]) -> None:
    """One that does not end fails its test, instead of holding up the whole run."""
    process.terminate()
    try:
        process.wait(PATIENCE_SECONDS)
    finally:
        process.kill()


def _absent(package: str) -> NoReturn:
    reason = f"Debian's {package} package is not installed"
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)
