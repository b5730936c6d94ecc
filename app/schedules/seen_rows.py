"""The rows that a schedule's last run saw, kept as hashes, and what has changed in the table since."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.storage import Storage
from gpu_core.data.copies import value_hashes
from gpu_core.data.identities import Words
from gpu_core.data.table import Mask, Rows


@dataclass(frozen=True)
class RowHashes:
    """Three hashes for each labelled row."""

    keys: Words  # of the columns that tell rows apart: the id if it is unique, else the features too
    features: Words
    labels: Words

    @classmethod
    def of(cls, rows: Rows, key_columns: Sequence[str], features: Sequence[str], targets: Sequence[str]) -> Self:
        wanted = tuple(key_columns), tuple(features), tuple(targets)
        hashes = {columns: value_hashes(rows.table, columns)[rows.numbers()] for columns in set(wanted)}
        return cls(*(hashes[columns] for columns in wanted))

    @property
    def labelled_keys(self) -> Words:
        return self.keys * np.uint64(0x9E3779B97F4A7C15) + self.labels


@dataclass(frozen=True)
class SeenRows:
    key_columns: list[str]
    hashes: RowHashes
    set_aside: dict[str, NDArray[np.int64]] = field(default_factory=dict)  # each batch's rows, by its id


@dataclass(frozen=True)
class Changes:
    """Each row of a table is in one of `known`, `new`, `relabelled` and the batches of `set_aside`."""

    known: Mask
    new: Mask
    relabelled: Mask
    only_relabelled: Mask  # those of `relabelled` whose features are as they were
    set_aside: dict[str, NDArray[np.int64]]


def find_changes(seen: SeenRows, rows: RowHashes) -> Changes:
    """A batch stays set aside while all of it is there. Once some is removed or corrected, the rest counts as new."""
    before, now = seen.hashes.labelled_keys, rows.labelled_keys
    sound = np.ones(len(before), np.bool_)
    for batch in seen.set_aside.values():
        sound[batch] = False
    set_aside, usable = {}, np.ones(len(now), np.bool_)
    for batch_id, batch in seen.set_aside.items():
        if batch.max() < len(now) and np.array_equal(now[batch], before[batch]) and usable[batch].all():
            found = batch
        else:  # The table is in another order, or has lost rows.
            spare = np.flatnonzero(usable)[~_found(now[usable], before[sound])]
            found = spare[_found(now[spare], before[batch])]
        if len(found) == len(batch):
            set_aside[batch_id], usable[found] = found, False

    changed = usable.copy()
    changed[usable] = ~_found(now[usable], before[sound])
    missing = np.flatnonzero(sound)[~_found(before[sound], now[usable])]
    if len(missing):
        # Where rows look alike there is no telling which of them changed, so all of them count.
        changed = usable & np.isin(rows.keys, rows.keys[changed])
    relabelled = changed & np.isin(rows.keys, seen.hashes.keys[missing])
    only_relabelled = relabelled & np.isin(rows.features, seen.hashes.features[missing])
    return Changes(usable & ~changed, changed & ~relabelled, relabelled, only_relabelled, set_aside)


def _found(hashes: Words, among: Words) -> Mask:
    """Which hashes are among the others. One that is there twice is found twice: its first two copies."""
    among, order = np.sort(among), np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    earlier_copies = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
    found = np.empty(len(hashes), np.bool_)
    found[order] = earlier_copies < np.searchsorted(among, ordered, "right") - np.searchsorted(among, ordered)
    return found


def store_seen_rows(storage: Storage, folder: str, seen: SeenRows) -> None:
    header = json.dumps({"key_columns": seen.key_columns, "batches": list(seen.set_aside)})
    with storage.writing(f"{folder}/seen-rows.npz") as path, path.open("wb") as file:
        np.savez(file, allow_pickle=False, header=header, **vars(seen.hashes), **seen.set_aside)


def load_seen_rows(storage: Storage, folder: str) -> SeenRows:
    with storage.reading(f"{folder}/seen-rows.npz") as path, np.load(path) as archive:
        header = json.loads(str(archive["header"]))
        hashes = RowHashes(archive["keys"], archive["features"], archive["labels"])
        return SeenRows(header["key_columns"], hashes, {batch_id: archive[batch_id] for batch_id in header["batches"]})
