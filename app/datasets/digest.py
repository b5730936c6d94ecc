"""A SHA-256 of a typed column's type and values, whatever file or chunks they came in."""

import hashlib
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class ColumnDigest:
    """Arrow's own buffers would not do: they hold anything under a null, and differ with the chunks."""

    def __init__(self) -> None:
        self._streams: dict[str, hashlib._Hash] = defaultdict(hashlib.sha256)
        self._counts: dict[str, int] = defaultdict(int)

    def add(self, values: pa.Array, level: str = "") -> None:
        nulls = np.flatnonzero(values.is_null().to_numpy(zero_copy_only=False)) if values.null_count else np.arange(0)
        self._streams[f"{level}nulls"].update((nulls + self._counts[level]).data)
        self._counts[level] += len(values)
        present = values.drop_null()
        if pa.types.is_nested(values.type):
            self._streams[f"{level}lengths"].update(pc.list_value_length(present).cast(pa.int64()).to_numpy())
            self.add(pc.list_flatten(present), f"{level}item ")
        elif pa.types.is_string(values.type):
            self._streams[f"{level}lengths"].update(pc.binary_length(present).to_numpy())
            self._streams[f"{level}text"].update(_text_bytes(present))
        else:
            self._streams[f"{level}{values.type}"].update(present.to_numpy(zero_copy_only=False).view(np.uint8))

    def digest(self) -> bytes:
        return b"".join(name.encode() + stream.digest() for name, stream in sorted(self._streams.items()))


def _text_bytes(texts: pa.Array) -> bytes | memoryview:
    if not len(texts):
        return b""
    _, offsets, data = texts.buffers()
    start, end = np.frombuffer(offsets, np.int32)[[texts.offset, texts.offset + len(texts)]]
    return memoryview(data[start:end])
