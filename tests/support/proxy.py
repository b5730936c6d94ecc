"""Proxies in front of a service: one spoils the replies that a test chooses, and one terminates TLS."""

import json
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from select import select
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Literal

import httpx

Fault = Literal["drop", "cut", "502", "newer"]


class Proxy(HTTPServer):
    """Every request is carried out. `faults` are taken in turn, each by the next request that starts as it says."""

    def __init__(self, upstream: httpx.Client) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults: list[tuple[str, Fault]] = []
        self.requests: list[str] = []


class _Handler(BaseHTTPRequestHandler):
    server: Proxy

    def forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.upstream.request(self.command, self.path, content=body, headers=self.headers.items())
        line, faults = f"{self.command} {self.path}", self.server.faults
        self.server.requests.append(line)
        fault = faults.pop(0)[1] if faults and line.startswith(faults[0][0]) else None
        if fault == "drop":
            return
        if fault == "502":
            self.send_error(502)
            return
        content = reply.content
        if fault == "newer":
            content = json.dumps(reply.json() | {"colour": "green", "stop_reason": "boredom"}).encode()
        self.send_response(reply.status_code)
        for name, value in {**reply.headers, "content-length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    do_GET = do_POST = do_DELETE = forward

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def proxy_to(upstream: httpx.Client) -> Iterator[Proxy]:
    with Proxy(upstream) as proxy:
        Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


@contextmanager
def tls_proxy_to(upstream: httpx.Client, tls: ssl.SSLContext) -> Iterator[str]:
    """Gives its URL. It passes bytes on and adds no header, so nothing tells the service that it is there."""

    def relay(connection: socket.socket, *_: object) -> None:
        with (
            suppress(OSError),
            tls.wrap_socket(connection, server_side=True) as client,
            socket.create_connection((upstream.base_url.host, upstream.base_url.port)) as service,
        ):
            while True:
                ready = select([client, service], [], [])[0][0]
                if not (chunk := ready.recv(1 << 16)):
                    return
                (service if ready is client else client).sendall(chunk)

    with ThreadingTCPServer(("127.0.0.1", 0), relay) as proxy:
        proxy.daemon_threads = True
        Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield f"https://127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()
