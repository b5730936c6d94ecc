"""A webhook receiver on loopback, which notes every request and answers as its path says."""

import json
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import Any

from tests.support.servers import eventually


@dataclass(frozen=True)
class Received:
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def event(self) -> Any:
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.connections = 0
        self.received: list[Received] = []
        self.released = Event()

    def verify_request(self, request: object, client_address: object) -> bool:
        self.connections += 1
        return True

    def at(self, path: str) -> list[Received]:
        return [request for request in self.received if request.path == path]

    def wait_for(self, path: str, count: int = 1) -> list[Received]:
        eventually(lambda: len(self.at(path)) >= count, f"{count} messages have reached {path}")
        return self.at(path)


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.received.append(Received(self.path, dict(self.headers), body))
        with suppress(ConnectionError):
            self._answer()

    def _answer(self) -> None:
        match self.path.split("/")[1]:
            case "broken":
                self._reply(500)
            case "flaky":
                self._reply(503 if len(self.server.at(self.path)) <= 2 else 204)
            case "redirect":
                self._reply(307, Location="/redirected")
            case "held":
                self.server.released.wait()
                self._reply(204)
            case "dripping":
                self.wfile.write(b"HTTP/1.1 200 OK\r\nPadding: ")
                while not self.server.released.wait(0.02):
                    self.wfile.write(b"x")
            case "endless":
                self._reply(200)
                while not self.server.released.is_set():
                    self.wfile.write(bytes(1 << 16))
            case _:
                self._reply(204)

    def _reply(self, status: int, **headers: str) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """The default writes a line for every request."""


@contextmanager
def receiving(tls: ssl.SSLContext | None = None) -> Iterator[Receiver]:
    with Receiver(tls) as receiver:
        Thread(target=receiver.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.released.set()
            receiver.shutdown()
