"""What one tree did to the score sets, which is all that is needed to do it again, and runs of those as bytes."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.boosting.history import IterationRecord
from gpu_core.model.structure import Ctr, CtrSplit, FloatSplit, OneHotSplit, Split, Tensor
from gpu_core.trees.candidates import Candidate


class TreeUpdate(NamedTuple):
    candidates: Sequence[Candidate]
    shape: Sequence[int]  # how the choices make a tree, in the booster's own terms
    values: NDArray[np.float64]  # [score sets, leaves, K], with the learning rate applied
    weights: NDArray[np.float64]  # [leaves]


class _Chunk(NamedTuple):
    """Consecutive trees with their history."""

    text: bytes  # JSON
    numbers: bytes  # little-endian doubles: each tree's values, then its weights


def encode(updates: Sequence[TreeUpdate], records: Sequence[IterationRecord]) -> _Chunk:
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
    categories, floats, one_hots = split.tensor
    tensor = categories, [(s.feature, s.border) for s in floats], [(s.feature, s.code) for s in one_hots]
    return "ctr", tensor, split.ctr, split.border


def _split_from(kind: str, *fields: Any) -> Split:
    if kind != "ctr":
        return FloatSplit(*fields) if kind == "float" else OneHotSplit(*fields)
    (categories, floats, one_hots), ctr, border = fields
    tensor = Tensor(tuple(categories), tuple(FloatSplit(*s) for s in floats), tuple(OneHotSplit(*s) for s in one_hots))
    return CtrSplit(tensor, Ctr(*ctr), border)
