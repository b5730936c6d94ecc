"""A model as bytes: for its file, and for its fingerprint. Equal models give equal bytes."""

import hashlib
import json
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.model.records import (
    ALIGNMENT,
    ArrayRecord,
    CategoricalRecord,
    CtrSplitRecord,
    EstimatorRecord,
    FloatSplitRecord,
    FunctionRecord,
    Header,
    MAGIC,
    NumericRecord,
    OneHotSplitRecord,
    PREFIX,
    ProfileRecord,
    Record,
    StageRecord,
    TableRecord,
    VERSION,
)
from gpu_core.data.features import CategoricalFeature
from gpu_core.estimators.interface import EstimatedFeature, Estimator, estimators_of
from gpu_core.model.ctr_tables import CtrTable
from gpu_core.model.structure import CtrSplit, FloatSplit, OneHotSplit, Split, Tensor
from gpu_core.model.usage import used_categories, used_splits

if TYPE_CHECKING:
    from gpu_core.model.model import Model, Stage

Bytes = bytes | memoryview


def fingerprint_of(model: "Model") -> str:
    arrays = _Arrays()
    function = _function_record(model, arrays)
    return _digest([_json(function), *arrays.pieces]).hex()


def write_model(model: "Model", path: str | PathLike[str]) -> None:
    arrays = _Arrays()
    header = Header(
        function=_function_record(model, arrays),
        leaf_weights=[arrays.add(_joined(tree.leaf_weights for tree in stage.trees)) for stage in model.stages],
        profile={name: ProfileRecord(**vars(profile)) for name, profile in model.profile.items()},
        target=model.target,
        params=model.params,
        history=model.history,
        metrics=model.metrics,
        spellings=model.spellings,
        group_id=model.group_id,
        group_weight=model.group_weight,
        column_order=model.column_order,
    )
    text = _json(header)
    text += b" " * (-len(text) % ALIGNMENT)
    pieces = [PREFIX.pack(MAGIC, VERSION, len(text)), text, *arrays.pieces]
    with Path(path).open("wb") as file:
        file.writelines([*pieces, _digest(pieces)])


class _Arrays:
    """The part of the file after the header. It refers to the model's arrays and copies none."""

    def __init__(self) -> None:
        self.pieces: list[Bytes] = []
        self._size = 0

    def add(self, array: NDArray[Any]) -> ArrayRecord:
        vector = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel()
        record = ArrayRecord.model_validate({"dtype": vector.dtype.str[1:], "start": self._size, "length": len(vector)})
        padding = bytes(-vector.nbytes % ALIGNMENT)
        self.pieces += [vector.data, padding]
        self._size += vector.nbytes + len(padding)
        return record


def _function_record(model: "Model", arrays: _Arrays) -> FunctionRecord:
    return FunctionRecord(
        columns=[(column.name, column.kind) for column in model.columns],
        vector_lengths={column.name: column.length for column in model.columns if column.length},
        baseline=list(model.baseline),
        loss=model.loss,
        output=model.output,
        classes=None if model.classes is None else list(model.classes),
        stages=[_stage_record(stage, arrays) for stage in model.stages],
    )


def _stage_record(stage: "Stage", arrays: _Arrays) -> StageRecord:
    splits = {split: number for number, split in enumerate(used_splits(stage.trees))}
    used_tensors = dict.fromkeys(split.tensor for split in splits if isinstance(split, CtrSplit))
    tensors = {tensor: number for number, tensor in enumerate(used_tensors)}
    categories = set(used_categories(splits))
    oblivious = all(tree.divided is None for tree in stage.trees)
    return StageRecord(
        numeric=[
            NumericRecord(**vars(feature))
            for feature in stage.space.numeric
            if not isinstance(feature, EstimatedFeature)
        ],
        estimators=[_estimator_record(estimator, arrays) for estimator in estimators_of(stage.space)],
        categorical=[
            _categorical_record(feature, number in categories, arrays)
            for number, feature in enumerate(stage.space.categorical)
        ],
        tables=[_table_record(tensor, stage.ctr_tables[tensor], arrays) for tensor in tensors],
        splits=[_split_record(split, tensors) for split in splits],
        trees=[[splits[split] for split in (tree.splits if oblivious else tree.by_nodes()[0])] for tree in stage.trees],
        divided=None if oblivious else [list(tree.by_nodes()[1]) for tree in stage.trees],
        leaf_values=arrays.add(_joined(tree.leaf_values for tree in stage.trees)),
        bias=stage.bias.tolist(),
    )


def _categorical_record(feature: CategoricalFeature, used: bool, arrays: _Arrays) -> CategoricalRecord:
    offsets, data = feature.levels.buffers
    offsets = offsets if used else offsets[:1]
    return CategoricalRecord(
        column=feature.column,
        offsets=arrays.add(offsets - offsets[0]),
        texts=arrays.add(data[offsets[0] : offsets[-1]]),
    )


def _estimator_record(estimator: Estimator[Any], arrays: _Arrays) -> EstimatorRecord:
    stored = {name: (arrays.add(array), list(array.shape)) for name, array in estimator.arrays().items()}
    return EstimatorRecord(name=estimator.name, column=estimator.column.name, arrays=stored)


def _table_record(tensor: Tensor, table: CtrTable, arrays: _Arrays) -> TableRecord:
    return TableRecord(
        categories=list(tensor.categories),
        float_splits=[("float", split.feature, split.border) for split in tensor.float_splits],
        one_hot_splits=[("one_hot", split.feature, split.code) for split in tensor.one_hot_splits],
        keys=[arrays.add(keys) for keys in table.keys],
        counts=arrays.add(table.counts),
        sums=None if table.sums is None else arrays.add(table.sums),
    )


def _split_record(split: Split, tensors: dict[Tensor, int]) -> FloatSplitRecord | OneHotSplitRecord | CtrSplitRecord:
    if isinstance(split, FloatSplit):
        return "float", split.feature, split.border
    if isinstance(split, OneHotSplit):
        return "one_hot", split.feature, split.code
    return "ctr", tensors[split.tensor], split.ctr, split.border


def _joined(arrays: Iterable[NDArray[np.float64]]) -> NDArray[np.float64]:
    return np.concatenate([np.empty(0), *(array.ravel() for array in arrays)])


def _json(record: Record) -> bytes:
    # Python's spelling of a float is fixed by the language; pydantic's may change between releases.
    return json.dumps(record.model_dump(mode="json"), sort_keys=True, separators=(",", ":")).encode()


def _digest(pieces: Iterable[Bytes]) -> bytes:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()
