"""Snapshots: a run so far, in a form that any device and any number of shards can resume from.

A snapshot holds each tree's structure and every score set's leaves, and nothing that grows with the rows: raw scores
come back by replaying the trees. The file is a zip archive, whose checksums and directory give away any damage.
"""

import copy
import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self
from zipfile import BadZipFile, ZipFile

import numpy as np

from gpu_core.boosting.history import IterationRecord
from gpu_core.candidates.batches import Candidate
from gpu_core.dataset.dataset import Dataset
from gpu_core.model.trees import Ctr, CtrSplit, FloatSplit, OneHotSplit, Split, Tensor
from gpu_core.objectives.descriptions import name_in
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.options.schema import Options
from gpu_core.trees.grower import TreeUpdate

VERSION = 2  # Version 1 has the same layout, and is of a run under the defaults of 0.1.0.
# The digest leaves these out: they say where and how to work, or act after the last tree, and change no tree.
_IGNORED_OPTIONS = frozenset(
    {
        "data_partition", "detailed_profile", "gpu_cat_features_storage", "gpu_ram_part", "snapshot_interval",
        "task_type", "thread_count", "used_ram_limit", "calibrate_quantiles", "threshold",
    }
)  # fmt: skip


class SnapshotError(Exception):
    """A snapshot cannot be resumed from."""


class _Chunk(NamedTuple):
    """Consecutive trees with their history."""

    text: bytes  # JSON
    numbers: bytes  # little-endian doubles: each tree's values, then its weights


class Snapshot:
    """The trees and records of a run so far, with a digest of the data and options that they were grown on."""

    def __init__(self, version: int = VERSION) -> None:
        self.version = version
        self.records: list[IterationRecord] = []
        self._digest = ""
        self._plugins: dict[str, str] = {}  # the digests of their code
        self._chunks: list[_Chunk] = []
        self._unencoded: list[TreeUpdate] = []  # Encoded only when a copy is asked for, which a short run never does.

    def as_begun(self, options: ResolvedOptions) -> ResolvedOptions:
        """The options with the defaults under which this run began, which its further trees must follow too."""
        if self.version == VERSION:
            return options
        is_default = options.embedding_calcers == Options.model_fields["embedding_calcers"].default
        calcers = ("LDA", "KNN") if is_default else options.embedding_calcers
        return options.model_copy(update={"embedding_calcers": calcers, "begun_by_0_1_0": True})

    def bind(self, data: Dataset, context: str = "") -> None:
        """Tie an empty snapshot to these rows, options and plug-ins, or check that its trees were grown on them.

        `context` is whatever else decides the trees.
        """
        digest, plugins = _digest_of(data, context), data.options.plugin_digests()
        if self.records and digest != self._digest:
            raise SnapshotError("The snapshot is of other data or other options.")
        if self.records and (changed := [name for name, code in self._plugins.items() if plugins[name] != code]):
            raise SnapshotError(f"The code of the plug-in {name_in(changed[0])} has changed since the snapshot.")
        self._digest, self._plugins = digest, plugins

    def add(self, update: TreeUpdate, record: IterationRecord) -> None:
        self._unencoded.append(update)
        self.records.append(record)

    def updates(self) -> Iterator[TreeUpdate]:
        """Each tree so far, for `Booster.replay`."""
        for chunk in self._encoded():
            yield from _decode_updates(chunk)

    def copy(self) -> Self:
        """The run as it is now, which another thread may save while this one grows."""
        frozen = copy.copy(self)
        frozen.records, frozen._chunks, frozen._unencoded = self.records.copy(), self._encoded(), []
        return frozen

    def save(self, path: Path) -> None:
        chunks = self._encoded()
        with ZipFile(path, "w") as archive:
            header = {"version": self.version, "digest": self._digest, "plugins": self._plugins, "chunks": len(chunks)}
            archive.writestr("header", json.dumps(header))
            for number, chunk in enumerate(chunks):
                for field, content in chunk._asdict().items():
                    archive.writestr(f"{number}.{field}", content)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a saved snapshot. Raises `SnapshotError` if it is damaged or of an unknown version."""
        snapshot = cls()
        with path.open("rb") as file:
            try:
                with ZipFile(file) as archive:
                    header = json.loads(archive.read("header"))
                    if header["version"] not in (1, VERSION):
                        raise SnapshotError(f"The snapshot has format version {header['version']}, not {VERSION}.")
                    for number in range(header["chunks"]):
                        snapshot._chunks.append(
                            _Chunk(*(archive.read(f"{number}.{field}") for field in _Chunk._fields))
                        )
            # Damage to the directory can make it ask for any offset, codec or password.
            except (BadZipFile, KeyError, ValueError, EOFError, OSError, RuntimeError, zlib.error) as error:
                raise SnapshotError("The snapshot is damaged.") from error
        snapshot.version = header["version"]
        snapshot._digest, snapshot._plugins = header["digest"], header.get("plugins", {})  # 0.1.0 recorded none.
        snapshot.records = [record for chunk in snapshot._chunks for record in _decode_records(chunk)]
        return snapshot

    def _encoded(self) -> list[_Chunk]:
        if self._unencoded:
            self._chunks.append(_encode(self._unencoded, self.records[-len(self._unencoded) :]))
            self._unencoded = []
        return self._chunks.copy()


def _digest_of(data: Dataset, context: str) -> str:
    options = data.options.model_dump(mode="json", exclude=set(_IGNORED_OPTIONS))
    digest = hashlib.sha256(json.dumps([options, data.learn_count], sort_keys=True).encode())
    digest.update(data.features.digest)
    digest.update(context.encode())
    groups = (data.groups.starts, *(data.groups.pairs or ())) if data.groups else ()
    for array in (data.targets, data.weight, data.baseline, *groups):
        if array is not None:
            digest.update(np.ascontiguousarray(array).reshape(-1).data)
    return digest.hexdigest()


def _encode(updates: Sequence[TreeUpdate], records: Sequence[IterationRecord]) -> _Chunk:
    known: dict[Candidate, int] = {}
    trees = [
        (
            [known.setdefault(candidate, len(known)) for candidate in update.candidates],
            update.shape,
            update.values.shape,
        )
        for update in updates
    ]
    document = {
        "choices": [(_split_fields(split), bin) for split, bin in known],
        "trees": trees,
        "records": [list(vars(record).values()) for record in records],
    }
    numbers = np.concatenate([array.ravel() for update in updates for array in (update.values, update.weights)])
    return _Chunk(json.dumps(document).encode(), numbers.astype("<f8", copy=False).tobytes())


def _decode_records(chunk: _Chunk) -> list[IterationRecord]:
    return [IterationRecord(*fields) for fields in json.loads(chunk.text)["records"]]


def _decode_updates(chunk: _Chunk) -> Iterator[TreeUpdate]:
    document, numbers = json.loads(chunk.text), np.frombuffer(chunk.numbers, "<f8")
    known = [Candidate(_split_from(*fields), bin) for fields, bin in document["choices"]]
    for candidates, shape, (score_sets, leaves, dimensions) in document["trees"]:
        values, weights, numbers = np.split(numbers, np.cumsum([score_sets * leaves * dimensions, leaves]))
        values = values.reshape(score_sets, leaves, dimensions)
        yield TreeUpdate(
            [known[number] for number in candidates], shape, values.astype(np.float64), weights.astype(np.float64)
        )


def _split_fields(split: Split) -> tuple[Any, ...]:
    if isinstance(split, FloatSplit):
        return "float", split.feature, split.border
    if isinstance(split, OneHotSplit):
        return "one_hot", split.feature, split.code
    categories, floats, one_hots = split.tensor[:3]
    tensor = categories, [(s.feature, s.border) for s in floats], [(s.feature, s.code) for s in one_hots]
    return "ctr", tensor, split.ctr, split.border


def _split_from(kind: str, *fields: Any) -> Split:
    if kind != "ctr":
        return FloatSplit(*fields) if kind == "float" else OneHotSplit(*fields)
    (categories, floats, one_hots), ctr, border = fields
    tensor = Tensor(tuple(categories), tuple(FloatSplit(*s) for s in floats), tuple(OneHotSplit(*s) for s in one_hots))
    return CtrSplit(tensor, Ctr(*ctr), border)
