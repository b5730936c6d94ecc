"""The layout of the native model file.

A file is a prefix, a JSON `Header` made of the records below, the arrays, and a SHA-256 of all that.
"""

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

from gpu_core.features.crosses import Cross
from gpu_core.features.dates import DatePart
from gpu_core.features.space import NAN_BORDER
from gpu_core.model.calibration import NO_CALIBRATION, Calibration
from gpu_core.model.ensemble import Ensemble
from gpu_core.objectives.loss import Output
from gpu_core.options.ctr_descriptions import CtrType
from gpu_core.tables.rows import ColumnKind
from gpu_core.tables.spellings import Spellings

MAGIC = b"BOOSTYRD"
VERSION = 2  # Version 1 has the same layout, and fewer fields in its header.
PREFIX = struct.Struct("<8sQQ")  # magic, version, the header's length in bytes
ALIGNMENT = 8  # of the header's end and of every array
DEEPEST_TREE = 16

Float32 = Annotated[float, Field(ge=-NAN_BORDER, le=NAN_BORDER)]
FloatSplitRecord = tuple[Literal["float"], NonNegativeInt, Float32]  # feature, border
OneHotSplitRecord = tuple[Literal["one_hot"], NonNegativeInt, NonNegativeInt]  # feature, code
CtrRecord = tuple[CtrType, NonNegativeInt, Float32, Float32, Float32, Float32]  # the fields of a Ctr
CtrSplitRecord = tuple[Literal["ctr"], NonNegativeInt, CtrRecord, Float32]  # table, CTR, border


class Record(BaseModel):
    """A part of the JSON header."""

    # Building the validators waits for the first file, so that importing the engine stays quick.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class ArrayRecord(Record):
    """Where a little-endian vector lies: `start` bytes after the header."""

    dtype: Literal["u1", "u2", "u4", "u8", "i8", "f4", "f8"]
    start: NonNegativeInt
    length: NonNegativeInt


class NumericRecord(Record):
    column: str
    part: DatePart | None
    offset: FiniteFloat
    missing_is_largest: bool
    cross: Cross | None = Field(default=None, exclude_if=not_)


class CategoricalRecord(Record):
    """A categorical feature, whose level k is the UTF-8 text `texts[offsets[k] : offsets[k + 1]]`.

    A feature that no tree reads has no levels.
    """

    column: str
    offsets: ArrayRecord
    texts: ArrayRecord
    hashes: ArrayRecord | None = Field(default=None, exclude_if=not_)  # the known codes, if it is hashed


class EstimatorRecord(Record):
    """A feature estimator. Its outputs are numeric features, numbered after the columns' and earlier estimators'."""

    name: str
    column: str
    arrays: dict[str, tuple[ArrayRecord, list[NonNegativeInt]]]  # each with its shape


class TableRecord(Record):
    """A `Tensor` and its `CtrTable`."""

    categories: list[NonNegativeInt]
    float_splits: list[FloatSplitRecord]
    one_hot_splits: list[OneHotSplitRecord]
    keys: list[ArrayRecord]
    counts: ArrayRecord
    sums: ArrayRecord | None
    variant: NonNegativeInt = Field(default=0, exclude_if=not_)
    denominator: Annotated[int, Field(ge=0, lt=2**63)] | None = Field(default=None, exclude_if=lambda n: n is None)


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
    bias_is_last: bool = Field(default=False, exclude_if=not_)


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
    """The file's JSON header.

    The writer and the reader convert the first three fields. Every other is a plain field, which they copy from and to
    the `Ensemble` field of the same name. A new one needs a default, so that older files still load, and `exclude_if`,
    so that files which do not use it keep their bytes.
    """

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
    calibration: Calibration = Field(default=NO_CALIBRATION, exclude_if=Calibration.is_empty)


def plain_fields(source: Ensemble | Header) -> dict[str, Any]:
    """The values that pass unchanged between an ensemble and its header, by name."""
    converted = ("function", "leaf_weights", "profile")
    return {name: getattr(source, name) for name in Header.model_fields if name not in converted}
