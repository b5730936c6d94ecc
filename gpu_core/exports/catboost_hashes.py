"""CatBoost knows a category only by a 32-bit hash of its text, so two categories can become one."""

from collections.abc import Sequence

import numpy as np
from clickhouse_cityhash.cityhash import CityHash64  # type: ignore[import-untyped]
from numpy.typing import NDArray

from gpu_core.errors import InvalidInput, Problem
from gpu_core.exports.table_rows import key_parts, row_bins
from gpu_core.model.model import Stage
from gpu_core.model.structure import Ctr, CtrSplit, OneHotSplit, Tensor
from gpu_core.model.usage import used_categories, used_splits

LevelHashes = dict[int, NDArray[np.int32]]  # for each categorical feature that a stage reads, by code

_MULTIPLIER = np.uint64(0x4906BA494954CB65)


def hash_levels(stages: Sequence[Stage]) -> list[LevelHashes]:
    """Each stage's hashes. Refuses a model that treats two categories of the same hash differently."""
    by_stage: list[LevelHashes] = []
    first_texts: dict[tuple[str, int], str] = {}
    collisions: dict[tuple[str, str, str], None] = {}
    for stage in stages:
        by_stage.append({})
        for number in used_categories(used_splits(stage.trees)):
            feature = stage.space.categorical[number]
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


def hash_keys(elements: Sequence[NDArray[np.int32]]) -> NDArray[np.uint64]:
    """The keys of a CTR table's rows, from each element's hashes or bits. Negative hashes are sign-extended."""
    keys = np.zeros(len(elements[0]), np.uint64)
    for values in elements:
        keys = _MULTIPLIER * (keys + _MULTIPLIER * values.astype(np.int64).view(np.uint64))
    return keys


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
        parts, bins = np.array(key_parts(tensor, table, stage.space)), row_bins(table, ctr, ctr_borders)
        for row in np.flatnonzero((parts[place] == code) & (bins[:-1] != bins[-1])):
            treatment.add((tensor, ctr, tuple(np.delete(parts[:, row], place)), bins[row]))
    return treatment
