"""CTR tables: the target statistics of all learn rows by key, from which a trained model computes its CTRs.

A key is an exact integer for one tuple of a tensor's categories and split bits. It is a number in mixed radix:
`key * radix + part` for each part in turn, where a category's radix is its cardinality + 1 and a bit's is 2. Before it
could pass 2^63, the key so far is replaced by its position among the learn rows' keys, and the next step goes on from
there. Nearly every tensor needs only one step.

A key of hashed categories is made the same way, in one step, with `CATBOOST_RADIX` for every part and modulo 2^64.
"""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.features.hashed_categories import HASH_OFFSET
from gpu_core.features.quantized import QuantizedFeatures
from gpu_core.features.space import FeatureSpace
from gpu_core.jit import kernel
from gpu_core.model.trees import Ctr, CtrSplit, FloatSplit, OneHotSplit, Tensor, Tree
from gpu_core.options.ctr_descriptions import CtrType

KeyPart = int | FloatSplit | OneHotSplit  # An int is a categorical feature.

_MOST_POSITIONS = 2**31  # bounds a position among the keys of a step
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15
CATBOOST_RADIX = 0x4906BA494954CB65  # the multiplier in the hash of a CatBoost table's key

CTRS_BY_CLASS: frozenset[CtrType] = frozenset({"Borders", "Buckets"})  # the types that need a count for each class


@dataclass(frozen=True)
class CtrTable:
    """The learn rows' counts and target sums for each key of one tensor."""

    keys: tuple[NDArray[np.uint64], ...]  # ascending, for each of `key_steps`; the last one's are the table's rows
    counts: NDArray[np.unsignedinteger[Any]]  # [keys, classes], or [keys, 1] if no CTR tells classes apart
    sums: NDArray[np.float32] | None  # [keys], of the target, if a CTR needs them
    denominator: int | None = None  # the total of a Counter or a FeatureFreq, if an imported table states it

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
            case "FeatureFreq" | "Counter" if self.denominator is not None:
                good, total = rows, np.array([self.denominator])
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


@dataclass(frozen=True)
class CtrTargets:
    """The learn rows' targets in the two forms that CTRs add up: classes, and fixed-point values."""

    classes: NDArray[np.int32]
    class_count: int
    values: NDArray[np.int64]  # in fixed point: a target is about `value * unit`
    unit: float


def build_ctr_tables(
    trees: Sequence[Tree], features: QuantizedFeatures, targets: CtrTargets, threads: int = 1
) -> Mapping[Tensor, CtrTable]:
    """A table for each tensor that the trees use, holding only the statistics that their CTRs need.

    Its keys are of `features.space.stored()`, so a row with an identifying level is not in it.
    """
    types: dict[Tensor, set[CtrType]] = {}
    for tree in trees:
        for split in tree.splits:
            if isinstance(split, CtrSplit):
                types.setdefault(split.tensor, set()).add(split.ctr.type)
    build = partial(_build_table, features=features, stored=features.space.stored(), targets=targets)
    with ThreadPoolExecutor(threads) as pool:
        return dict(zip(types, pool.map(build, types, types.values()), strict=True))


def _build_table(
    tensor: Tensor, types: set[CtrType], features: QuantizedFeatures, stored: FeatureSpace, targets: CtrTargets
) -> CtrTable:
    rows, steps = _stored_rows(tensor, features), key_steps(tensor, stored)
    classes, width = targets.classes[rows], targets.class_count if types & CTRS_BY_CLASS else 1
    class_bits, has_sums = (width - 1).bit_length(), "FloatTargetMeanValue" in types

    def extend(keys: NDArray[Any], step: KeyStep) -> None:
        for part, radix in step.parts:
            keys *= radix
            keys += _learn_values(part, features)[rows]

    # Nearly every table is counted from one sort of its rows' keys, each with the row's class in its lowest bits.
    if len(steps) == 1 and len(classes) and not has_sums and (span := steps[0].span << class_bits) < 2**63:
        # Narrow integers sort twice as fast.
        cells: NDArray[Any] = np.zeros(len(classes), np.uint32 if span < 2**32 else np.uint64)
        extend(cells, steps[0])
        if class_bits:
            cells <<= class_bits
            cells |= classes.view(np.uint32)
        cells.sort()
        known, counted = _count_cells(cells.astype(np.uint64, copy=False), np.uint64(class_bits), width)
        return CtrTable((known,), _narrowed(counted), None)

    row_keys, keys = np.zeros(len(classes), np.uint64), []
    for step in steps:
        extend(row_keys, step)
        # A table cannot be empty, and a key with no rows scores as an unseen one does.
        ordered = np.sort(row_keys) if len(row_keys) else np.zeros(1, np.uint64)
        known = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        locate_keys(row_keys, known, *index_keys(known, step.span))
        keys.append(known)
    positions, key_count = row_keys.view(np.int64), len(keys[-1])
    cells = positions * width + classes if width > 1 else positions
    counts = np.bincount(cells, minlength=key_count * width).reshape(key_count, width)
    sums = None
    if has_sums:
        exact_sums = np.zeros(key_count, np.int64)
        np.add.at(exact_sums, positions, targets.values[rows])
        sums = (exact_sums * targets.unit).astype(np.float32)
    return CtrTable(tuple(keys), _narrowed(counts), sums)


def _narrowed(counts: NDArray[Any]) -> NDArray[np.unsignedinteger[Any]]:
    return counts.astype(np.min_scalar_type(counts.max()))


@kernel
def _count_cells(
    cells: NDArray[np.uint64], class_bits: np.uint64, width: int
) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
    """The distinct keys of ascending cells, and each one's rows by class, as [keys, width]."""
    key_count = 1
    for row in range(1, len(cells)):
        key_count += cells[row] >> class_bits != cells[row - 1] >> class_bits
    keys, counts = np.empty(key_count, np.uint64), np.zeros((key_count, width), np.uint32)
    position, last = 0, cells[0] >> class_bits
    for cell in cells:
        key = cell >> class_bits
        position += key != last
        keys[position] = last = key
        counts[position, cell - (key << class_bits)] += 1
    return keys, counts


def _stored_rows(tensor: Tensor, features: QuantizedFeatures) -> slice | NDArray[np.bool_]:
    """The learn rows that have no identifying level in any of the tensor's categories."""
    marks = {number: features.space.categorical[number].identifying for number in tensor.categories}
    hits = [mark[features.codes[number][: features.learn_count]] for number, mark in marks.items() if mark is not None]
    return np.asarray(~np.any(hits, axis=0)) if hits else slice(None)


def _learn_values(part: KeyPart, features: QuantizedFeatures) -> NDArray[Any]:
    """One part of every learn row's key: a category's stored code, or a split's bit."""
    learn = slice(features.learn_count)
    if isinstance(part, FloatSplit):
        border = int(features.borders[part.feature].searchsorted(np.float32(part.border)))
        return features.bins[part.feature][learn] > border
    if isinstance(part, OneHotSplit):
        return np.asarray(features.codes[part.feature][learn] == part.code)
    codes, identifying = features.codes[part][learn], features.space.categorical[part].identifying
    # A stored code is less by the number of levels before it that are left out.
    return codes if identifying is None else codes - np.cumsum(identifying, dtype=codes.dtype)[codes]


def ctr_bins(table: CtrTable, ctr: Ctr, borders: Collection[float]) -> NDArray[np.intp]:
    """How many of the borders each key's CTR is above, and last the same for an unseen key."""
    values = table.values(ctr)
    return np.searchsorted(np.array(sorted(borders), np.float32), np.where(np.isnan(values), -np.inf, values))


class KeyStep(NamedTuple):
    """The parts of a key that fit in 63 bits together."""

    parts: list[tuple[KeyPart, int]]  # each with its radix
    span: int  # Every key is below this.


def key_steps(tensor: Tensor, space: FeatureSpace) -> list[KeyStep]:
    """The steps by which a tensor's keys are computed."""
    parts: list[tuple[KeyPart, int]] = [
        (feature, space.categorical[feature].cardinality + 1) for feature in tensor.categories
    ]
    parts += [(split, 2) for split in tensor.float_splits]
    parts += [(split, 2) for split in tensor.one_hot_splits]
    if is_hashed(tensor, space):
        return [KeyStep([(part, CATBOOST_RADIX) for part, _ in parts], 2**64)]
    steps = [KeyStep([], 1)]
    for part, radix in parts:
        if steps[-1].span * radix >= 2**63:
            steps.append(KeyStep([], _MOST_POSITIONS))
        steps[-1] = KeyStep([*steps[-1].parts, (part, radix)], steps[-1].span * radix)
    return steps


def is_hashed(tensor: Tensor, space: FeatureSpace) -> bool:
    return space.categorical[tensor.categories[0]].hashed is not None


def from_catboost_keys(keys: NDArray[np.uint64], tensor: Tensor) -> NDArray[np.uint64]:
    """The keys of hashed categories that CatBoost's keys stand for.

    CatBoost's step is `radix * (key + radix * part)`, which gives the radix squared times our key of the same parts.
    The radix is odd, so that can be divided out modulo 2^64.
    """
    return keys * np.uint64(pow(CATBOOST_RADIX, -2, 2**64)) + _key_of_offsets(tensor)


def to_catboost_keys(keys: NDArray[np.uint64], tensor: Tensor) -> NDArray[np.uint64]:
    """The inverse of `from_catboost_keys`."""
    return (keys - _key_of_offsets(tensor)) * np.uint64(pow(CATBOOST_RADIX, 2, 2**64))


def _key_of_offsets(tensor: Tensor) -> np.uint64:
    """What a key gains because codes are unsigned, while CatBoost's hashes are signed."""
    bits = len(tensor.float_splits) + len(tensor.one_hot_splits)
    places = range(bits, bits + len(tensor.categories))
    return np.uint64(sum(HASH_OFFSET * pow(CATBOOST_RADIX, place, 2**64) for place in places) % 2**64)


def key_parts(tensor: Tensor, table: CtrTable, space: FeatureSpace) -> list[NDArray[np.int32]]:
    """Decode a table's keys: their codes for each of the tensor's categories, then their bits for each split."""
    parts = []
    # What is left of a key once a step's parts are taken off is a position among the keys of the step before.
    rest = np.arange(len(table.counts), dtype=np.uint64)
    for step, keys in reversed(list(zip(key_steps(tensor, space), table.keys, strict=True))):
        rest = keys[rest]
        for _, radix in reversed(step.parts):
            rest, part = np.divmod(rest, np.uint64(radix))
            parts.append(part.astype(np.int32))
    return parts[::-1]


class KeyIndex(NamedTuple):
    """Finds a key's position among sorted keys.

    `slots` holds those positions, and the number of keys in an empty slot. With `shift` 0 a key is its own slot.
    Otherwise the slots are a hash table with linear probing.
    """

    slots: NDArray[np.uint32]
    shift: int


def index_keys(known: NDArray[np.uint64], span: int) -> KeyIndex:
    """Index distinct keys below `span`: directly, unless a hash table would be much smaller."""
    if span <= max(2**14, 8 * len(known)):
        slots = np.full(span, len(known), np.uint32)
        slots[known] = np.arange(len(known))
        return KeyIndex(slots, 0)
    bits = (3 * len(known) + 1).bit_length()
    index = KeyIndex(np.full(2**bits, len(known), np.uint32), 64 - bits)
    _insert_keys(known, *index)
    return index


@kernel
def _insert_keys(known: NDArray[np.uint64], slots: NDArray[np.uint32], shift: int) -> None:
    """Put each key's position in the first empty slot from its hash on."""
    mask = np.uint64(len(slots) - 1)
    for position in range(len(known)):
        slot = (known[position] * np.uint64(_HASH_MULTIPLIER)) >> np.uint64(shift)
        while slots[slot] != len(known):
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = position


@kernel
def locate_keys(keys: NDArray[np.uint64], known: NDArray[np.uint64], slots: NDArray[np.uint32], shift: int) -> None:
    """Replace each key by its position in `known`, or by `len(known)` if it is not there."""
    if shift == 0:
        for row in range(len(keys)):
            keys[row] = slots[keys[row]]
        return
    mask = np.uint64(len(slots) - 1)
    for row in range(len(keys)):
        slot = (keys[row] * np.uint64(_HASH_MULTIPLIER)) >> np.uint64(shift)
        while slots[slot] != len(known) and known[slots[slot]] != keys[row]:
            slot = (slot + np.uint64(1)) & mask
        keys[row] = slots[slot]
