"""The features that trees split on. Training and prediction both compute their values and bins here."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from gpu_core.features.categories import CategoryColumn, Levels
from gpu_core.features.crosses import Cross
from gpu_core.features.dates import DatePart, date_part
from gpu_core.features.hashed_categories import HashedLevels
from gpu_core.jit import kernel, row_function

# A missing value becomes an infinity, and a border at -NAN_BORDER or NAN_BORDER splits it off. Everything else,
# infinities included, is clamped to the float32 just inside.
NAN_BORDER = float(np.finfo(np.float32).max)
LARGEST_VALUE = float(np.nextafter(np.float32(NAN_BORDER), np.float32(0)))
BORDERS_PER_BYTE = 255

_LANES = 16  # the borders that one vector instruction compares


@dataclass(frozen=True)
class NumericFeature:
    """A feature with the value `float32(x - offset)`.

    Its x is a numeric column, a `part` of a datetime column, or a `cross` of `column` with another. A missing x is
    below every border, or with `missing_is_largest` above every border.
    """

    column: str
    part: DatePart | None = None
    offset: float = 0.0
    missing_is_largest: bool = False
    cross: Cross | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The input columns that it reads."""
        return (self.column,) if self.cross is None else (self.column, self.cross.second.column)

    def select(self, *numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        """This feature's x, from its `columns` as `read_numbers` or `read_seconds` gives them."""
        if self.cross is not None:
            return self.cross.compute(*numbers)
        return numbers[0] if self.part is None else date_part(numbers[0], self.part)

    def values(self, x: NDArray[np.float64]) -> NDArray[np.float32]:
        """The values that borders are compared with. A missing x becomes an infinity."""
        return _feature_values(read_only(x), self.offset, self.missing_is_largest)

    def write_bins(self, x: NDArray[np.float64], borders: NDArray[np.float32], bins: NDArray[np.uint8]) -> None:
        """Set each bin to the number of `borders` below the value. They ascend, and number 255 at most."""
        write_feature_bins(read_only(x), self.offset, self.missing_is_largest, borders, bins)


@dataclass(frozen=True)
class CategoricalFeature:
    """A feature whose value is a category's code among the learn rows' levels, or `cardinality` if it is unseen."""

    column: str
    levels: Levels
    # In training, marks the identifying levels: those that, like ids, belong to a single learn row. A model leaves
    # them out, so to other rows they are unseen.
    identifying: NDArray[np.bool_] | None = field(default=None, compare=False)
    # Set in a feature from CatBoost, which has no levels: its code is the hash of a category's text.
    hashed: HashedLevels | None = None

    @property
    def cardinality(self) -> int:
        return len(self.levels)

    def codes(self, values: pa.ChunkedArray) -> NDArray[np.uint32]:
        return self.levels.encode(CategoryColumn.of(values))

    def join_codes(self, learn: NDArray[np.uint32], *others: NDArray[np.uint32]) -> NDArray[np.unsignedinteger[Any]]:
        """The codes of the learn rows and then of the eval rows, in the narrowest type that holds them.

        To an eval row, an identifying level is unseen.
        """
        if self.identifying is not None:
            unseen = np.append(self.identifying, True)
            others = tuple(np.where(unseen[codes], np.uint32(self.cardinality), codes) for codes in others)
        return np.concatenate([learn, *others], dtype=np.min_scalar_type(self.cardinality), casting="unsafe")

    def stored(self) -> "CategoricalFeature":
        """The feature as a model stores it, without identifying levels. If all are, only the missing level is left."""
        if self.identifying is None:
            return self
        texts = self.levels.texts.filter(~self.identifying)
        return CategoricalFeature(self.column, Levels(texts if len(texts) else pa.array([""], pa.large_string())))


@dataclass(frozen=True)
class FeatureSpace:
    """The features of one training run. Each kind is ordered by column name, and the parts of a date by theirs.

    Crosses follow the numeric features of single columns.
    """

    numeric: tuple[NumericFeature, ...]
    categorical: tuple[CategoricalFeature, ...]

    def stored(self) -> "FeatureSpace":
        """The features as a model stores them, without identifying levels."""
        return FeatureSpace(self.numeric, tuple(feature.stored() for feature in self.categorical))


def choose_offset(x: NDArray[np.float64]) -> float:
    """What to subtract from a feature's values so that float32 can still tell them apart.

    It is 0, unless the values crowd so far from 0 that float32 merges some, as it does epoch seconds; then it is their
    middle. The crowding is required because among many random doubles a few always merge, and nothing is gained there.
    """
    finite = x[np.abs(x) < LARGEST_VALUE]
    if (finite.astype(np.float32) == finite).all():  # None is merged, and most columns are spared the sort.
        return 0.0
    distinct = np.sort(finite)
    distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])]
    middle = float(distinct[len(distinct) // 2])
    first, last = np.searchsorted(distinct, [middle - abs(middle) / 16, middle + abs(middle) / 16])
    if 2 * (last - first) <= len(distinct):
        return 0.0
    return middle if _merged_count(distinct, middle) < _merged_count(distinct, 0.0) else 0.0


def _merged_count(distinct: NDArray[np.float64], offset: float) -> int:
    values = _feature_values(read_only(distinct), offset, False)
    return int(np.count_nonzero(values[1:] == values[:-1]))


def read_only(x: NDArray[np.float64]) -> NDArray[np.float64]:
    """A read-only view, as Arrow's buffers are. Numba would compile a kernel a second time for writable arrays."""
    view = np.ascontiguousarray(x).view()
    view.flags.writeable = False
    return view


@row_function
def _feature_value(x: float, offset: float, missing_is_largest: bool) -> np.float32:
    value = x - offset
    value = LARGEST_VALUE if value > LARGEST_VALUE else value
    value = -LARGEST_VALUE if value < -LARGEST_VALUE else value
    missing = np.inf if missing_is_largest else -np.inf
    return np.float32(value if value == value else missing)


@kernel
def _feature_values(x: NDArray[np.float64], offset: float, missing_is_largest: bool) -> NDArray[np.float32]:
    values = np.empty(len(x), np.float32)
    for row in range(len(x)):
        values[row] = _feature_value(x[row], offset, missing_is_largest)
    return values


@kernel
def write_feature_bins(
    x: NDArray[np.float64],
    offset: float,
    missing_is_largest: bool,
    borders: NDArray[np.float32],
    bins: NDArray[np.uint8],
) -> None:
    """Write the bin of each x. The borders form 16 runs of 16: one comparison finds the run, and another the bin."""
    padded = np.empty(_LANES * _LANES + _LANES, np.float32)
    for index in range(_LANES * _LANES):
        padded[index] = borders[index] if index < len(borders) else np.inf
    for run in range(_LANES):
        padded[_LANES * _LANES + run] = padded[_LANES * run + _LANES - 1]
    values = np.empty(1024, np.float32)
    for start in range(0, len(x), len(values)):
        block_x, block_bins = x[start : start + len(values)], bins[start : start + len(values)]
        for row in range(len(block_x)):
            values[row] = _feature_value(block_x[row], offset, missing_is_largest)
        if len(borders) <= _LANES:
            for row in range(len(block_x)):
                block_bins[row] = _count_below(padded, np.uint64(0), values[row])
        else:
            for row in range(len(block_x)):
                first = _count_below(padded, np.uint64(_LANES * _LANES), values[row]) * np.uint64(_LANES)
                block_bins[row] = first + _count_below(padded, first, values[row])


@intrinsic
def _count_below(typing_context: Any, borders: Any, start: Any, value: Any) -> Any:
    """How many of the `_LANES` float32 `borders` from `start` on are below `value`, by one vector comparison."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, index = ir.VectorType(ir.FloatType(), _LANES), ir.IntType(32)
        first = builder.gep(context.make_array(borders)(context, builder, arguments[0]).data, [arguments[1]])
        loaded = builder.load(builder.bitcast(first, vector.as_pointer()), align=4)
        single = builder.insert_element(vector(None), arguments[2], index(0))
        repeated = builder.shuffle_vector(single, single, ir.VectorType(index, _LANES)(None))
        below = builder.bitcast(builder.fcmp_ordered("<", loaded, repeated), ir.IntType(_LANES))
        return builder.zext(builder.ctpop(below), ir.IntType(64))

    return types.uint64(borders, types.uint64, types.float32), generate
