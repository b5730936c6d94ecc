"""How a model recognises the rows that it trained on."""

import json

import numpy as np
import pyarrow as pa
import pytest

from boostyard.pipeline.models.training_rows import UnknownTrainingRows, store_training_rows, trained_on
from boostyard.pipeline.storage import Storage
from gpu_core.dataset.identities import row_identities
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import plan_training

MODEL = "mdl_1"


@pytest.fixture
def storage(tmp_path):
    return Storage(str(tmp_path))


def drawn(levels, rows, seed):
    """Two columns of so many levels each, and a target of noise."""
    random = np.random.default_rng(seed)
    a, b = random.integers(0, levels, (2, rows))
    return pa.table({"a": a, "b": b, "y": random.random(rows)})


def learn(storage, table):
    plan = plan_training(table, Roles("y"), {}, eval_fraction=0.2)
    store_training_rows(storage, MODEL, plan, None)
    return np.isin(np.arange(len(table)), plan.learn.numbers())


@pytest.mark.parametrize("same_dataset", [True, False])
def test_copies_of_training_rows_are_training_rows(storage, same_dataset):
    table = drawn(10**9, 500, 0)
    learned = learn(storage, table)
    longer = pa.concat_tables([table, table, drawn(10**9, 50, 1)])
    assert list(trained_on(storage, MODEL, longer, same_dataset=same_dataset)) == [*learned, *learned, *[False] * 50]


def test_rows_of_a_few_categories_are_recognised_only_in_their_own_dataset(storage):
    table, new = drawn(3, 500, 0), drawn(3, 100, 1)
    learned = learn(storage, table)
    assert list(trained_on(storage, MODEL, pa.concat_tables([table, new]))) == [*learned, *[False] * 100]
    with pytest.raises(UnknownTrainingRows, match="repeat by nature"):
        trained_on(storage, MODEL, new, same_dataset=False)


def test_matches_in_another_table_count_only_if_chance_does_not_explain_them(storage):
    table = drawn(100, 2000, 0)  # About a fifth of new rows equal one of these.
    learned = learn(storage, table)
    assert not trained_on(storage, MODEL, drawn(100, 1000, 1), same_dataset=False).any()
    assert list(trained_on(storage, MODEL, table[:300], same_dataset=False)) == list(learned[:300])


@pytest.mark.parametrize("levels", [3, 10**9])
def test_a_record_without_chance_shares_is_read(storage, levels):
    table, header = drawn(levels, 500, 0), {"version": 1, "complete": True, "columns": [["a", "b"]]}
    with storage.writing(f"models/{MODEL}/rows.npz") as path, path.open("wb") as file:
        np.savez(file, row_identities(table, ["a", "b"])[:400], header=json.dumps(header))
    assert list(trained_on(storage, MODEL, table)) == [True] * 400 + [False] * 100
