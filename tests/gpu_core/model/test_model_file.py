import copy
import hashlib
import json
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from gpu_core.errors import InvalidInput
from gpu_core.model.file import MAGIC, PREFIX, VERSION, Header
from gpu_core.model.trees import FloatSplit, Tree
from gpu_core.objectives.labels import Label, Labels
from gpu_core.trained_model import Model, load_model
from tests.gpu_core.random_models import RandomStage, random_table

LEARN, NEW = random_table(0, 80), random_table(1, 20, unseen=2)


@pytest.fixture(scope="module")
def model() -> Model:
    return RandomStage.grow(LEARN, [0, 3, 4], dimensions=3).model()


@pytest.fixture
def path(tmp_path: Path, model: Model) -> Path:
    model.save(tmp_path / "model")
    return tmp_path / "model"


def unpack(path: Path) -> tuple[Any, bytes]:
    data = path.read_bytes()
    end = PREFIX.size + PREFIX.unpack_from(data)[2]
    return json.loads(data[PREFIX.size : end]), data[end:-32]


def repack(path: Path, header: Any, body: bytes, version: int = VERSION) -> None:
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    content = PREFIX.pack(MAGIC, version, len(text)) + text + body
    path.write_bytes(content + hashlib.sha256(content).digest())


def is_refused(path: Path) -> bool:
    """A file that loads must also predict, and save."""
    try:
        loaded = load_model(path)
    except InvalidInput:
        return True
    assert len(loaded.predict(NEW)) == len(NEW)
    assert len(loaded.fingerprint) == 64
    return False


def test_a_loaded_model_is_the_one_that_was_saved(path: Path) -> None:
    model = replace(
        RandomStage.grow(LEARN, [0, 6, 6, 6, 16], nan_mode="Max").model(),
        params={"depth": 6},
        history={"learn": [{"RMSE": 0.1}]},
        metrics={"eval": {"AUC": None}},
        group_id="query",
        group_weight="importance",
        column_order=("b", "a"),
    )
    model.save(path)
    saved, loaded = path.read_bytes(), load_model(path)
    np.testing.assert_array_equal(loaded.predict_raw(NEW), model.predict_raw(NEW))
    np.testing.assert_array_equal(loaded.stages[0].trees[2].leaf_weights, model.stages[0].trees[2].leaf_weights)
    assert (loaded.params, loaded.history, loaded.metrics) == (model.params, model.history, model.metrics)
    assert (loaded.group_id, loaded.group_weight, loaded.column_order) == ("query", "importance", ("b", "a"))
    assert loaded.fingerprint == model.fingerprint
    loaded.save(path)
    assert path.read_bytes() == saved


def test_every_field_of_a_model_has_a_place_in_the_file() -> None:
    in_function = {"stages", "columns", "loss", "output", "labels", "baseline"}
    in_header = Header.model_fields.keys() - {"function", "leaf_weights"}
    assert {field.name for field in fields(Model)} == in_function | in_header


@pytest.mark.parametrize("classes", [("1", "0"), (False, True), (0, 2**64 - 1), (0.0, 1.0)])
def test_labels_keep_their_type_in_the_file(path: Path, classes: tuple[Label, ...]) -> None:
    replace(RandomStage.grow(LEARN, []).model(), loss="Logloss", output="binary", labels=Labels(classes)).save(path)
    assert repr(load_model(path).classes) == repr(classes)


def test_levels_that_no_tree_reads_are_left_out(path: Path) -> None:
    stump = Tree((FloatSplit(0, 0.5),), np.ones((2, 1)), np.ones(2))
    replace(RandomStage.grow(LEARN, []), trees=[stump]).model().save(path)
    assert [feature.cardinality for feature in load_model(path).stages[0].space.categorical] == [0, 0, 0, 0]


def test_the_fingerprint_follows_only_what_the_model_computes(model: Model) -> None:
    described = replace(model, target="other", params={"thread_count": 7}, history={"a": 1}, metrics={"b": 2})
    reordered = RandomStage.grow(LEARN.select(LEARN.column_names[::-1]), [0, 3, 4], dimensions=3).model()
    assert described.fingerprint == reordered.fingerprint == model.fingerprint

    stage = model.stages[0]
    nudged = replace(stage.trees[0], leaf_values=np.nextafter(stage.trees[0].leaf_values, 9))
    recounted = {tensor: replace(table, counts=table.counts + 1) for tensor, table in stage.ctr_tables.items()}
    others = [
        replace(model, labels=Labels(("0", "1", "2"))),
        replace(model, stages=[replace(stage, bias=stage.bias + 1)]),
        replace(model, stages=[replace(stage, trees=[nudged, *stage.trees[1:]])]),
        replace(model, stages=[replace(stage, ctr_tables=recounted)]),
    ]
    assert len({other.fingerprint for other in [model, *others]}) == 5


def test_another_kind_of_file_or_a_later_version_is_named_as_such(path: Path) -> None:
    repack(path, *unpack(path), version=VERSION + 1)
    with pytest.raises(InvalidInput, match=f"format version {VERSION + 1}"):
        load_model(path)
    path.write_text("a,b\n1,2\n")
    with pytest.raises(InvalidInput, match="not a Boostyard model"):
        load_model(path)


def test_a_cut_or_altered_file_is_refused(path: Path) -> None:
    data = path.read_bytes()
    for position in [*range(40), *range(40, len(data), 499)]:
        path.write_bytes(data[:position])
        assert is_refused(path)
        path.write_bytes(data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :])
        assert is_refused(path)


def alterations(node: Any) -> Iterator[Any]:
    """Copies of a JSON value, each with one integer changed or one list shortened."""
    if type(node) is int:
        yield from (node + 8, 10**30)
    elif isinstance(node, dict | list):
        if isinstance(node, list) and node:
            yield node[:-1]
        for key in node if isinstance(node, dict) else range(len(node)):
            for altered in alterations(node[key]):
                copied = copy.copy(node)
                copied[key] = altered
                yield copied


def test_a_wrong_index_or_shape_under_a_right_checksum_is_refused_or_harmless(path: Path) -> None:
    header, body = unpack(path)
    refusals = []
    for altered in alterations(header):
        repack(path, altered, body)
        refusals.append(is_refused(path))
    assert np.mean(refusals) > 0.8


def test_wrong_arrays_under_a_right_checksum_are_refused_or_harmless(path: Path) -> None:
    header, body = unpack(path)
    refusals = []
    for position in range(0, len(body), 43):
        repack(path, header, body[:position] + b"\xff" + body[position + 1 :])
        refusals.append(is_refused(path))
    assert np.mean(refusals) > 0.5
