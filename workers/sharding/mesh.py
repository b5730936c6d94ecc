"""One shard's links to its coordinator and to its neighbours among the shards."""

import socket
import ssl
from collections.abc import Sequence

from gpu_core.api.training import Message, Peers, ShardServer
from workers.sharding.handshake import Address, Credentials, accept, connect
from workers.sharding.links import Link, LinkLost, transfer


class Mesh:
    """The engine's `Network` on sockets.

    Every wait ends when the coordinator's link or the `alarm` socket does. So a shard whose peer is frozen is released
    as soon as the coordinator gives up.
    """

    def __init__(self, own: Credentials, addresses: Sequence[Address], alarm: socket.socket) -> None:
        self.peers = Peers(own.number, len(addresses), self)
        self._own, self._addresses, self._alarm = own, addresses, alarm
        self._links: dict[int, Link] = {}  # by the other's number
        self._coordinator = len(addresses)

    def open(self, listener: socket.socket, as_client: ssl.SSLContext | None, as_server: ssl.SSLContext | None) -> None:
        """Connect to the neighbours before this shard, and wait for those after it and for the coordinator."""
        others = self.peers.neighbours() | {self._coordinator}
        for number in sorted(other for other in others if other < self._own.number):
            self._links[number] = connect(self._addresses[number], number, self._own, as_client)
        for link in accept(listener, others - self._links.keys(), self._own, as_server):
            self._links[link.number] = link

    def serve(self, server: ShardServer) -> None:
        """Answer the coordinator's calls. Ends by raising `ShardLost`, once the coordinator has gone."""
        coordinator = self._links[self._coordinator]
        reply: dict[Link, Message] = {}
        while True:
            with self.peers.traffic:
                [message] = transfer(reply, [coordinator], [self._alarm])
            reply = {coordinator: server.handle(message)}
            del message

    def exchange(self, destination: int, message: Message, source: int) -> Message:
        if destination not in self._links:  # This shard has left.
            raise LinkLost(destination)
        watched = self._alarm, self._links[self._coordinator].socket
        return transfer({self._links[destination]: message}, [self._links[source]], watched)[0]

    def leave(self) -> None:
        for number in self._links.keys() - {self._coordinator}:
            self._links.pop(number).socket.close()

    def close(self) -> None:
        while self._links:
            self._links.popitem()[1].socket.close()
