"""Writing the native model file, and a model's fingerprint."""

import hashlib
import json
import struct
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.features.estimator import EstimatedFeature, FeatureEstimator, estimators_of
from gpu_core.features.space import CategoricalFeature
from gpu_core.model.ctr_tables import CtrTable
from gpu_core.model.ensemble import Ensemble, Stage
from gpu_core.model.file import (
    ALIGNMENT,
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
    NumericRecord,
    OneHotSplitRecord,
    ProfileRecord,
    Record,
    StageRecord,
    TableRecord,
    plain_fields,
)
from gpu_core.model.trees import (
    CtrSplit,
    FloatSplit,
    OneHotSplit,
    Split,
    Tensor,
    kept_numeric,
    used_categories,
    used_splits,
)

_Buffer = bytes | memoryview


def write_model(model: Ensemble, path: str | PathLike[str]) -> str:
    """Write the file, and return the model's fingerprint, which is nearly all the same work."""
    pieces, fingerprint = _file_pieces(model)
    with Path(path).open("wb") as file:
        file.writelines(pieces)
    return fingerprint


def encode_model(model: Ensemble) -> bytes:
    """The bytes that `write_model` would write."""
    return b"".join(_file_pieces(model)[0])


def _file_pieces(model: Ensemble) -> tuple[list[_Buffer], str]:
    """The file's bytes, and the model's fingerprint."""
    arrays = _ArraySection()
    function = _function_record(model, arrays)
    fingerprint = _fingerprint(function, arrays, model.threshold)
    header = Header(
        function=function,
        leaf_weights=[arrays.add(_joined(tree.leaf_weights for tree in stage.trees)) for stage in model.stages],
        profile={name: ProfileRecord(**vars(profile)) for name, profile in model.profile.items()},
        **plain_fields(model),
    )
    text = _json(header)
    text += b" " * (-len(text) % ALIGNMENT)
    pieces = [PREFIX.pack(MAGIC, VERSION, len(text)), text, *arrays.pieces]
    return [*pieces, _digest(pieces)], fingerprint


def fingerprint_of(model: Ensemble) -> str:
    """The SHA-256 of all that predictions depend on: the `FunctionRecord`, its arrays and any threshold."""
    arrays = _ArraySection()
    return _fingerprint(_function_record(model, arrays), arrays, model.threshold)


class _ArraySection:
    """Collects the part of the file after the header. It refers to the ensemble's arrays and copies none."""

    def __init__(self) -> None:
        self.pieces: list[_Buffer] = []
        self._size = 0

    def add(self, array: NDArray[Any]) -> ArrayRecord:
        vector = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel()
        record = ArrayRecord.model_validate({"dtype": vector.dtype.str[1:], "start": self._size, "length": len(vector)})
        padding = bytes(-vector.nbytes % ALIGNMENT)
        self.pieces += [vector.data, padding]
        self._size += vector.nbytes + len(padding)
        return record


def _fingerprint(function: FunctionRecord, arrays: _ArraySection, threshold: float | None) -> str:
    return _digest([_json(function), *arrays.pieces, struct.pack("<d", threshold) if threshold else b""]).hex()


def _function_record(model: Ensemble, arrays: _ArraySection) -> FunctionRecord:
    return FunctionRecord(
        columns=[(column.name, column.kind) for column in model.columns],
        vector_lengths={column.name: column.length for column in model.columns if column.length},
        baseline=list(model.baseline),
        loss=model.loss,
        output=model.output,
        classes=None if model.classes is None else list(model.classes),
        stages=[_stage_record(stage, arrays) for stage in model.stages],
    )


def _stage_record(stage: Stage, arrays: _ArraySection) -> StageRecord:
    splits = {split: number for number, split in enumerate(used_splits(stage.trees))}
    used_tensors = dict.fromkeys(split.tensor for split in splits if isinstance(split, CtrSplit))
    tensors = {tensor: number for number, tensor in enumerate(used_tensors)}
    categories = set(used_categories(splits))
    numeric = kept_numeric(stage.space, splits)
    places = {number: place for place, number in enumerate(numeric)}
    oblivious = all(tree.divided is None for tree in stage.trees)
    return StageRecord(
        numeric=[
            NumericRecord(**vars(feature)) for feature in numeric.values() if not isinstance(feature, EstimatedFeature)
        ],
        estimators=[_estimator_record(estimator, arrays) for estimator in estimators_of(stage.space)],
        categorical=[
            _categorical_record(feature, number in categories, arrays)
            for number, feature in enumerate(stage.space.categorical)
        ],
        tables=[_table_record(tensor, stage.ctr_tables[tensor], places, arrays) for tensor in tensors],
        splits=[_split_record(split, tensors, places) for split in splits],
        trees=[
            [splits[split] for split in (tree.splits if oblivious else tree.as_non_symmetric()[0])]
            for tree in stage.trees
        ],
        divided=None if oblivious else [list(tree.as_non_symmetric()[1]) for tree in stage.trees],
        leaf_values=arrays.add(_joined(tree.leaf_values for tree in stage.trees)),
        bias=stage.bias.tolist(),
        bias_is_last=stage.bias_is_last,
    )


def _categorical_record(feature: CategoricalFeature, used: bool, arrays: _ArraySection) -> CategoricalRecord:
    offsets, data = feature.levels.buffers
    offsets = offsets if used else offsets[:1]
    return CategoricalRecord(
        column=feature.column,
        offsets=arrays.add(offsets - offsets[0]),
        texts=arrays.add(data[offsets[0] : offsets[-1]]),
        hashes=arrays.add(feature.hashed.known) if feature.hashed else None,
    )


def _estimator_record(estimator: FeatureEstimator[Any], arrays: _ArraySection) -> EstimatorRecord:
    stored = {name: (arrays.add(array), list(array.shape)) for name, array in estimator.arrays().items()}
    return EstimatorRecord(name=estimator.name, column=estimator.column.name, arrays=stored)


def _table_record(tensor: Tensor, table: CtrTable, places: dict[int, int], arrays: _ArraySection) -> TableRecord:
    return TableRecord(
        categories=list(tensor.categories),
        float_splits=[("float", places[split.feature], split.border) for split in tensor.float_splits],
        one_hot_splits=[("one_hot", split.feature, split.code) for split in tensor.one_hot_splits],
        keys=[arrays.add(keys) for keys in table.keys],
        counts=arrays.add(table.counts),
        sums=None if table.sums is None else arrays.add(table.sums),
        variant=tensor.variant,
        denominator=table.denominator,
    )


def _split_record(
    split: Split, tensors: dict[Tensor, int], places: dict[int, int]
) -> FloatSplitRecord | OneHotSplitRecord | CtrSplitRecord:
    """`tensors` and `places` have the numbers that tensors and numeric features get in the file."""
    if isinstance(split, FloatSplit):
        return "float", places[split.feature], split.border
    if isinstance(split, OneHotSplit):
        return "one_hot", split.feature, split.code
    return "ctr", tensors[split.tensor], split.ctr, split.border


def _joined(arrays: Iterable[NDArray[np.float64]]) -> NDArray[np.float64]:
    return np.concatenate([np.empty(0), *(array.ravel() for array in arrays)])


def _json(record: Record) -> bytes:
    # Python's spelling of a float is fixed by the language; pydantic's may change between releases.
    return json.dumps(record.model_dump(mode="json"), sort_keys=True, separators=(",", ":")).encode()


def _digest(pieces: Iterable[_Buffer]) -> bytes:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()
