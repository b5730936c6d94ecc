"""Opening links. Messages are pickles, so both ends prove that they have the job's secret before either reads one.

A job's shards are numbered from 0, and its coordinator follows them. Of two processes, the higher number connects.
"""

import hmac
import logging
import socket
import ssl
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

from distributed import Security
from distributed.comm import parse_address

from gpu_core.errors import ShardLost
from workers.sharding.links import Link, LinkLost

Address = tuple[str, int]

_NUMBER_BYTES = 4
_PROOF_BYTES = 32
_GREETING_SECONDS = 5  # A caller that says nothing holds up the next for this long.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Credentials:
    """What one process needs to join its job's links."""

    number: int
    secret: bytes = field(repr=False)
    patience: float  # in seconds

    def proof(self, sender: int, receiver: int) -> bytes:
        """Shows one process that another has the secret. It is of no use between any others, or the other way."""
        return hmac.digest(self.secret, f"{sender} to {receiver}".encode(), "sha256")


def tls_context(dask_address: str, security: Security, role: str, *, listens: bool) -> ssl.SSLContext | None:
    """Dask's own TLS settings for a role, or None if the cluster at this address has no TLS."""
    if parse_address(dask_address)[0] not in ("tls", "wss"):
        return None
    context = (security.get_listen_args if listens else security.get_connection_args)(role)["ssl_context"]
    assert isinstance(context, ssl.SSLContext)
    return context


def listen(host: str) -> socket.socket:
    """Listen on any free port of this address."""
    return socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def connect(address: Address, number: int, own: Credentials, tls: ssl.SSLContext | None) -> Link:
    """Open a link to the shard of this number. Raises `LinkLost` if it does not answer, or lacks the secret."""
    try:
        with ExitStack() as stack:
            connection = _prompt(stack.enter_context(socket.create_connection(address, own.patience)))
            if tls:
                connection = stack.enter_context(tls.wrap_socket(connection))
            connection.sendall(own.number.to_bytes(_NUMBER_BYTES) + own.proof(own.number, number))
            _check_proof(connection, own.proof(number, own.number))
            stack.pop_all()
    except OSError as error:
        log.warning("The shard at %s:%d cannot be reached: %r", *address, error)
        raise LinkLost(number) from error
    return Link(connection, number)


def accept(
    listener: socket.socket, numbers: Collection[int], own: Credentials, tls: ssl.SSLContext | None
) -> Iterator[Link]:
    """Yield a link from each of these processes, and turn away any other caller. Raises `ShardLost` if one is late."""
    missing, deadline = set(numbers), time.monotonic() + own.patience
    while missing:
        if (left := deadline - time.monotonic()) <= 0:
            raise ShardLost(f"The processes {sorted(missing)} did not connect in {own.patience:g} s.")
        listener.settimeout(left)
        try:
            link = _admit(listener.accept()[0], missing, own, tls)
        except OSError as error:
            log.warning("No link was opened: %r", error)
        else:
            missing.remove(link.number)
            yield link


def _admit(connection: socket.socket, numbers: Collection[int], own: Credentials, tls: ssl.SSLContext | None) -> Link:
    with ExitStack() as stack:
        _prompt(stack.enter_context(connection)).settimeout(_GREETING_SECONDS)
        if tls:
            connection = stack.enter_context(tls.wrap_socket(connection, server_side=True))
        number = int.from_bytes(_read(connection, _NUMBER_BYTES))
        _check_proof(connection, own.proof(number, own.number))
        if number not in numbers:
            raise PermissionError(f"Process {number} is not expected.")
        connection.sendall(own.proof(own.number, number))
        stack.pop_all()
    return Link(connection, number)


def _prompt(connection: socket.socket) -> socket.socket:
    """Have small messages sent at once."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return connection


def _check_proof(connection: socket.socket, expected: bytes) -> None:
    if not hmac.compare_digest(_read(connection, _PROOF_BYTES), expected):
        raise PermissionError("The other end lacks the job's secret.")


def _read(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (piece := connection.recv(size - len(data))):
            raise ConnectionResetError("The other end has closed the connection.")
        data += piece
    return data
