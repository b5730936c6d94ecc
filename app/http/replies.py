"""The HTTP side of replies that are files: choosing the type, and sending the bytes."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import IO

from fastapi import Response
from fastapi.responses import StreamingResponse

from app.core.errors import NotAcceptable

_CHUNK_BYTES = 1 << 20
_WARNING_BYTES = 3000  # Proxies commonly allow 4 KiB for all of a reply's headers.
_QUALITY = re.compile(r";\s*q=(\d(\.\d*)?|\.\d+)")


def negotiate(accept: str, offered: Collection[str]) -> str:
    """The offered type that `Accept` rates highest. A tie goes to the more exact range, then to the earlier one."""
    ranges = {}
    for position, item in enumerate((accept.strip() or "*/*").lower().split(",")):
        quality = _QUALITY.search(item)
        ranges[item.partition(";")[0].strip()] = (float(quality[1]) if quality else 1.0, -item.count("*"), -position)

    def rating(kind: str) -> tuple[float, int, int]:
        return ranges.get(kind) or ranges.get(f"{kind.partition('/')[0]}/*") or ranges.get("*/*") or (0, 0, 0)

    best = max(offered, key=rating)
    if not rating(best)[0]:
        raise NotAcceptable(f"Accept one of: {', '.join(offered)}.")
    return best


def warnings_header(warnings: Sequence[str]) -> str:
    """The warnings as a JSON list in ASCII, so that no column name or value can break the header."""
    shown = list(warnings)
    while len(json.dumps(shown)) > _WARNING_BYTES:
        shown.pop()
    if len(shown) < len(warnings):
        shown.append(f"Warnings left out here, which a JSON or Parquet reply holds: {len(warnings) - len(shown)}.")
    return json.dumps(shown)


def file_response(file: IO[bytes], media_type: str, headers: Mapping[str, str]) -> Response:
    """Send the file and close it. A small one goes whole, since streaming costs a change of thread for each chunk."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if size > _CHUNK_BYTES:
        return StreamingResponse(_chunks(file), 200, {**headers, "Content-Length": str(size)}, media_type)
    with file:
        return Response(file.read(), 200, headers, media_type)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")
