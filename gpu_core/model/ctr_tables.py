"""The statistics of all learn rows by key, from which a model computes its CTRs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.quantized import QuantizedFeatures
from gpu_core.model.keys import KeyPart, index_keys, key_steps, locate_keys
from gpu_core.model.structure import Ctr, CtrSplit, CtrType, FloatSplit, OneHotSplit, Tensor, Tree

COUNTS_CLASSES: frozenset[CtrType] = frozenset({"Borders", "Buckets"})


@dataclass(frozen=True)
class CtrTargets:
    """The learn rows' targets, as CTRs see them."""

    classes: NDArray[np.int32]
    class_count: int
    values: NDArray[np.int64]  # in fixed point: a target is about `value * unit`
    unit: float


@dataclass(frozen=True)
class CtrTable:
    """What the learn rows say about each key of one tensor."""

    keys: tuple[NDArray[np.uint64], ...]  # ascending, for each of `key_steps`; the last one's are the table's rows
    counts: NDArray[np.unsignedinteger[Any]]  # [keys, classes], or [keys, 1] if no CTR tells classes apart
    sums: NDArray[np.float32] | None  # [keys], of the target, if a CTR needs them

    def values(self, ctr: Ctr) -> NDArray[np.float32]:
        """The CTR of each key, and last that of an unseen key."""
        rows = np.append(self.counts.sum(axis=1, dtype=np.int64), 0)
        total = rows
        good: NDArray[Any]
        match ctr.type:
            case "Borders":
                good = np.append(self.counts[:, ctr.target_class + 1 :].sum(axis=1, dtype=np.int64), 0)
            case "Buckets":
                good = np.append(self.counts[:, ctr.target_class], 0)
            case "FloatTargetMeanValue":
                assert self.sums is not None
                good = np.append(self.sums, 0)
            case "FeatureFreq":
                good, total = rows, rows.sum(keepdims=True)
            case "Counter":
                good, total = rows, rows.max(keepdims=True)
        prior, prior_weight, shift, scale = np.array([ctr.prior, ctr.prior_weight, ctr.shift, ctr.scale], np.float32)
        with np.errstate(all="ignore"):  # A prior of weight 0 leaves an unseen key undefined.
            values: NDArray[np.float32] = (good.astype(np.float32) + prior) / (total.astype(np.float32) + prior_weight)
            values += shift
            values *= scale
        return values


def build_ctr_tables(
    trees: Sequence[Tree], features: QuantizedFeatures, targets: CtrTargets
) -> Mapping[Tensor, CtrTable]:
    """A table for each tensor that the trees use, holding only the statistics that their CTRs need."""
    types: dict[Tensor, set[CtrType]] = {}
    for tree in trees:
        for split in tree.splits:
            if isinstance(split, CtrSplit):
                types.setdefault(split.tensor, set()).add(split.ctr.type)
    return {tensor: _build_table(tensor, used, features, targets) for tensor, used in types.items()}


def _build_table(tensor: Tensor, types: set[CtrType], features: QuantizedFeatures, targets: CtrTargets) -> CtrTable:
    row_keys = np.zeros(features.learn_count, np.uint64)
    keys = []
    for step in key_steps(tensor, features.space):
        for part, radix in step.parts:
            row_keys *= np.uint64(radix)
            row_keys += _learn_values(part, features)
        # Narrow integers sort twice as fast.
        ordered = np.sort(row_keys.astype(np.uint32) if step.span <= 2**32 else row_keys)
        known = ordered[np.append(True, ordered[1:] != ordered[:-1])].astype(np.uint64)
        locate_keys(row_keys, known, *index_keys(known, step.span))
        keys.append(known)
    positions, key_count = row_keys.view(np.int64), len(keys[-1])

    width = targets.class_count if types & COUNTS_CLASSES else 1
    cells = positions * width + targets.classes if width > 1 else positions
    counts = np.bincount(cells, minlength=key_count * width).reshape(key_count, width)
    sums = None
    if "FloatTargetMeanValue" in types:
        exact_sums = np.zeros(key_count, np.int64)
        np.add.at(exact_sums, positions, targets.values)
        sums = (exact_sums * targets.unit).astype(np.float32)
    return CtrTable(tuple(keys), counts.astype(np.min_scalar_type(counts.max())), sums)


def _learn_values(part: KeyPart, features: QuantizedFeatures) -> NDArray[Any]:
    learn = slice(features.learn_count)
    if isinstance(part, FloatSplit):
        border = int(np.searchsorted(features.borders[part.feature], np.float32(part.border)))
        return features.bins[part.feature][learn] > border
    if isinstance(part, OneHotSplit):
        return np.asarray(features.codes[part.feature][learn] == part.code)
    return features.codes[part][learn]
