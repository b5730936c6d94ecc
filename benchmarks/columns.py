"""Reading Parquet a column at a time, so that loading does not set a contender's peak memory."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def read_column(file: Path, name: str) -> pa.ChunkedArray:
    with pq.ParquetFile(file) as parquet:
        return parquet.read([name], use_threads=False).column(name)


def read_columns(file: Path) -> Iterator[tuple[str, pa.ChunkedArray]]:
    with pq.ParquetFile(file) as parquet:
        for name in parquet.schema_arrow.names:
            yield name, parquet.read([name], use_threads=False).column(name)
    pa.default_memory_pool().release_unused()
