"""How much a request may ask of the service. Each limit is a setting, and each refusal names it."""

from typing import Literal

from pydantic import BaseModel, ByteSize, Field

from app.core.machine import memory_bytes
from gpu_core.machine import usable_cores

BodyLimit = Literal["max_upload_bytes", "max_json_bytes", "max_prediction_json_bytes"]
LimitName = Literal[
    BodyLimit,
    "max_decompressed_bytes",
    "max_columns",
    "max_classes",
    "max_shards",
    "max_json_depth",
    "max_json_rows",
    "max_json_values",
    "max_prediction_json_values",
    "max_queued_jobs",
    "max_event_streams",
]


class Limits(BaseModel):
    max_upload_bytes: ByteSize = Field(default=ByteSize(32 << 30), gt=0)
    # Workbooks, sources and an Arrow file's batches are read into memory.
    max_decompressed_bytes: ByteSize = Field(default_factory=lambda: ByteSize(memory_bytes() // 2), gt=0)
    max_columns: int = Field(default=100_000, ge=1)
    max_classes: int = Field(default=1000, ge=2, le=1000)  # The engine takes no more.
    max_shards: int = Field(default=64, ge=1, le=1024)
    max_json_bytes: ByteSize = Field(default=ByteSize(8 << 20), gt=0)
    max_prediction_json_bytes: ByteSize = Field(default=ByteSize(128 << 20), gt=0)
    max_json_depth: int = Field(default=32, ge=4, le=100)  # The parsers recurse.
    max_json_rows: int = Field(default=1_000_000, ge=1)
    max_json_values: int = Field(default=250_000, ge=1)
    max_prediction_json_values: int = Field(default=32_000_000, ge=1)
    # Each takes a process. With two, one long upload does not hold up the rest.
    max_heavy_requests: int = Field(default_factory=lambda: min(max(usable_cores(), 2), 8), ge=1)
    max_queued_jobs: int = Field(default=10_000, ge=1)
    max_event_streams: int = Field(default=500, ge=1)
    stall_seconds: float = Field(default=1800, ge=1)  # A training process that is silent for so long is hung.

    def stated(self, name: LimitName) -> str:
        """Describe a limit and its setting for a message, to follow a word such as `over`."""
        unit = " bytes" if name.endswith("_bytes") else ""
        return f"the limit of {getattr(self, name):,}{unit} (BOOSTYARD_{name.upper()})"
