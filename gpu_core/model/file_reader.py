"""Reading and checking the native model file."""

import hashlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import (
    ValidationError,
)

from gpu_core.errors import InvalidInput, Problem
from gpu_core.features.categories import Levels
from gpu_core.features.estimation import ESTIMATORS
from gpu_core.features.estimator import EstimatedFeature
from gpu_core.features.hashed_categories import HashedLevels
from gpu_core.features.profiles import ColumnProfile
from gpu_core.features.space import CategoricalFeature, FeatureSpace, NumericFeature
from gpu_core.model.ctr_tables import CTRS_BY_CLASS, CtrTable, key_steps
from gpu_core.model.ensemble import Ensemble, Stage
from gpu_core.model.file import (
    ALIGNMENT,
    DEEPEST_TREE,
    MAGIC,
    PREFIX,
    VERSION,
    ArrayRecord,
    CategoricalRecord,
    CtrSplitRecord,
    EstimatorRecord,
    FloatSplitRecord,
    FunctionRecord,
    Header,
    OneHotSplitRecord,
    StageRecord,
    TableRecord,
    plain_fields,
)
from gpu_core.model.trees import (
    Ctr,
    CtrSplit,
    FloatSplit,
    OneHotSplit,
    Split,
    Tensor,
    Tree,
    tree_depth,
)
from gpu_core.objectives.descriptions import read_description
from gpu_core.objectives.labels import Labels
from gpu_core.objectives.loss import CLASSIFYING, SEVERAL_TARGETS
from gpu_core.objectives.regression import MultiQuantile
from gpu_core.tables.rows import InputColumn

_CHECKSUM_SIZE = 32


def read_model(path: str | PathLike[str]) -> Ensemble:
    """Read a file that `write_model` wrote. Any other, or a damaged one, raises `InvalidInput`.

    The scoring kernels check no index, so every one is checked here. The checksum only catches accidents: anyone can
    write a file whose checksum is right.
    """
    return decode_model(Path(path).read_bytes())


def decode_model(data: bytes) -> Ensemble:
    header, body = _unpack(data)
    function = header.function
    _require(len(header.leaf_weights) == len(function.stages), "a stage has no leaf weights")
    names = [name for name, _ in function.columns] + function.baseline
    _require(len(set(names)) == len(names), "a column is listed twice")
    _check_dimensions(function, target_count := 1 if isinstance(header.target, str) else len(header.target))
    fits = header.calibration.fits(function.output, len(function.classes or ()), target_count)
    _require(fits, "the calibration does not fit the loss")
    for name, profile in header.profile.items():
        _require(name in names and profile.missing + profile.novel <= profile.rows, "a profile does not fit its column")
    columns = {name: InputColumn(name, kind, function.vector_lengths.get(name, 0)) for name, kind in function.columns}
    embeddings = {name for name, kind in function.columns if kind == "embedding"}
    _require(function.vector_lengths.keys() <= embeddings, "a vector length has no column")
    return Ensemble(
        stages=tuple(
            _StageReader(stage, body, columns).stage(weights)
            for stage, weights in zip(function.stages, header.leaf_weights, strict=True)
        ),
        columns=tuple(columns.values()),
        loss=function.loss,
        output=function.output,
        labels=None if function.classes is None else Labels(tuple(function.classes)),
        baseline=tuple(function.baseline),
        profile={name: ColumnProfile(**dict(profile)) for name, profile in header.profile.items()},
        **plain_fields(header),
    )


def _unpack(data: bytes) -> tuple[Header, memoryview]:
    """Check a file's prefix and checksum, and return its header and the bytes of its arrays."""
    if not data.startswith(MAGIC):
        raise InvalidInput(Problem("This is not a Boostyard model file, nor a CatBoost model as JSON or .cbm."))
    _require(len(data) >= PREFIX.size + _CHECKSUM_SIZE, "it is cut short")
    _, version, header_size = PREFIX.unpack_from(data)
    if not 1 <= version <= VERSION:
        message = f"The model file has format version {version}, and this release reads up to version {VERSION}."
        raise InvalidInput(Problem(message))
    content = memoryview(data)[:-_CHECKSUM_SIZE]
    _require(hashlib.sha256(content).digest() == data[-_CHECKSUM_SIZE:], "its checksum does not match")
    header_end = PREFIX.size + header_size
    _require(header_end <= len(content) and header_end % ALIGNMENT == 0, "the header's length is wrong")
    try:
        return Header.model_validate_json(data[PREFIX.size : header_end]), content[header_end:]
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(f"{'.'.join(map(str, ('header', *first['loc'])))}: {first['msg']}") from error


def _expected_dimensions(function: FunctionRecord, target_count: int) -> int:
    match function.output:
        case "multiclass" | "one_vs_all":
            return len(function.classes or ())
        case "normal":
            return 2
        case "quantiles":
            try:
                return len(read_description(function.loss, {"MultiQuantile": MultiQuantile}, "loss").alpha)
            except ValueError as error:
                raise _damaged("the loss does not name its quantiles") from error
    return target_count


def _check_dimensions(function: FunctionRecord, target_count: int) -> None:
    class_count, dimensions = len(function.classes or ()), _expected_dimensions(function, target_count)
    fits = class_count == max(dimensions, 2) if function.output in CLASSIFYING else function.classes is None
    _require(fits, "the classes do not fit the loss")
    _require((target_count > 1) == (function.output in SEVERAL_TARGETS), "the targets do not fit the loss")
    _require(all(len(stage.bias) == dimensions for stage in function.stages), "a bias does not fit the loss")
    _require(len(function.baseline) in (0, dimensions), "the baseline columns do not fit the loss")


class _StageReader:
    """Builds a `Stage` from its record, checking every index and shape."""

    def __init__(self, record: StageRecord, body: memoryview, columns: dict[str, InputColumn]) -> None:
        kinds = {name: column.kind for name, column in columns.items()}
        self._record = record
        self._body = body
        for numeric in record.numeric:
            kind = "numeric" if numeric.part is None else "datetime"
            _require(kinds.get(numeric.column) == kind, "a numeric feature has no column")
            if cross := numeric.cross:
                are_numeric = kind == kinds.get(cross.second.column) == "numeric"
                _require(are_numeric and cross.first.column == numeric.column, "a cross does not fit its columns")
        for categorical in record.categorical:
            _require(kinds.get(categorical.column) == "categorical", "a categorical feature has no column")
        self._space = FeatureSpace(
            (
                *(NumericFeature(**dict(feature)) for feature in record.numeric),
                *(feature for estimator in record.estimators for feature in self._estimated(estimator, columns)),
            ),
            tuple(map(self._categorical, record.categorical)),
        )
        # A hashed code has no bound, so it must not enter a key that is made of levels.
        _require(len({each.hashes is None for each in record.categorical}) <= 1, "only some categories are hashed")
        self._tables = [self._table(table) for table in record.tables]

    def stage(self, leaf_weights: ArrayRecord) -> Stage:
        record = self._record
        tables = dict(self._tables)
        _require(len(tables) == len(self._tables), "a CTR table is listed twice")
        splits = [self._split(split) for split in record.splits]
        values, weights = self._array(record.leaf_values, "f8"), self._array(leaf_weights, "f8")
        shapes = [None] * len(record.trees) if record.divided is None else [tuple(each) for each in record.divided]
        _require(len(shapes) == len(record.trees), "the shapes do not fit the trees")
        sizes = [_leaf_count(len(numbers), divided) for numbers, divided in zip(record.trees, shapes, strict=True)]
        leaf_count = sum(sizes)
        _require(len(values) == leaf_count * len(record.bias), "the leaf values do not fit the trees")
        _require(len(weights) == leaf_count, "the leaf weights do not fit the trees")
        _require((weights >= 0).all(), "a leaf weight is negative")
        values = values.reshape(leaf_count, len(record.bias))
        trees, start = [], 0
        for numbers, divided, size in zip(record.trees, shapes, sizes, strict=True):
            _require(all(number < len(splits) for number in numbers), "a tree names a split that does not exist")
            leaves = slice(start, start + size)
            trees.append(Tree(tuple(splits[number] for number in numbers), values[leaves], weights[leaves], divided))
            start = leaves.stop
        return Stage(self._space, tuple(trees), tables, np.array(record.bias), record.bias_is_last)

    def _array(self, record: ArrayRecord, *dtypes: str) -> NDArray[Any]:
        _require(record.dtype in dtypes, "an array has the wrong type")
        dtype = np.dtype(f"<{record.dtype}")
        inside = record.start + record.length * dtype.itemsize <= len(self._body)
        _require(inside and record.start % ALIGNMENT == 0, "an array is out of place")
        array = np.frombuffer(self._body, dtype, record.length, record.start).astype(record.dtype)
        _require(dtype.kind != "f" or np.isfinite(array).all(), "a number is not finite")
        return array

    def _estimated(self, record: EstimatorRecord, columns: dict[str, InputColumn]) -> list[EstimatedFeature]:
        _require(record.name in ESTIMATORS and record.column in columns, "an estimator is unknown or has no column")
        try:
            arrays = {
                name: self._array(array, array.dtype).reshape(shape) for name, (array, shape) in record.arrays.items()
            }
            estimator = ESTIMATORS[record.name].from_arrays(columns[record.column], arrays)
        except (ValueError, OverflowError) as error:
            raise _damaged(f"the {record.name} of {record.column!r} does not hold together") from error
        return [EstimatedFeature(record.column, estimator=estimator, output=n) for n in range(estimator.width)]

    def _categorical(self, record: CategoricalRecord) -> CategoricalFeature:
        hashed = HashedLevels(self._array(record.hashes, "u4")) if record.hashes else None
        return CategoricalFeature(record.column, self._levels(record), hashed=hashed)

    def _levels(self, record: CategoricalRecord) -> Levels:
        offsets, data = self._array(record.offsets, "i8"), self._array(record.texts, "u1")
        _require(len(offsets) > 0 and offsets[0] == 0 and offsets[-1] == len(data), "levels do not fit their text")
        try:
            texts = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
            texts.validate(full=True)
        except pa.ArrowInvalid as error:
            raise _damaged("a level is not text") from error
        _require(pc.all(pc.less(texts[:-1], texts[1:]), min_count=0).as_py(), "levels are out of order")
        return Levels(texts)

    def _table(self, record: TableRecord) -> tuple[Tensor, CtrTable]:
        categories = tuple(record.categories)
        _require(categories and max(categories) < len(self._space.categorical), "a CTR table has no such feature")
        tensor = Tensor(
            categories,
            tuple(map(self._float_split, record.float_splits)),
            tuple(map(self._one_hot_split, record.one_hot_splits)),
            record.variant,
        )
        keys, steps = tuple(self._array(array, "u8") for array in record.keys), key_steps(tensor, self._space)
        _require(len(keys) == len(steps), "a CTR table's keys do not fit its features")
        for known, step in zip(keys, steps, strict=True):
            in_range = len(known) > 0 and int(known[-1]) < step.span
            _require(in_range and (known[:-1] < known[1:]).all(), "a CTR table's keys are out of order or range")
        counts = self._array(record.counts, "u1", "u2", "u4")
        sums = None if record.sums is None else self._array(record.sums, "f4")
        key_count = len(keys[-1])
        _require(len(counts) > 0 and len(counts) % key_count == 0, "a CTR table's counts do not fit its keys")
        _require(sums is None or len(sums) == key_count, "a CTR table's sums do not fit its keys")
        return tensor, CtrTable(keys, counts.reshape(key_count, -1), sums, record.denominator)

    def _split(self, record: FloatSplitRecord | OneHotSplitRecord | CtrSplitRecord) -> Split:
        if record[0] == "float":
            return self._float_split(record)
        if record[0] == "one_hot":
            return self._one_hot_split(record)
        _, number, fields, border = record
        _require(number < len(self._tables), "a split names a CTR table that does not exist")
        ctr, (tensor, table) = Ctr(*fields), self._tables[number]
        _require(ctr.type not in CTRS_BY_CLASS or ctr.target_class < table.counts.shape[1], "a CTR has no such class")
        _require(ctr.type != "FloatTargetMeanValue" or table.sums is not None, "a CTR table has no sums")
        return CtrSplit(tensor, ctr, border)

    def _float_split(self, record: FloatSplitRecord) -> FloatSplit:
        _, feature, border = record
        _require(feature < len(self._space.numeric), "a split names a numeric feature that does not exist")
        return FloatSplit(feature, border)

    def _one_hot_split(self, record: OneHotSplitRecord) -> OneHotSplit:
        _, feature, code = record
        features = self._space.categorical
        _require(feature < len(features), "a split names no level")
        _require(
            code < (2**32 if features[feature].hashed else features[feature].cardinality), "a split names no level"
        )
        return OneHotSplit(feature, code)


def _leaf_count(split_count: int, divided: tuple[int, ...] | None) -> int:
    """Check a tree's shape, and return its number of leaves."""
    if divided is not None:
        fits = len(divided) == split_count and all(leaf <= split for split, leaf in enumerate(divided))
        _require(fits, "a split divides a leaf that does not exist")
    _require((split_count if divided is None else tree_depth(divided)) <= DEEPEST_TREE, "a tree is too deep")
    return 1 << split_count if divided is None else split_count + 1


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise _damaged(otherwise)


def _damaged(reason: str) -> InvalidInput:
    return InvalidInput(Problem(f"The model file is damaged: {reason}."))
