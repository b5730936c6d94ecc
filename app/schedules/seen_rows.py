"""The rows that a schedule's last run saw, kept as hashes, and what has changed in the table since."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from boostyard.pipeline.storage import Storage
from gpu_core.api.planning import Hashes, value_hashes
from gpu_core.api.tables import Mask, Rows

_HEAD_ROWS = 200  # So many rows in the same order are no accident.


class HashedColumns(NamedTuple):
    keys: list[str]  # They tell rows apart: the id if it is unique, else the features too.
    features: list[str]


@dataclass(frozen=True)
class RowHashes:
    """Three hashes for each labelled row."""

    keys: Hashes
    features: Hashes
    labels: Hashes

    @classmethod
    def of(cls, rows: Rows, columns: HashedColumns, targets: Sequence[str]) -> Self:
        wanted = tuple(columns.keys), tuple(columns.features), tuple(targets)
        hashes = {names: value_hashes(rows.table, names)[rows.numbers()] for names in set(wanted)}
        return cls(*(hashes[names] for names in wanted))

    @property
    def with_labels(self) -> Hashes:
        return _combined(self.keys, self.labels)

    @property
    def with_features(self) -> Hashes:
        return _combined(self.keys, self.features)

    @property
    def whole(self) -> Hashes:
        return _combined(self.with_features, self.labels)


@dataclass(frozen=True)
class SeenRows:
    columns: HashedColumns
    hashes: RowHashes
    set_aside: dict[str, NDArray[np.int64]] = field(default_factory=dict)  # each batch's rows, by its id


@dataclass(frozen=True)
class Changes:
    """How a table's rows differ from those seen before. Only `relabelled` and `updated` overlap."""

    known: Mask
    new: Mask
    relabelled: Mask
    updated: Mask  # rows with a known id and other features
    set_aside: dict[str, NDArray[np.int64]]  # the batches that are all there, as they were
    edited_batches: dict[str, Mask]  # what remains of the other batches


def find_changes(seen: SeenRows, rows: RowHashes) -> Changes:
    before, now = seen.hashes.whole, rows.whole
    dropped = _dropped_rows(before, now)
    sound = np.arange(len(before)) >= dropped
    for batch in seen.set_aside.values():
        sound[batch] = False
    set_aside, usable = {}, np.ones(len(now), np.bool_)
    for batch_id, batch in seen.set_aside.items():
        found = batch - dropped
        in_range = found.min() >= 0 and found.max() < len(now)
        if not (in_range and np.array_equal(now[found], before[batch]) and usable[found].all()):
            spare = np.flatnonzero(usable)[~_found(now[usable], before[sound])]
            found = spare[_found(now[spare], before[batch])]
        if len(found) == len(batch):
            set_aside[batch_id], usable[found] = found, False

    changed = usable.copy()
    changed[usable] = ~_found(now[usable], before[sound])
    missing = np.flatnonzero(sound)[~_found(before[sound], now[usable])]
    edited_batches = {}
    for batch_id in sorted(seen.set_aside.keys() - set_aside.keys()):
        remains = edited_batches[batch_id] = changed.copy()
        remains[changed] = _found(rows.keys[changed], seen.hashes.keys[seen.set_aside[batch_id]])
        changed, usable = changed & ~remains, usable & ~remains
    if len(missing):
        # Where rows look alike there is no telling which of them changed, so all of them count.
        changed = usable & np.isin(rows.keys, rows.keys[changed])
    old = changed & np.isin(rows.keys, seen.hashes.keys[missing])
    updated = old & ~np.isin(rows.with_features, seen.hashes.with_features[missing])
    relabelled = old & ~(updated & np.isin(rows.with_labels, seen.hashes.with_labels[missing]))
    return Changes(usable & ~changed, changed & ~old, relabelled, updated, set_aside, edited_batches)


def _dropped_rows(before: Hashes, now: Hashes) -> int:
    """How many of its first rows a sliding window has dropped, if the table is one."""
    start = max(before.tobytes().find(now[:_HEAD_ROWS].tobytes()), 0) // before.itemsize
    return start if np.array_equal(before[start:], now[: len(before) - start]) else 0


def _combined(first: Hashes, second: Hashes) -> Hashes:
    return first * np.uint64(0x9E3779B97F4A7C15) + second


def _found(hashes: Hashes, among: Hashes) -> Mask:
    """Which hashes are among the others. One that is there twice is found twice: its first two copies."""
    among, order = np.sort(among), np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    earlier_copies = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
    found = np.empty(len(hashes), np.bool_)
    found[order] = earlier_copies < np.searchsorted(among, ordered, "right") - np.searchsorted(among, ordered)
    return found


def store_seen_rows(storage: Storage, folder: str, seen: SeenRows) -> None:
    header = json.dumps({"columns": seen.columns, "batches": list(seen.set_aside)})
    with storage.writing(f"{folder}/seen-rows.npz") as path, path.open("wb") as file:
        np.savez(file, allow_pickle=False, header=header, **vars(seen.hashes), **seen.set_aside)


def load_seen_rows(storage: Storage, folder: str) -> SeenRows:
    with storage.reading(f"{folder}/seen-rows.npz") as path, np.load(path) as archive:
        header = json.loads(str(archive["header"]))
        hashes = RowHashes(archive["keys"], archive["features"], archive["labels"])
        batches = {batch_id: archive[batch_id] for batch_id in header["batches"]}
        return SeenRows(HashedColumns(*header["columns"]), hashes, batches)
