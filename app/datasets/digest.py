"""A SHA-256 of a typed table's names, types and values, whatever file or chunks they came in."""

import hashlib
import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def digest_of(table: pa.Table) -> str:
    digest = hashlib.sha256(json.dumps([table.num_rows, table.column_names]).encode())
    for column in table.columns:
        for part in _parts(column):
            digest.update(part)
    return digest.hexdigest()


def _parts(column: pa.ChunkedArray) -> Iterator[bytes]:
    """Arrow's own buffers would not do: they hold anything under a null, and differ with the chunks."""
    yield np.packbits(column.is_null().to_numpy()).tobytes()
    present = column.drop_null()
    if pa.types.is_nested(column.type):
        yield pc.list_value_length(present).to_numpy().tobytes()
        yield from _parts(pc.list_flatten(present))
    elif pa.types.is_string(column.type):
        yield pc.binary_length(present).to_numpy().tobytes()
        for chunk in filter(len, present.chunks):
            _, offsets, data = chunk.buffers()
            start, end = np.frombuffer(offsets, np.int32)[[chunk.offset, chunk.offset + len(chunk)]]
            yield data[start:end].to_pybytes()
    else:
        yield str(column.type).encode()
        yield present.to_numpy().tobytes()
