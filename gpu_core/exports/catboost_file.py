"""Exporting to CatBoost's JSON model format: trees, features, hashed categories and CTR tables."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
from clickhouse_cityhash.cityhash import CityHash64
from numpy.typing import NDArray

from gpu_core.errors import InvalidInput, Problem
from gpu_core.exports.inputs import catboost_features, catboost_input, file_metadata, label_array
from gpu_core.features.hashed_categories import HASH_OFFSET
from gpu_core.features.space import NumericFeature
from gpu_core.model.ctr_tables import CATBOOST_RADIX, CtrTable, ctr_bins, is_hashed, key_parts, to_catboost_keys
from gpu_core.model.ensemble import Ensemble, Stage
from gpu_core.model.trees import (
    Ctr,
    CtrSplit,
    FloatSplit,
    OneHotSplit,
    Split,
    Tensor,
    Tree,
    used_categories,
    used_splits,
)
from gpu_core.objectives.descriptions import name_in, parameters_in
from gpu_core.objectives.loss import Output
from gpu_core.objectives.losses import LOSSES
from gpu_core.options.ctr_descriptions import CtrType

Json = dict[str, Any]
LevelHashes = dict[int, NDArray[np.int32]]  # for each categorical feature that a stage reads by its levels, by code

_KEY_HASH_MULTIPLIER = np.uint64(CATBOOST_RADIX)

# CatBoost counts a non-symmetric tree's nodes in 16 bits, and crashes on a file with more.
_MOST_LEAVES = 2**15

_LABEL_TYPES = {"O": "String", "i": "Integer", "f": "Float", "b": "Boolean"}
# CatBoost refuses a loss that it does not know, and needs one only to choose the link.
_LOSS_OF_SAME_LINK: Mapping[Output, str] = {
    "value": "RMSE",
    "log_value": "Poisson",
    "values": "MultiRMSE",
    "normal": "RMSEWithUncertainty",
    "binary": "Logloss",
    "probability": "CrossEntropy",
    "multiclass": "MultiClass",
    "one_vs_all": "MultiClassOneVsAll",
    "multilabel": "MultiLogloss",
    "rank": "QueryRMSE",
}


def encode(model: Ensemble, order: Sequence[str] = ()) -> bytes:
    """The content of the exported file, whose columns follow any `order`."""
    features = _FeaturesInfo(model, order)
    document = {
        "model_info": _model_info(model, order),
        "features_info": features.features_info,
        "ctr_data": features.ctr_data,
        **_tree_fields(model.stages, features.split_indices),
    }
    return json.dumps(document, allow_nan=False, ensure_ascii=False, separators=(",", ":")).encode()


def _model_info(model: Ensemble, order: Sequence[str]) -> Json:
    built_in = LOSSES.get(name_in(model.loss))
    loss = model.loss if built_in and built_in.in_catboost else _LOSS_OF_SAME_LINK[model.output]
    described = {"type": name_in(loss), "params": parameters_in(loss)}
    params = {"loss_function": described, "flat_params": {"loss_function": loss}}
    info: Json = {"params": params, **file_metadata(model, catboost_input(model, order))}
    if model.threshold is not None:
        info["binclass_probability_threshold"] = repr(model.threshold)
    if model.classes is not None:
        labels = label_array(model.classes)
        if labels.dtype == np.bool_ and labels[0]:
            labels = labels.astype(np.int64)  # CatBoost would sort booleans, and so swap the two classes.
        info["class_params"] = {
            "class_label_type": _LABEL_TYPES[labels.dtype.kind],
            "class_names": labels.tolist(),
            "class_to_label": list(range(len(labels))),
            "classes_count": 0,
        }
    return info


def _tree_fields(stages: Sequence[Stage], split_indices: Sequence[Mapping[Split, int]]) -> Json:
    """The file's fields for the trees and the bias."""
    bias = np.sum([stage.bias for stage in stages], axis=0)
    trees = [(tree, indices) for stage, indices in zip(stages, split_indices, strict=True) for tree in stage.trees]
    if any(tree.divided for tree, _ in trees):
        bias += sum(tree.leaf_values[0] for tree, _ in trees if not tree.splits)
        fields = {"trees": [_non_symmetric_tree(tree, indices) for tree, indices in trees if tree.splits]}
    else:
        # CatBoost cannot predict without a tree.
        trees = trees or [(Tree((), np.zeros((1, len(bias))), np.ones(1)), {})]
        fields = {"oblivious_trees": [_oblivious_tree(tree, indices) for tree, indices in trees]}
    return {**fields, "scale_and_bias": [1.0, bias.tolist()]}


def _oblivious_tree(tree: Tree, indices: Mapping[Split, int]) -> Json:
    return {
        "splits": [{"split_index": indices[split]} for split in tree.splits],
        "leaf_values": tree.leaf_values.ravel().tolist(),
        "leaf_weights": tree.leaf_weights.tolist(),
    }


def _non_symmetric_tree(tree: Tree, indices: Mapping[Split, int]) -> Json:
    if len(tree.leaf_values) > _MOST_LEAVES:
        message = f"CatBoost cannot load a non-symmetric model with over {_MOST_LEAVES:,} leaves in a tree."
        raise InvalidInput(Problem(f"{message} Export it to ONNX, or train with a depth of at most 15."))
    nodes: list[Json] = [
        {"value": values if len(values) > 1 else values[0], "weight": weight}
        for values, weight in zip(tree.leaf_values.tolist(), tree.leaf_weights.tolist(), strict=True)
    ]
    # From the last split back, when the subtrees on both its sides are known.
    for split, leaf in reversed(list(zip(*tree.as_non_symmetric(), strict=True))):
        nodes[leaf] = {"split": {"split_index": indices[split]}, "left": nodes[leaf], "right": nodes.pop()}
    return nodes[0]


@dataclass(eq=False)
class _FeatureEntry:
    """A float feature or a CTR with the borders it is split at, or a categorical one with its one-hot hashes."""

    fields: Json
    tests: set[float] = field(default_factory=set)


class _FeaturesInfo:
    """Builds the file's `features_info` and `ctr_data`, and for each stage the `split_index` of each of its splits."""

    def __init__(self, model: Ensemble, order: Sequence[str]) -> None:
        self._floats: dict[NumericFeature, _FeatureEntry] = {}
        self._categoricals: dict[str, _FeatureEntry] = {}
        self._ctrs: list[_FeatureEntry] = []
        self._tensors: dict[str, set[CtrType]] = {}  # by name, the types of the tables so far
        self.ctr_data: dict[str, Json] = {}
        self._add_columns(model, order)
        self._hashes = _hash_levels(model.stages)
        places = [self._add_stage(stage, hashes) for stage, hashes in zip(model.stages, self._hashes, strict=True)]

        floats, categoricals = self._floats.values(), self._categoricals.values()
        tests = [(each, test) for each in (*floats, *categoricals, *self._ctrs) for test in sorted(each.tests)]
        numbers = {test: number for number, test in enumerate(tests)}
        self.split_indices = [{split: numbers[test] for split, test in stage.items()} for stage in places]
        self.features_info = {
            "float_features": [each.fields | {"borders": sorted(each.tests)} for each in floats],
            "categorical_features": [each.fields | {"values": sorted(each.tests)} for each in categoricals],
            "ctrs": [each.fields for each in self._ctrs],
        }

    def _add_columns(self, model: Ensemble, order: Sequence[str]) -> None:
        columns = catboost_input(model, order).columns
        for position, (feature, column) in enumerate(zip(catboost_features(model, order), columns, strict=True)):
            fields: Json = {"flat_feature_index": position, "feature_id": column.name}
            if isinstance(feature, str):
                self._categoricals[feature] = _FeatureEntry(fields | {"feature_index": len(self._categoricals)})
            else:
                fields |= {
                    "has_nans": True,
                    "nan_value_treatment": "AsTrue" if feature.missing_is_largest else "AsFalse",
                }
                self._floats[feature] = _FeatureEntry(fields | {"feature_index": len(self._floats)})

    def _add_stage(self, stage: Stage, hashes: LevelHashes) -> dict[Split, tuple[_FeatureEntry, float]]:
        """Add a stage's CTRs and tests, and return each split's feature with its border or one-hot hash."""
        places: dict[Split, tuple[_FeatureEntry, float]] = {}
        by_tensor: dict[Tensor, dict[Ctr, list[CtrSplit]]] = {}
        for split in used_splits(stage.trees):
            if isinstance(split, FloatSplit):
                places[split] = self._floats[stage.space.numeric[split.feature]], split.border
            elif isinstance(split, OneHotSplit):
                places[split] = self._categorical(stage, split.feature), _hash_of(split, hashes)
            else:
                by_tensor.setdefault(split.tensor, {}).setdefault(split.ctr, []).append(split)
        for tensor, by_ctr in by_tensor.items():
            table = stage.ctr_tables[tensor]
            kinds = dict.fromkeys(ctr.type for ctr in by_ctr)
            elements, keys = self._add_tensor(tensor, set(kinds), stage, hashes)
            for kind in kinds:
                self.ctr_data[json.dumps({"identifier": elements, "type": kind})] = _table_entry(kind, table, keys)
            for ctr, splits in by_ctr.items():
                borders = [split.border for split in splits]
                self._ctrs.append(_FeatureEntry({"elements": elements, **_ctr_fields(ctr, table, borders)}))
                places.update((split, (self._ctrs[-1], split.border)) for split in splits)
        for feature, test in places.values():
            feature.tests.add(test)
        return places

    def _add_tensor(
        self, tensor: Tensor, kinds: set[CtrType], stage: Stage, hashes: LevelHashes
    ) -> tuple[list[Json], NDArray[np.uint64]]:
        """The tensor's elements, which name its tables, and the keys of their rows."""
        keys = _table_keys(tensor, stage, hashes)
        elements: list[Json] = []
        for number in tensor.categories:
            index = self._categorical(stage, number).fields["feature_index"]
            elements.append({"combination_element": "cat_feature_value", "cat_feature_index": index})
        for split in tensor.float_splits:
            index = self._floats[stage.space.numeric[split.feature]].fields["feature_index"]
            elements.append(
                {"combination_element": "float_feature", "float_feature_index": index, "border": split.border}
            )
        for one_hot in tensor.one_hot_splits:
            value = _hash_of(one_hot, hashes)
            elements.append(_equality(self._categorical(stage, one_hot.feature), value))

        # Where an earlier stage has a table of this name, a test that no known category passes makes a new name.
        name, unused = elements, (value for value in count() if not self._is_a_level(value))
        while kinds & self._tensors.setdefault(json.dumps(name), set()):
            name = [*elements, _equality(self._categorical(stage, tensor.categories[0]), next(unused))]
        self._tensors[json.dumps(name)] |= kinds
        return name, keys if name is elements else keys * _KEY_HASH_MULTIPLIER  # The test adds a bit that is 0.

    def _categorical(self, stage: Stage, number: int) -> _FeatureEntry:
        return self._categoricals[stage.space.categorical[number].column]

    def _is_a_level(self, value: int) -> bool:
        return any(value in levels for stage in self._hashes for levels in stage.values())


def _equality(feature: _FeatureEntry, value: int) -> Json:
    """The element of a combination that tests a categorical feature for one hash."""
    feature.tests.add(value)  # CatBoost looks for an element's value among the feature's own.
    index = feature.fields["feature_index"]
    return {"combination_element": "cat_feature_exact_value", "cat_feature_index": index, "value": value}


def _hash_of(split: OneHotSplit, hashes: LevelHashes) -> int:
    return int(hashes[split.feature][split.code]) if split.feature in hashes else split.code - HASH_OFFSET


def _table_keys(tensor: Tensor, stage: Stage, hashes: LevelHashes) -> NDArray[np.uint64]:
    """CatBoost's key for each row of the tensor's table."""
    table = stage.ctr_tables[tensor]
    if is_hashed(tensor, stage.space):
        return to_catboost_keys(table.keys[0], tensor)
    parts = key_parts(tensor, table, stage.space)
    for place, number in enumerate(tensor.categories):
        parts[place] = hashes[number][parts[place]]
    return _hash_keys(parts)


def _hash_levels(stages: Sequence[Stage]) -> list[LevelHashes]:
    """CatBoost's hashes of each stage's levels. Refuses a model that tells apart two categories of one hash."""
    by_stage: list[LevelHashes] = []
    first_texts: dict[tuple[str, int], str] = {}
    collisions: dict[tuple[str, str, str], None] = {}
    for stage in stages:
        by_stage.append({})
        for number in used_categories(used_splits(stage.trees)):
            feature = stage.space.categorical[number]
            if feature.hashed:
                continue
            texts: list[str] = feature.levels.texts.to_pylist()
            hashes = np.array([CityHash64(text.encode()) for text in texts], np.uint64).astype(np.int32)
            by_stage[-1][number] = hashes
            for text, value in zip(texts, hashes.tolist(), strict=True):
                if (first := first_texts.setdefault((feature.column, value), text)) != text:
                    collisions[feature.column, first, text] = None
    for column, first, second in collisions:
        if any(_treatment(stage, column, first) != _treatment(stage, column, second) for stage in stages):
            message = (
                f"CatBoost gives {first!r} and {second!r} in column {column!r} the same hash, but this model tells "
                "them apart. Export it to ONNX, or rename one of the two and train again."
            )
            raise InvalidInput(Problem(message, column=column))
    return by_stage


def _treatment(stage: Stage, column: str, text: str) -> set[object]:
    """Every way in which the stage's splits treat this category otherwise than an unseen one."""
    features = [number for number, feature in enumerate(stage.space.categorical) if feature.column == column]
    code = stage.space.categorical[features[0]].levels.texts.index(text).as_py() if features else -1
    if code < 0:
        return set()
    splits = used_splits(stage.trees)
    treatment: set[object] = {split for split in splits if split == OneHotSplit(features[0], code)}
    borders: dict[tuple[Tensor, Ctr], list[float]] = {}
    for split in splits:
        if isinstance(split, CtrSplit) and features[0] in split.tensor.categories:
            borders.setdefault((split.tensor, split.ctr), []).append(split.border)
    for (tensor, ctr), ctr_borders in borders.items():
        table, place = stage.ctr_tables[tensor], tensor.categories.index(features[0])
        parts, bins = np.array(key_parts(tensor, table, stage.space)), ctr_bins(table, ctr, ctr_borders)
        for row in np.flatnonzero((parts[place] == code) & (bins[:-1] != bins[-1])):
            treatment.add((tensor, ctr, tuple(np.delete(parts[:, row], place)), bins[row]))
    return treatment


def _hash_keys(elements: Sequence[NDArray[np.int32]]) -> NDArray[np.uint64]:
    """The keys of a CTR table's rows, from each element's hashes or bits. Negative hashes are sign-extended."""
    keys = np.zeros(len(elements[0]), np.uint64)
    for values in elements:
        keys = _KEY_HASH_MULTIPLIER * (keys + _KEY_HASH_MULTIPLIER * values.astype(np.int64).view(np.uint64))
    return keys


def _table_entry(kind: CtrType, table: CtrTable, keys: NDArray[np.uint64]) -> Json:
    """A value of `ctr_data`: the rows in one flat list, each a key in decimal text and then integers."""
    totals = table.counts.sum(axis=1, dtype=np.int64)
    entry: Json = {}
    cells: NDArray[Any]
    match kind:
        case "Borders" | "Buckets":
            cells = table.counts
        case "FloatTargetMeanValue":
            cells = np.column_stack((_whole_sums(table)[0].astype(np.int64), totals))
        case "Counter" | "FeatureFreq":
            cells = totals[:, np.newaxis]
            own = int(totals.max() if kind == "Counter" else totals.sum())
            entry["counter_denominator"] = own if table.denominator is None else table.denominator
    rows = np.empty((len(keys), 1 + cells.shape[1]), object)
    rows[:, 0], rows[:, 1:] = list(map(str, keys.tolist())), cells
    return entry | {"hash_stride": rows.shape[1], "hash_map": rows.ravel().tolist()}


def _ctr_fields(ctr: Ctr, table: CtrTable, borders: Collection[float]) -> Mapping[str, object]:
    """An entry of `ctrs`, all but its elements."""
    if ctr.type == "FloatTargetMeanValue":
        ctr = _for_whole_sums(ctr, table, borders)
    return {
        "ctr_type": ctr.type,
        "target_border_idx": ctr.target_class,
        "prior_numerator": ctr.prior,
        "prior_denomerator": ctr.prior_weight,  # CatBoost's spelling
        "shift": ctr.shift,
        "scale": ctr.scale,
        "borders": sorted(borders),
    }


def _whole_sums(table: CtrTable) -> tuple[NDArray[np.float32], float]:
    """A table's target sums as whole numbers, and the factor that made them so.

    CatBoost reads a fractional sum as 0, so sums are multiplied by a power of two, which changes no rounding.
    """
    assert table.sums is not None
    # The largest sum must fit in int64, and a prior times the factor in float32.
    factor = 2.0 ** min(62 - int(np.frexp(np.abs(table.sums).max())[1]), 100)
    return np.rint(table.sums.astype(np.float64) * factor).astype(np.float32), factor


def _for_whole_sums(ctr: Ctr, table: CtrTable, borders: Collection[float]) -> Ctr:
    """The CTR that gives the same bins from `_whole_sums`. Refuses the model if any bin would change."""
    sums, factor = _whole_sums(table)
    scaled = ctr._replace(prior=ctr.prior * factor, shift=ctr.shift * factor, scale=ctr.scale / factor)
    with np.errstate(over="ignore"):
        bins = ctr_bins(replace(table, sums=sums), scaled, borders)
    if not np.array_equal(bins, ctr_bins(table, ctr, borders)):
        message = (
            "CatBoost's format holds sums of the target as integers, and this model's FloatTargetMeanValue sums and "
            "priors differ too much in size for that. Export it to ONNX."
        )
        raise InvalidInput(Problem(message))
    return scaled
