"""Messages between the API and its lane's processes: pickles, in which an open file stands for its content."""

import pickle
from io import BytesIO, IOBase
from multiprocessing.connection import Connection
from typing import IO, Any

from app.spool import spool

_CHUNK_BYTES = 1 << 20


def send(connection: Connection, message: object) -> None:
    """Send the message, then each file in it from its start, a chunk at a time."""
    pickler = _Pickler(pickled := BytesIO())
    pickler.dump(message)
    connection.send_bytes(pickled.getbuffer())
    for file in pickler.files:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            connection.send_bytes(chunk)
        connection.send_bytes(b"")


def receive(connection: Connection) -> Any:
    """The next message. Each file in it is a temporary one, at its start."""
    return _Unpickler(connection).load()


class _Pickler(pickle.Pickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.files: list[Any] = []

    def persistent_id(self, value: object) -> str | None:
        if not isinstance(value, IOBase):
            return None
        self.files.append(value)
        return "file"


class _Unpickler(pickle.Unpickler):
    def __init__(self, connection: Connection) -> None:
        super().__init__(BytesIO(connection.recv_bytes()))
        self._connection = connection

    def persistent_load(self, _: object) -> IO[bytes]:
        file = spool()
        while chunk := self._connection.recv_bytes():
            file.write(chunk)
        file.seek(0)
        return file
