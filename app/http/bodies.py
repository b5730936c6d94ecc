"""Request bodies: enforcing their limits as they arrive, before any is parsed, and saving long ones to disk."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO, BinaryIO, cast

import anyio
from fastapi import Request
from starlette.datastructures import Headers, UploadFile
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.core.limits import BodyLimit, LimitName, Limits
from boostyard.pipeline.storage import spool
from boostyard.pipeline.validation import UNSTORABLE
from gpu_core.api.tables import CONTAINER_VALUES, JsonSize

FILE_SCHEMA = {"type": "string", "format": "binary"}
LIGHT_BYTES = 1 << 16  # A body of up to this size is a few milliseconds' work, and waits for no longer one.

_LIMIT_KEY = "boostyard.body_limit"
_ADVICE: dict[BodyLimit, str] = {
    "max_upload_bytes": "Parquet is smaller than CSV, and a dataset can be sent in parts with `append`.",
    "max_json_bytes": "This route takes a short JSON object.",
    "max_prediction_json_bytes": "Send fewer rows at a time, or send them as a CSV or Parquet file.",
}
_SURROGATE_PAIR = re.compile(rb"\\u[dD][89abAB]..\\u[dD][c-fC-F]..")
_PAIR_BYTES = 12
# NUL and surrogates, escaped or raw. Each has a pattern of its own, since a search for one literal start is far faster.
_UNSTORABLE = [re.compile(form) for form in (rb"\\u(?:0000|[dD][89a-fA-F])", rb"\x00", rb"\xed[\xa0-\xbf]")]
_ESCAPE_START = re.compile(rb"[\\\xed]")


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def limit_body(request: Request, limit: BodyLimit) -> None:
    """Choose the limit that applies to this request's body.

    Call it before reading the body. Without it, a body counts as short JSON whatever its content type says.
    """
    request.scope[_LIMIT_KEY] = limit


async def save(request: Request, path: Path) -> None:
    """Write a body to disk as it arrives, so that its size costs no memory."""
    limit_body(request, "max_upload_bytes")
    async with await anyio.open_file(path, "wb") as file:
        async for chunk in request.stream():
            await file.write(chunk)


@asynccontextmanager
async def spooled_rows(request: Request) -> AsyncIterator[IO[bytes]]:
    """Receive a prediction's JSON body in a temporary file, which is left at its end."""
    limit_body(request, "max_prediction_json_bytes")
    with spool() as file:
        writer = UploadFile(cast(BinaryIO, file))  # It changes thread only for writes to the disk.
        async for chunk in request.stream():
            await writer.write(chunk)
        yield file


class BodyLimits:
    """Refuses a body as a route reads it: by its declared length before any is sent, else at the first bad piece."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app = app
        self._limits = limits
        self._turn = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            receive = _Body(scope, receive, self._limits, self._turn).receive
        await self._app(scope, receive, send)


class _Body:
    """Checks one request's body piece by piece.

    It raises HTTPException, because FastAPI turns any other error in reading a body into a bare 400.
    """

    def __init__(self, scope: Scope, receive: Receive, limits: Limits, turn: asyncio.Lock) -> None:
        self._scope = scope
        self._receive = receive
        self._limits = limits
        self._turn = turn
        self._size = 0
        self._json = JsonSize()
        self._unchecked = b""  # An escape that the next piece may complete.

    async def receive(self) -> Message:
        limit: BodyLimit = self._scope.get(_LIMIT_KEY, "max_json_bytes")
        if not self._size:
            self._check_size(int(Headers(scope=self._scope).get("content-length", 0)), limit)
        message = await self._receive()
        chunk, is_last = message.get("body", b""), not message.get("more_body")
        self._size += len(chunk)
        self._check_size(self._size, limit)
        if message["type"] != "http.request":
            return message
        if self._size <= LIGHT_BYTES:
            self._check_json(chunk, is_last, limit)
            return message
        # Long bodies take turns and yield often, so that however many arrive at once, the event loop is never held.
        async with self._turn:
            for start in range(0, len(chunk) or 1, LIGHT_BYTES):
                end = start + LIGHT_BYTES
                self._check_json(chunk[start:end], is_last and end >= len(chunk), limit)
                await asyncio.sleep(0)
        return message

    def _check_size(self, size: int, limit: BodyLimit) -> None:
        if size > getattr(self._limits, limit):
            raise HTTPException(413, f"The body is over {self._limits.stated(limit)}. {_ADVICE[limit]}")

    def _check_json(self, chunk: bytes, is_last: bool, limit: BodyLimit) -> None:
        if limit != "max_upload_bytes":
            self._check_characters(chunk, is_last)
            self._check_structure(chunk, is_last, limit)

    def _check_characters(self, chunk: bytes, is_last: bool) -> None:
        written = self._unchecked + chunk
        # Blanked at the same length, so that positions in the two agree.
        text = _SURROGATE_PAIR.sub(b"_" * _PAIR_BYTES, written.replace(b"\\\\", b"__"))
        cut = None if is_last else _ESCAPE_START.search(text, len(text) - _PAIR_BYTES + 1)
        end = cut.start() if cut else len(text)
        self._unchecked = written[end:]
        for pattern in _UNSTORABLE:
            if (found := pattern.search(text)) and found.start() < end:
                place = written[max(found.start() - 60, 0) : found.start() + 6].decode(errors="replace")
                raise HTTPException(422, f"The body {UNSTORABLE}, in `{place}`.")

    def _check_structure(self, chunk: bytes, is_last: bool, limit: BodyLimit) -> None:
        limits, size, has_rows = self._limits, self._json, limit == "max_prediction_json_bytes"
        values: LimitName = "max_prediction_json_values" if has_rows else "max_json_values"
        if is_last and len(chunk) == self._size:
            # Measuring costs more than parsing a short body does, and upper bounds settle most of those.
            containers = chunk.count(b"[") + chunk.count(b"{")
            most_values = chunk.count(b",") + CONTAINER_VALUES * containers
            if containers <= min(limits.max_json_depth, limits.max_json_rows) and most_values <= getattr(
                limits, values
            ):
                return
        size.add(chunk)
        if size.depth > limits.max_json_depth:
            raise HTTPException(422, f"The JSON nests {size.depth:,} deep, over {limits.stated('max_json_depth')}.")
        if has_rows and size.rows > limits.max_json_rows:
            raise HTTPException(413, f"The JSON's rows are over {limits.stated('max_json_rows')}. {_ADVICE[limit]}")
        if size.values > getattr(limits, values):
            raise HTTPException(413, f"The JSON's values are over {limits.stated(values)}. {_ADVICE[limit]}")
