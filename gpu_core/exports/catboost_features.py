"""All stages' splits in CatBoost's one set of features, where a tree names a split by its place in one long list."""

import json
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.features import NumericFeature
from gpu_core.exports.catboost_hashes import LevelHashes, hash_keys, hash_levels
from gpu_core.exports.catboost_tables import ctr_fields, table_entry
from gpu_core.exports.inputs import catboost_features, catboost_input
from gpu_core.exports.table_rows import key_parts
from gpu_core.model.model import Model, Stage
from gpu_core.model.structure import Ctr, CtrSplit, FloatSplit, OneHotSplit, Split, Tensor
from gpu_core.model.usage import used_splits

Json = dict[str, Any]


@dataclass(eq=False)
class _Feature:
    """A float feature or a CTR with the borders it is split at, or a categorical one with its one-hot hashes."""

    fields: Json
    tests: set[float] = field(default_factory=set)


class CatBoostFeatures:
    """`features_info` and `ctr_data` of the file, and for each stage the `split_index` of each of its splits."""

    def __init__(self, model: Model) -> None:
        self._floats: dict[NumericFeature, _Feature] = {}
        self._categoricals: dict[str, _Feature] = {}
        self._ctrs: list[_Feature] = []
        self._tensors: set[str] = set()
        self.ctr_data: dict[str, Json] = {}
        self._add_columns(model)
        self._hashes = hash_levels(model.stages)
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

    def _add_columns(self, model: Model) -> None:
        columns = catboost_input(model).columns
        for position, (feature, column) in enumerate(zip(catboost_features(model), columns, strict=True)):
            fields: Json = {"flat_feature_index": position, "feature_id": column.name}
            if isinstance(feature, str):
                self._categoricals[feature] = _Feature(fields | {"feature_index": len(self._categoricals)})
            else:
                fields |= {
                    "has_nans": True,
                    "nan_value_treatment": "AsTrue" if feature.missing_is_largest else "AsFalse",
                }
                self._floats[feature] = _Feature(fields | {"feature_index": len(self._floats)})

    def _add_stage(self, stage: Stage, hashes: LevelHashes) -> dict[Split, tuple[_Feature, float]]:
        places: dict[Split, tuple[_Feature, float]] = {}
        by_tensor: dict[Tensor, dict[Ctr, list[CtrSplit]]] = {}
        for split in used_splits(stage.trees):
            if isinstance(split, FloatSplit):
                places[split] = self._floats[stage.space.numeric[split.feature]], split.border
            elif isinstance(split, OneHotSplit):
                places[split] = self._categorical(stage, split.feature), int(hashes[split.feature][split.code])
            else:
                by_tensor.setdefault(split.tensor, {}).setdefault(split.ctr, []).append(split)
        for tensor, by_ctr in by_tensor.items():
            table = stage.ctr_tables[tensor]
            elements, keys = self._add_tensor(tensor, stage, hashes)
            for kind in dict.fromkeys(ctr.type for ctr in by_ctr):
                self.ctr_data[json.dumps({"identifier": elements, "type": kind})] = table_entry(kind, table, keys)
            for ctr, splits in by_ctr.items():
                borders = [split.border for split in splits]
                self._ctrs.append(_Feature({"elements": elements, **ctr_fields(ctr, table, borders)}))
                places.update((split, (self._ctrs[-1], split.border)) for split in splits)
        for feature, test in places.values():
            feature.tests.add(test)
        return places

    def _add_tensor(self, tensor: Tensor, stage: Stage, hashes: LevelHashes) -> tuple[list[Json], NDArray[np.uint64]]:
        """The tensor's elements, which name its tables, and the keys of their rows."""
        parts = key_parts(tensor, stage.ctr_tables[tensor], stage.space)
        elements: list[Json] = []
        for place, number in enumerate(tensor.categories):
            parts[place] = hashes[number][parts[place]]
            index = self._categorical(stage, number).fields["feature_index"]
            elements.append({"combination_element": "cat_feature_value", "cat_feature_index": index})
        for split in tensor.float_splits:
            index = self._floats[stage.space.numeric[split.feature]].fields["feature_index"]
            elements.append(
                {"combination_element": "float_feature", "float_feature_index": index, "border": split.border}
            )
        for one_hot in tensor.one_hot_splits:
            value = int(hashes[one_hot.feature][one_hot.code])
            elements.append(_equality(self._categorical(stage, one_hot.feature), value))

        # Where an earlier stage has a table of this name, a test that no known category passes makes a new name.
        name, unused = elements, (value for value in count() if not self._is_a_level(value))
        while json.dumps(name) in self._tensors:
            name = [*elements, _equality(self._categorical(stage, tensor.categories[0]), next(unused))]
        self._tensors.add(json.dumps(name))
        if name is not elements:
            parts.append(np.zeros_like(parts[0]))
        return name, hash_keys(parts)

    def _categorical(self, stage: Stage, number: int) -> _Feature:
        return self._categoricals[stage.space.categorical[number].column]

    def _is_a_level(self, value: int) -> bool:
        return any(value in levels for stage in self._hashes for levels in stage.values())


def _equality(feature: _Feature, value: int) -> Json:
    feature.tests.add(value)  # CatBoost looks for an element's value among the feature's own.
    index = feature.fields["feature_index"]
    return {"combination_element": "cat_feature_exact_value", "cat_feature_index": index, "value": value}
