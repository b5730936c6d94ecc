"""A Dask cluster on this machine's loopback address, whose processes end when this one does.

Whoever connects to Dask can run code in it, so each cluster has a TLS certificate of its own and admits nothing else.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from select import select

import dask
from distributed import Security

from app.core.processes import start_module
from boostyard.pipeline.devices import Device
from boostyard.pipeline.training.errors import ClusterLost
from gpu_core.api.training import gpu_count
from gpu_core.machine import usable_cores

_STARTING_SECONDS = 120

Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class LocalCluster:
    address: str
    scheduler: Process
    workers: list[Process]


@contextmanager
def local_cluster(size: int, device: Device = "cpu") -> Iterator[LocalCluster]:
    """Start a cluster, and let this process's Dask clients connect to it until the block ends.

    The workers share the cores evenly, and take the GPUs in turn. Nothing restarts one that dies.
    """
    threads = max(1, usable_cores() // size)
    gpus = visible_devices() if device == "gpu" else []
    config = _throwaway_credentials()
    with dask.config.set(config), ExitStack() as stack:

        def start(*arguments: str, gpu: str | None = None) -> Process:
            variables = {} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu}
            pipe = subprocess.PIPE
            process = start_module(
                "workers.sharding.node", *arguments, variables=variables, stdin=pipe, stdout=pipe, bufsize=0
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            _write_line(process, json.dumps(config))  # Other users can read a process's arguments.
            return process

        scheduler = start("scheduler")
        workers = [start("worker", str(threads), gpu=gpus[n % len(gpus)] if gpus else None) for n in range(size)]
        address = _address_of(scheduler)
        for worker in workers:
            _write_line(worker, address)
        for worker in workers:
            _address_of(worker)
        yield LocalCluster(address, scheduler, workers)


def visible_devices() -> list[str]:
    """The GPUs that this process may use, as `CUDA_VISIBLE_DEVICES` would name them."""
    count = gpu_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(number) for number in range(count)]


def _throwaway_credentials() -> dict[str, str]:
    """Dask's settings for a new self-signed certificate, which every role presents and trusts."""
    security = Security.temporary()
    config = {"distributed.comm.tls.ca-file": security.tls_ca_file}
    for role in ("client", "scheduler", "worker"):
        own = security.get_tls_config_for_role(role)
        config |= {f"distributed.comm.tls.{role}.{part}": own[part] for part in ("cert", "key")}
    return config


def _write_line(process: Process, line: str) -> None:
    assert process.stdin is not None
    with suppress(BrokenPipeError):  # It will give no address either.
        process.stdin.write(f"{line}\n".encode())


def _address_of(process: Process) -> str:
    assert process.stdout is not None
    if select([process.stdout], [], [], _STARTING_SECONDS)[0] and (line := process.stdout.readline()):
        return line.decode().strip()
    raise ClusterLost("a process of the local Dask cluster did not start")
