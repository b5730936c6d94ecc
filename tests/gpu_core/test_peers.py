"""Collective operations give every shard what one process would compute, for any number of shards."""

import numpy as np
import pytest

from gpu_core.errors import ShardLost
from tests.gpu_core.sharding import Threads

SIZES = [1, 2, 3, 5, 6, 7, 8, 11, 16]


def on_each(size, function):
    threads = Threads(size)
    return threads.map(lambda rank: function(threads.peers[rank]), range(size))


@pytest.mark.parametrize("size", SIZES)
def test_all_gather_keeps_the_order_of_the_ranks(size):
    expected = ["x" * rank for rank in range(size)]
    assert on_each(size, lambda peers: peers.all_gather(expected[peers.rank])) == [expected] * size


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("shape", [(0, 2), (3, 5), (7, 501)])
def test_all_reduce_adds_exactly(size, shape):
    values = np.random.default_rng(0).integers(-(2**58), 2**58, (size, *shape))
    for total in on_each(size, lambda peers: peers.all_reduce(values[peers.rank])):
        np.testing.assert_array_equal(total, values.sum(axis=0), strict=True)


@pytest.mark.parametrize("size", SIZES)
def test_reduce_scatter_leaves_each_shard_its_block_and_sends_the_others_once(size):
    values = np.random.default_rng(0).integers(-(2**58), 2**58, (size, 3, 10))

    def scatter(peers):
        return peers.reduce_scatter(np.array_split(values[peers.rank], size, axis=1)), peers.traffic.sent_bytes

    for (own, sent), expected in zip(on_each(size, scatter), np.array_split(values.sum(axis=0), size, 1), strict=True):
        np.testing.assert_array_equal(own, expected, strict=True)
        assert sent == values[0].nbytes - own.nbytes


def test_a_shard_that_leaves_is_not_waited_for():
    with pytest.raises(ShardLost):
        on_each(2, lambda peers: peers.leave() if peers.rank else peers.all_gather(0))
