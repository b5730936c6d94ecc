"""Request bodies that are files."""

from collections.abc import AsyncIterator
from pathlib import Path

import anyio
from fastapi import Request

FILE_SCHEMA = {"type": "string", "format": "binary"}


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def save(chunks: AsyncIterator[bytes], path: Path) -> None:
    """Write a body to disk as it arrives, so that its size costs no memory."""
    async with await anyio.open_file(path, "wb") as file:
        async for chunk in chunks:
            await file.write(chunk)
