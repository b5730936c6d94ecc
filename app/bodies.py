"""Request bodies: their size, the depth of those that are JSON, and saving those that are files."""

from pathlib import Path

import anyio
import numpy as np
from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.limits import BodyLimit, Limits

FILE_SCHEMA = {"type": "string", "format": "binary"}

_LIMIT_KEY = "boostyard.body_limit"
_ADVICE: dict[BodyLimit, str] = {
    "max_upload_bytes": "Parquet is smaller than CSV, and a dataset can be sent in parts with `append`.",
    "max_json_bytes": "This route takes a short JSON object.",
    "max_prediction_json_bytes": "Send fewer rows at a time, or send them as a CSV or Parquet file.",
}
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_QUICK_BYTES = 1 << 18  # A longer body is measured off the event loop.


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def limit_body(request: Request, limit: BodyLimit) -> None:
    """Call it before reading the body. Without it, a body counts as short JSON whatever its content type says."""
    request.scope[_LIMIT_KEY] = limit


async def save(request: Request, path: Path) -> None:
    """Write a body to disk as it arrives, so that its size costs no memory."""
    limit_body(request, "max_upload_bytes")
    async with await anyio.open_file(path, "wb") as file:
        async for chunk in request.stream():
            await file.write(chunk)


def json_depth(body: bytes) -> int:
    """How deep lists and objects nest, found without parsing."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    signs = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    in_text = np.logical_xor.accumulate(signs == ord('"'))
    return int(_STEPS[signs[~in_text]].cumsum(dtype=np.int32).max(initial=0))


class BodyLimits:
    """Refuses a body as a route reads it: by its declared length before any is sent, else once too much has come."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app = app
        self._limits = limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(
            scope, _Body(scope, receive, self._limits).receive if scope["type"] == "http" else receive, send
        )


class _Body:
    """It raises HTTPException, because FastAPI turns any other error in reading a body into a bare 400."""

    def __init__(self, scope: Scope, receive: Receive, limits: Limits) -> None:
        self._scope = scope
        self._receive = receive
        self._limits = limits
        self._size = 0
        self._json: list[bytes] = []

    async def receive(self) -> Message:
        limit: BodyLimit = self._scope.get(_LIMIT_KEY, "max_json_bytes")
        if not self._size:
            self._check_size(int(Headers(scope=self._scope).get("content-length", 0)), limit)
        message = await self._receive()
        chunk = message.get("body", b"")
        self._size += len(chunk)
        self._check_size(self._size, limit)
        if limit != "max_upload_bytes" and message["type"] == "http.request":
            self._json.append(chunk)
            if not message.get("more_body"):
                await self._check_depth()
        return message

    def _check_size(self, size: int, limit: BodyLimit) -> None:
        if size > getattr(self._limits, limit):
            raise HTTPException(413, f"The body is over {self._limits.stated(limit)}. {_ADVICE[limit]}")

    async def _check_depth(self) -> None:
        body, self._json = b"".join(self._json), []
        deepest = self._limits.max_json_depth
        if len(body) > _QUICK_BYTES:
            depth = await run_in_threadpool(json_depth, body)
        elif (depth := body.count(b"[") + body.count(b"{")) > deepest:
            depth = json_depth(body)
        if depth > deepest:
            raise HTTPException(422, f"The JSON nests {depth:,} deep, over {self._limits.stated('max_json_depth')}.")
