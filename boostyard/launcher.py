"""Starting the service's parts. What an operator can put right ends in one line, not a traceback."""

import fcntl
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import TYPE_CHECKING, BinaryIO, Literal, Self

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from app.access.origins import is_loopback
from app.core import logs, schema
from app.core.compiling import log_compilation
from app.core.context import Context
from app.core.processes import start_module, stop_with_parent
from app.core.settings import Settings
from app.jobs.tables import Worker
from app.keys import service as keys
from boostyard.pipeline.storage import is_disk_full
from gpu_core.errors import DeviceUnavailable

if TYPE_CHECKING:
    import uvicorn

log = logging.getLogger("boostyard")

_RESTART_SECONDS = 1
_SHUTDOWN_SECONDS = 10


def serve(data_dir: Path | None, host: str, port: int, device: str) -> None:
    with explained():
        listener = _listen(host, port)
        context = _open(data_dir)
        lock = lock_folder(context.settings.data_dir)
        schema.migrate(context)
        _prepare_access(context, listener)
    # Uvicorn raises the signal again once it has stopped, and the default action would skip the worker's shutdown.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with lock, EmbeddedWorker(context, device) as embedded:
        _run_api(context, listener, before=embedded.wait_until_alive)


def api(data_dir: Path | None, host: str, port: int) -> None:
    with explained():
        listener = _listen(host, port)
        context = open_migrated(data_dir)
        _prepare_access(context, listener)
    _run_api(context, listener)


def attached_api(data_dir: Path | None, host: str, port: int) -> None:
    """Serve on the parent's port. It listens only once it is ready, so no connection waits for it to start."""
    Thread(target=stop_with_parent, daemon=True).start()
    with explained():
        context = open_migrated(data_dir)
        listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
            listener.setsockopt(socket.SOL_SOCKET, option, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if ":" in host:
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)  # As the parent's is.
        listener.bind((host, port))
    _server(context).run([listener])


def worker(data_dir: Path | None, device: Literal["auto", "cpu", "gpu"], *, attached: bool) -> None:
    from workers.worker import run_worker

    if attached:
        Thread(target=stop_with_parent, daemon=True).start()
    with explained():
        run_worker(open_migrated(data_dir), None if device == "auto" else device, attached=attached)


def migrate(data_dir: Path | None) -> None:
    with explained():
        schema.migrate(_open(data_dir))
    log.info("The database is up to date.")


def _open(data_dir: Path | None) -> Context:
    logs.configure()
    log_compilation("the service")
    context = Context.open(Settings(data_dir=data_dir) if data_dir else Settings())
    if not (context.settings.storage_url and context.settings.database_url and context.settings.broker_url):
        context.settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
    context.database.reserve.release()
    try:
        context.storage.check()
    except OSError as error:
        if not is_disk_full(error):
            raise
        log.warning("The storage is full. Predictions and deletions work, and uploads and jobs will fail.")
    return context


def open_migrated(data_dir: Path | None) -> Context:
    context = _open(data_dir)
    if not schema.is_migrated(context):
        sys.exit("Error: the database does not have this version's schema. Run `boostyard migrate` first.")
    return context


def _listen(host: str, port: int) -> socket.socket:
    """Bind the port. It comes first, so that a second `serve` stops before it starts a worker."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        sys.exit(f"Error: cannot listen on {host}:{port} ({error.strerror}). Choose another --host or --port.")
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply waits 40 ms for an ACK.
    return listener


def _prepare_access(context: Context, listener: socket.socket) -> None:
    """Store the operator's key, and refuse to face the network with none."""
    if context.settings.admin_key:
        keys.seed(context.database, context.settings.admin_key.get_secret_value())
    keys.reconcile_revocations(context.database, context.storage)
    with context.database.read() as session:
        if not (is_loopback(listener.getsockname()[0]) or keys.any_exists(session)):
            sys.exit(
                "Error: with no API keys, --host must be a loopback address. "
                "Set BOOSTYARD_ADMIN_KEY, or run `boostyard keys create` first."
            )


def _run_api(context: Context, listener: socket.socket, before: Callable[[], None] = lambda: None) -> None:
    host, port = listener.getsockname()[:2]
    with _further_api_processes(context.settings, listener):
        server = _server(context)
        before()
        shown = f"[{host}]" if ":" in host else host
        log.info("Serving on http://%s:%d (the API's documentation is at /docs)", shown, port)
        server.run([listener])


def _server(context: Context) -> "uvicorn.Server":
    import uvicorn

    from app.main import create_app

    app = create_app(context)
    return uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=3))


@contextmanager
def _further_api_processes(settings: Settings, listener: socket.socket) -> Iterator[None]:
    """Run all API processes but this one. Linux shares the connections among them."""
    with ExitStack() as running:
        if settings.api_processes > 1:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # As in `serve`.
            # Only now that the port is ours, or a second service could have joined the first.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            # The metrics library reads this as it is imported, and then counts in files that any process can add up.
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = running.enter_context(TemporaryDirectory(prefix="boostyard-"))
        host, port = listener.getsockname()[:2]
        for _ in range(settings.api_processes - 1):
            running.enter_context(Child(settings, "api", f"--host={host}", f"--port={port}")).keep_alive()
        yield


@contextmanager
def explained() -> Iterator[None]:
    """Turn the errors that an operator can put right into one line and an exit."""
    try:
        yield
    except ValidationError as error:
        # Without the values, which may hold a password.
        sys.exit(
            "\n".join(f"Error: BOOSTYARD_{str(item['loc'][0]).upper()}: {item['msg']}." for item in error.errors())
        )
    except OperationalError as error:
        sys.exit(f"Error: cannot use the database: {error.orig}")
    except (DeviceUnavailable, OSError, schema.NewerSchema) as error:
        sys.exit(f"Error: {error}")


def lock_folder(data_dir: Path) -> BinaryIO:
    """Keep a second `serve` out while the file is open. The system lets go however this process ends."""
    data_dir.mkdir(parents=True, exist_ok=True)
    lock = (data_dir / "serve.lock").open("wb")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        sys.exit("Error: another `boostyard serve` is using this data folder. Stop it, or choose another --data-dir.")
    return lock


class Child:
    """A `boostyard` process that stops with this one."""

    def __init__(self, settings: Settings, command: str, *options: str) -> None:
        self._arguments = (command, "--attached", *options, f"--data-dir={settings.data_dir}")
        self._stopping = Event()
        self._process = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._process.terminate()
        try:
            self._process.wait(_SHUTDOWN_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def keep_alive(self) -> None:
        """From now on, start it again whenever it dies."""
        Thread(target=self._restart_when_ended, daemon=True).start()

    def _restart_when_ended(self) -> None:
        while True:
            code = self._process.wait()
            if self._stopping.wait(_RESTART_SECONDS):
                return
            log.warning("The %s ended with code %d, and is started again", self._arguments[0], code)
            self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        return start_module("boostyard", *self._arguments, stdin=subprocess.PIPE)


class EmbeddedWorker(Child):
    """The worker of `boostyard serve`."""

    def __init__(self, context: Context, device: str) -> None:
        super().__init__(context.settings, "worker", f"--device={device}")
        self._context = context

    def wait_until_alive(self) -> None:
        """Wait until the worker is listed, so that a first GPU job is not refused for want of one."""
        ours = select(Worker.id).filter_by(hostname=socket.gethostname(), pid=self._process.pid)
        while self._process.poll() is None:
            with self._context.database.read() as session:
                if session.scalar(ours):
                    return self.keep_alive()
            time.sleep(0.05)
        sys.exit("Error: the worker could not start; its reason is above.")
