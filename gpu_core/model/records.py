"""The native model file: a prefix, a JSON header made of these records, the arrays, and a SHA-256 of all that."""

import struct
from operator import not_
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    NonNegativeInt,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
)

from gpu_core.data.dates import DatePart
from gpu_core.data.features import NAN_BORDER
from gpu_core.data.table import ColumnKind
from gpu_core.model.structure import CtrType
from gpu_core.objectives.loss import Output
from gpu_core.tables.spellings import Spellings

MAGIC = b"BOOSTYRD"
VERSION = 1
PREFIX = struct.Struct("<8sQQ")  # magic, version, the header's length in bytes
ALIGNMENT = 8  # of the header's end and of every array
DEEPEST_TREE = 16

Float32 = Annotated[float, Field(ge=-NAN_BORDER, le=NAN_BORDER)]
FloatSplitRecord = tuple[Literal["float"], NonNegativeInt, Float32]  # feature, border
OneHotSplitRecord = tuple[Literal["one_hot"], NonNegativeInt, NonNegativeInt]  # feature, code
CtrRecord = tuple[CtrType, NonNegativeInt, Float32, Float32, Float32, Float32]  # the fields of a Ctr
CtrSplitRecord = tuple[Literal["ctr"], NonNegativeInt, CtrRecord, Float32]  # table, CTR, border


class Record(BaseModel):
    # Building the validators waits for the first file, so that importing the engine stays quick.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class ArrayRecord(Record):
    """A little-endian vector, `start` bytes after the header."""

    dtype: Literal["u1", "u2", "u4", "u8", "i8", "f4", "f8"]
    start: NonNegativeInt
    length: NonNegativeInt


class NumericRecord(Record):
    column: str
    part: DatePart | None
    offset: FiniteFloat
    missing_is_largest: bool


class CategoricalRecord(Record):
    """Level k is the UTF-8 text `texts[offsets[k] : offsets[k + 1]]`. A feature that no tree reads has no levels."""

    column: str
    offsets: ArrayRecord
    texts: ArrayRecord


class EstimatorRecord(Record):
    """Its outputs are numeric features, numbered on from those of the columns and of the estimators before it."""

    name: str
    column: str
    arrays: dict[str, tuple[ArrayRecord, list[NonNegativeInt]]]  # each with its shape


class TableRecord(Record):
    categories: list[NonNegativeInt]
    float_splits: list[FloatSplitRecord]
    one_hot_splits: list[OneHotSplitRecord]
    keys: list[ArrayRecord]
    counts: ArrayRecord
    sums: ArrayRecord | None


class StageRecord(Record):
    numeric: list[NumericRecord]
    categorical: list[CategoricalRecord]
    estimators: list[EstimatorRecord] = Field(default=[], exclude_if=not_)
    tables: list[TableRecord]
    splits: list[FloatSplitRecord | OneHotSplitRecord | CtrSplitRecord]
    trees: list[list[NonNegativeInt]]  # positions in `splits`
    divided: list[list[NonNegativeInt]] | None = None  # for non-symmetric trees, the leaf that each split divides
    leaf_values: ArrayRecord
    bias: Annotated[list[FiniteFloat], Field(min_length=1)]


class FunctionRecord(Record):
    """Everything that predictions depend on, and nothing else. Its arrays come first in the file."""

    columns: list[tuple[str, ColumnKind]]
    vector_lengths: dict[str, Annotated[int, Field(gt=0, lt=2**31)]] = Field(default={}, exclude_if=not_)  # by column
    baseline: list[str]
    loss: str
    output: Output
    classes: list[StrictBool | StrictInt | StrictFloat | StrictStr] | None
    stages: Annotated[list[StageRecord], Field(min_length=1)]


class ProfileRecord(Record):
    """The fields of a ColumnProfile."""

    rows: Annotated[int, Field(gt=0, lt=2**63)]
    missing: NonNegativeInt
    novel: NonNegativeInt
    bounds: tuple[FiniteFloat, FiniteFloat] | None


class Header(Record):
    function: FunctionRecord
    leaf_weights: list[ArrayRecord]  # for each stage
    profile: dict[str, ProfileRecord]  # by column
    target: str | Annotated[tuple[str, ...], Field(min_length=2)]
    params: dict[str, Any]
    history: dict[str, Any]
    metrics: dict[str, Any]
    spellings: Spellings = Field(default_factory=Spellings)
    group_id: str | None = None
    group_weight: str | None = Field(default=None, exclude_if=not_)
    column_order: tuple[str, ...] = Field(default=(), exclude_if=not_)
