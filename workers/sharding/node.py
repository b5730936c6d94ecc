"""One process of a local cluster: `python -m workers.sharding.node scheduler`, or `... worker THREADS`.

Each reads a line of Dask's settings in JSON from standard input, and a worker then its scheduler's address. Each prints
its own address once it is ready, and ends as soon as standard input closes.
"""

import asyncio
import ctypes
import json
import logging
import os
import signal
import sys
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import dask

from app.core import logs

# Every address is named: by default Dask's HTTP server listens on all interfaces, and a route out is looked up.
_ON_LOOPBACK = {
    "host": "127.0.0.1",
    "port": 0,
    "protocol": "tls",
    "dashboard": False,
    "dashboard_address": "127.0.0.1:0",
}
# Whatever wakes a worker's event loop takes the GIL from its shard, and the scheduler's work takes a core from one.
_QUIET = {
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.tick.cycle": "1h",
    "distributed.admin.tick.interval": "1h",
    "distributed.admin.tick.limit": "2h",
    "distributed.diagnostics.nvml": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.contact-address": None,
    "distributed.scheduler.http.routes": [],
    "distributed.scheduler.idle-timeout": None,
    "distributed.scheduler.work-stealing": False,
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}
_PR_SET_PDEATHSIG = 1


async def _serve(role: str, *arguments: str) -> None:
    from distributed import Scheduler, Worker

    # Importing Dask has given its log a handler and a level of its own.
    logging.getLogger("distributed").handlers.clear()
    logging.getLogger("distributed").propagate = True
    logging.getLogger("distributed").setLevel(logging.ERROR)
    if role == "scheduler":
        node = _without_scratch(Scheduler)
    else:
        from workers.sharding.actor import ShardActor

        ShardActor.owns_process = True
        address = sys.stdin.readline().strip() or sys.exit()
        node = _without_scratch(Worker, address, nthreads=int(arguments[0]), memory_limit=0)
    Thread(target=_exit_with_input, daemon=True).start()
    await node
    node.http_server.stop()  # Dask always starts one, and it asks for no certificate.
    print(node.address, flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Nobody reads on, and a plug-in may print.
    await node.finished()


def _without_scratch(server_class: Any, *arguments: str, **options: int) -> Any:
    """Make a scheduler or a worker, and remove its scratch folder, which nothing here uses.

    Dask would make it in a folder that all users share, import from it, and leave it behind when it is killed.
    """
    with TemporaryDirectory() as folder, dask.config.set({"temporary-directory": folder}):
        node = server_class(*arguments, **options, **_ON_LOOPBACK)
    sys.path.remove(node.local_directory)
    return node


def _exit_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    if sys.platform == "linux":  # This ends even a process that is frozen.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # A service manager may signal every process of the worker, and the job needs its shards to finish its tree.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    logs.configure()
    dask.config.set(_QUIET | json.loads(sys.stdin.readline() or sys.exit()))
    asyncio.run(_serve(*sys.argv[1:]))
