"""The statistics of all learn rows by key, from which a model computes its CTRs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.features import FeatureSpace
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
    """A table for each tensor that the trees use, holding only the statistics that their CTRs need.

    Its keys are of `features.space.stored()`, so a row with an identifying level is not in it.
    """
    types: dict[Tensor, set[CtrType]] = {}
    for tree in trees:
        for split in tree.splits:
            if isinstance(split, CtrSplit):
                types.setdefault(split.tensor, set()).add(split.ctr.type)
    stored = features.space.stored()
    return {tensor: _build_table(tensor, used, features, stored, targets) for tensor, used in types.items()}


def _build_table(
    tensor: Tensor, types: set[CtrType], features: QuantizedFeatures, stored: FeatureSpace, targets: CtrTargets
) -> CtrTable:
    rows = _stored_rows(tensor, features)
    classes = targets.classes[rows]
    row_keys = np.zeros(len(classes), np.uint64)
    keys = []
    for step in key_steps(tensor, stored):
        for part, radix in step.parts:
            row_keys *= np.uint64(radix)
            row_keys += _learn_values(part, features)[rows]
        # Narrow integers sort twice as fast.
        ordered = np.sort(row_keys.astype(np.uint32) if step.span <= 2**32 else row_keys)
        # A table cannot be empty, and a key with no rows scores as an unseen one does.
        ordered = ordered if len(ordered) else np.zeros(1, np.uint64)
        known = ordered[np.append(True, ordered[1:] != ordered[:-1])].astype(np.uint64)
        locate_keys(row_keys, known, *index_keys(known, step.span))
        keys.append(known)
    positions, key_count = row_keys.view(np.int64), len(keys[-1])

    width = targets.class_count if types & COUNTS_CLASSES else 1
    cells = positions * width + classes if width > 1 else positions
    counts = np.bincount(cells, minlength=key_count * width).reshape(key_count, width)
    sums = None
    if "FloatTargetMeanValue" in types:
        exact_sums = np.zeros(key_count, np.int64)
        np.add.at(exact_sums, positions, targets.values[rows])
        sums = (exact_sums * targets.unit).astype(np.float32)
    return CtrTable(tuple(keys), counts.astype(np.min_scalar_type(counts.max())), sums)


def _stored_rows(tensor: Tensor, features: QuantizedFeatures) -> slice | NDArray[np.bool_]:
    """The learn rows that have no identifying level in any of the tensor's categories."""
    marks = {number: features.space.categorical[number].identifying for number in tensor.categories}
    hits = [mark[features.codes[number][: features.learn_count]] for number, mark in marks.items() if mark is not None]
    return np.asarray(~np.any(hits, axis=0)) if hits else slice(None)


def _learn_values(part: KeyPart, features: QuantizedFeatures) -> NDArray[Any]:
    learn = slice(features.learn_count)
    if isinstance(part, FloatSplit):
        border = int(np.searchsorted(features.borders[part.feature], np.float32(part.border)))
        return features.bins[part.feature][learn] > border
    if isinstance(part, OneHotSplit):
        return np.asarray(features.codes[part.feature][learn] == part.code)
    codes, identifying = features.codes[part][learn], features.space.categorical[part].identifying
    # A stored code is less by the number of levels before it that are left out.
    return codes if identifying is None else codes - np.cumsum(identifying, dtype=codes.dtype)[codes]
