"""Links between two processes of a job: sockets that carry whole messages, several at once, with no event loop."""

import select
import socket
import ssl
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence

import numpy as np

from gpu_core.api.training import Message
from gpu_core.errors import ShardLost

_HEADER_BYTES = 8
_MOST_JOINED_BYTES = 1 << 16  # A smaller message is copied behind its header, to save a packet.
_ROOM_BYTES = 2 << 20  # A smaller message arrives where the last did, since new pages are slow to fault in.
_IDLE_MILLISECONDS = 1000

# Sends or receives as much as it can, and then yields the event that it must wait for.
_Transfer = Generator[int, None, None]


class LinkLost(ShardLost):
    """The process at a link's other end has closed it, or has died."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


class Link:
    """A connection to the process of this `number`. A message is its size, and then its bytes."""

    def __init__(self, connection: socket.socket, number: int) -> None:
        connection.setblocking(False)
        self.socket, self.number = connection, number
        self.received: Message = b""
        self._room = np.empty(_ROOM_BYTES, np.uint8).data

    def send(self, message: Message) -> _Transfer:
        header = len(message).to_bytes(_HEADER_BYTES)
        for piece in (header + message,) if len(message) <= _MOST_JOINED_BYTES else (header, message):
            yield from self._move(self.socket.send, memoryview(piece), select.POLLOUT)

    def receive(self) -> _Transfer:
        header = bytearray(_HEADER_BYTES)
        yield from self._move(self.socket.recv_into, memoryview(header), select.POLLIN)
        size = int.from_bytes(header)
        message = self._room[:size] if size <= _ROOM_BYTES else np.empty(size, np.uint8).data
        yield from self._move(self.socket.recv_into, message, select.POLLIN)
        self.received = message

    def _move(self, step: Callable[[memoryview], int], rest: memoryview, event: int) -> _Transfer:
        while rest:
            try:
                moved = step(rest)
            except ssl.SSLWantReadError:
                yield select.POLLIN
            except ssl.SSLWantWriteError:
                yield select.POLLOUT
            except BlockingIOError:
                yield event
            except OSError as error:
                raise LinkLost(self.number) from error
            else:
                if not moved:
                    raise LinkLost(self.number)
                rest = rest[moved:]


def transfer(
    outgoing: Mapping[Link, Message],
    incoming: Sequence[Link],
    watched: Sequence[socket.socket] = (),
    when_idle: Callable[[], None] = lambda: None,
) -> list[Message]:
    """Send these messages while receiving one from each `incoming` link, so that two senders cannot block each other.

    A message is good until its link's next.

    Raises `LinkLost` if one of the links ends, and `ShardLost` if a `watched` socket does: nothing else may arrive
    there. `when_idle` is called after each second in which nothing has moved, and may raise.
    """
    ready = [(link.socket.fileno(), link.send(message)) for link, message in outgoing.items()]
    ready += [(link.socket.fileno(), link.receive()) for link in incoming]
    waiting: dict[tuple[int, _Transfer], int] = {}
    while True:
        for descriptor, steps in ready:
            if event := next(steps, 0):
                waiting[descriptor, steps] = event
            else:
                waiting.pop((descriptor, steps), 0)
        if not waiting:
            break
        while not (woken := _wait(waiting, watched)):
            when_idle()
        if any(each.fileno() in woken for each in watched):
            raise ShardLost("The job has let go of this shard.")
        ready = [each for each in waiting if each[0] in woken]
    messages = [link.received for link in incoming]
    for link in incoming:
        link.received = b""
    return messages


def _wait(waiting: Mapping[tuple[int, _Transfer], int], watched: Sequence[socket.socket]) -> set[int]:
    """The descriptors that have had an event, or none after a second."""
    events = defaultdict(int, {each.fileno(): select.POLLIN for each in watched})
    for (descriptor, _), event in waiting.items():
        events[descriptor] |= event
    poller = select.poll()
    for descriptor, event in events.items():
        poller.register(descriptor, event)
    return {descriptor for descriptor, _ in poller.poll(_IDLE_MILLISECONDS)}
