"""The links among a job's processes: whom they admit, what they carry, and that no wait outlasts the job."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from distributed import Security

from gpu_core.errors import ShardLost
from workers.sharding.handshake import Credentials, accept, connect, listen, tls_context
from workers.sharding.links import LinkLost
from workers.sharding.mesh import Mesh

FIRST, SECOND = (Credentials(number, b"secret", 30) for number in range(2))


def contexts(scheme):
    """For connecting and for listening, under a new certificate."""
    security = Security.temporary()
    return [tls_context(f"{scheme}://127.0.0.1:1", security, "worker", listens=each) for each in (False, True)]


class Job:
    """Three shards that are linked to one another, and to this thread as their coordinator."""

    def __init__(self, stack, scheme):
        as_client, as_server = contexts(scheme)
        listeners = [stack.enter_context(listen("127.0.0.1")) for _ in range(3)]
        addresses = [listener.getsockname() for listener in listeners]
        alarm, self.trigger = map(stack.enter_context, socket.socketpair())
        self.meshes = [stack.enter_context(closing(Mesh(replace(FIRST, number=n), addresses, alarm))) for n in range(3)]
        self.pool = stack.enter_context(ThreadPoolExecutor(3))
        opening = self.pool.map(lambda mesh, own: mesh.open(own, as_client, as_server), self.meshes, listeners)
        self.links = [connect(each, n, replace(FIRST, number=3), as_client) for n, each in enumerate(addresses)]
        for link in self.links:
            stack.enter_context(link.socket)
        list(opening)


@pytest.fixture(params=["tcp", "tls"])
def job(request):
    with ExitStack() as stack:
        yield Job(stack, request.param)


def test_shards_that_all_send_more_than_a_socket_holds_do_not_block_one_another(job):
    values = np.random.default_rng(0).integers(2**50, size=(3, 3_000_000))
    for total in job.pool.map(lambda mesh, own: mesh.peers.all_reduce(own), job.meshes, values):
        np.testing.assert_array_equal(total, values.sum(axis=0))


@pytest.mark.parametrize("ending", ["the peer leaves", "the coordinator goes", "the actor is dropped"])
def test_a_wait_for_a_silent_shard_ends(job, ending):
    waiting = job.pool.submit(job.meshes[0].exchange, 1, b"", 2)
    {
        "the peer leaves": job.meshes[2].leave,
        "the coordinator goes": job.links[0].socket.close,
        "the actor is dropped": job.trigger.close,
    }[ending]()
    assert isinstance(waiting.exception(30), ShardLost)


@pytest.mark.parametrize("fault", ["another secret", "another number", "another certificate", "no TLS"])
def test_a_caller_with_the_wrong_credentials_is_turned_away_and_the_right_one_admitted(fault):
    as_client, as_server = contexts("tls")
    wrong = {
        "another secret": (replace(SECOND, secret=b"other"), as_client),
        "another number": (replace(SECOND, number=5), as_client),
        "another certificate": (SECOND, contexts("tls")[0]),
        "no TLS": (SECOND, None),
    }[fault]
    with listen("127.0.0.1") as listener, ThreadPoolExecutor(1) as pool:
        accepted = pool.submit(list, accept(listener, [1], FIRST, as_server))
        with pytest.raises(LinkLost):
            connect(listener.getsockname(), 0, *wrong)
        with (
            connect(listener.getsockname(), 0, SECOND, as_client).socket as own,
            accepted.result(30)[0].socket as other,
        ):
            assert other.getpeername() == own.getsockname()


def test_a_listener_without_the_secret_is_not_trusted():
    def echo():
        with listener.accept()[0] as connection:
            connection.sendall(connection.recv(100)[-32:])

    with listen("127.0.0.1") as listener, ThreadPoolExecutor(1) as pool:
        pool.submit(echo)
        with pytest.raises(LinkLost) as caught:
            connect(listener.getsockname(), 0, SECOND, None)
    assert isinstance(caught.value.__cause__, PermissionError)


def test_a_process_that_never_connects_is_given_up():
    with listen("127.0.0.1") as listener, pytest.raises(ShardLost, match="did not connect"):
        list(accept(listener, [1], replace(FIRST, patience=0.01), None))
