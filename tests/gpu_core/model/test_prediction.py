import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.errors import InvalidInput
from gpu_core.model.trees import Ctr, CtrSplit, FloatSplit, Split, Tensor, Tree
from gpu_core.objectives.labels import Label, Labels
from gpu_core.trained_model import Model, load_model
from tests.gpu_core.random_models import RandomStage, random_table

LEARN = random_table(0, 600)
NEW = pa.concat_tables([LEARN.slice(0, 100), random_table(1, 200, unseen=2)])


@pytest.fixture(scope="module")
def model() -> Model:
    return RandomStage.grow(LEARN, [4] * 10).model()


def stump(split: Split) -> Tree:
    return Tree((split,), np.array([[0.0], [1.0]]), np.ones(2))


@pytest.mark.parametrize(("dimensions", "nan_mode"), [(1, "Min"), (3, "Max")])
def test_scores_equal_the_slow_oracle_at_every_depth(dimensions: int, nan_mode: str) -> None:
    grown = RandomStage.grow(LEARN, [0, 1, 2, 6, 6, 8, 9, 0, 16], dimensions, nan_mode)
    np.testing.assert_array_equal(grown.model().predict_raw(NEW), grown.slow_scores(NEW))


@pytest.mark.parametrize("dimensions", [1, 4, 5])
def test_scores_do_not_depend_on_how_rows_and_trees_fill_the_kernels_groups(dimensions: int) -> None:
    grown = RandomStage.grow(LEARN, [8, 0, *[3] * 31], dimensions)
    model, expected = grown.model(), grown.slow_scores(NEW)
    for count in (1, 7, 8, 9, 128, 129, len(NEW)):
        np.testing.assert_array_equal(model.predict_raw(NEW[:count]), expected[:count])


def test_keys_wider_than_64_bits_stay_exact(tmp_path: Path) -> None:
    rng = np.random.default_rng(0)
    base = rng.integers(0, 2000, (400, 16))
    learn = pa.table({f"c{k:02}": base[np.arange(600) % 400, k].astype(str) for k in range(16)})
    # These rows differ from learn rows only in the first part of the key, or only in the last.
    near = [learn.set_column(k, learn.column_names[k], pa.array(np.roll(learn[k], 1))) for k in (0, 15)]
    new = pa.concat_tables([learn, *near])
    counter = Ctr("Counter", 0, 0.0, 1.0, 0.0, 3.0)
    trees = [stump(CtrSplit(Tensor(tuple(range(16))), counter, border)) for border in (0.5, 1.5)]
    grown = replace(RandomStage.grow(learn, []), trees=trees)
    grown.model().save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert [len(table.keys) for table in loaded.stages[0].ctr_tables.values()] == [4]
    np.testing.assert_array_equal(loaded.predict_raw(new), grown.slow_scores(new))


def test_a_feature_may_be_split_at_more_borders_than_a_byte_holds() -> None:
    borders = np.linspace(-2, 2, 700, dtype=np.float32).tolist()
    grown = replace(RandomStage.grow(LEARN, []), trees=[stump(FloatSplit(0, border)) for border in borders])
    np.testing.assert_array_equal(grown.model().predict_raw(NEW), grown.slow_scores(NEW))


def test_a_model_without_trees_predicts_its_bias() -> None:
    grown = RandomStage.grow(LEARN, [])
    assert grown.model().predict(NEW).tolist() == [grown.bias[0]] * len(NEW)


def test_stages_and_the_baseline_add_up() -> None:
    first, second = RandomStage.grow(LEARN, [3, 3]), RandomStage.grow(random_table(5, 100), [2])
    model = replace(first.model(), stages=[first.stage(), second.stage()], baseline=("start",))
    start = np.arange(len(NEW), dtype=float)
    scores = model.predict_raw(NEW.append_column("start", pa.array(start)))
    np.testing.assert_allclose(scores, start + first.slow_scores(NEW) + second.slow_scores(NEW), atol=1e-12)
    with pytest.raises(InvalidInput, match="'start' needs a finite number in row 3"):
        model.predict_raw(NEW.append_column("start", pa.array(start, mask=start == 2)))


def test_a_row_scores_the_same_alone_and_in_any_batch() -> None:
    model = RandomStage.grow(LEARN, [4] * 5, dimensions=3).model()
    alone = np.concatenate([model.predict_proba(NEW.slice(row, 1)) for row in range(len(NEW))])
    np.testing.assert_array_equal(model.predict_proba(pa.concat_tables([NEW] * 15)), np.tile(alone, (15, 1)))


def test_no_rows_give_no_scores(model: Model) -> None:
    assert model.predict(NEW.slice(0, 0)).shape == (0,)
    assert model.predict(pa.Table.from_batches([], NEW.schema)).shape == (0,)


def test_threads_can_share_a_model(model: Model) -> None:
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(model.predict, [NEW] * 8)), [model.predict(NEW)] * 8)


def test_columns_match_by_name_and_extra_ones_are_never_read(model: Model) -> None:
    columns = {"extra": [[1, 2]] * len(NEW), **dict(reversed(NEW.to_pydict().items()))}
    np.testing.assert_array_equal(model.predict(columns), model.predict(NEW))


def test_absent_and_mistyped_columns_are_named_at_once_and_so_is_a_repeated_one(model: Model) -> None:
    table = pa.table({"a": ["w1", "w2"], "b": [None, [1]], "d": ["w1", "w2"], "x": ["1.5", "n/k"], "y": [1, 2]})
    with pytest.raises(InvalidInput) as raised:
        model.predict(table)
    assert [(p.column, p.row) for p in raised.value.problems] == [("b", None), ("c", None), ("x", 2)]
    with pytest.raises(InvalidInput, match="Several columns are named 'y'"):
        model.predict(table.append_column("y", table["y"]))


def test_a_column_of_nothing_but_nulls_is_missing(model: Model) -> None:
    typed = pa.table({field.name: pa.nulls(2, field.type) for field in NEW.schema})
    np.testing.assert_array_equal(
        model.predict({name: [None, None] for name in NEW.column_names}), model.predict(typed)
    )


@pytest.mark.parametrize("classes", [("stay", "churn"), (False, True), (2**24, 2**24 + 1), (1, 2**64 - 1), (0.5, 2.0)])
def test_labels_keep_their_type_and_a_high_score_means_the_second(model: Model, classes: tuple[Label, Label]) -> None:
    classifier = replace(model, loss="Logloss", output="binary", labels=Labels(classes))
    labels, probabilities = classifier.outputs(np.array([-2.0, 3.0]))
    assert repr(labels.tolist()) == repr(list(classes))
    assert classifier.positive_label == classes[1]
    assert probabilities is not None
    np.testing.assert_allclose(probabilities, 1 / (1 + np.exp([[-2, 2], [3, -3]])), rtol=1e-11)


def test_multiclass_predicts_the_likeliest_class_even_from_huge_scores(model: Model) -> None:
    classifier = replace(model, loss="MultiClass", output="multiclass", labels=Labels(("z", "b", "a")))
    labels, probabilities = classifier.outputs(np.vstack([[0, 1e4, 0], np.log([1, 2, 5])]))
    assert labels.tolist() == ["b", "a"]
    assert probabilities is not None
    np.testing.assert_allclose(probabilities, np.array([[0, 8, 0], [1, 2, 5]]) / 8, atol=1e-11)


def test_cross_entropy_predicts_a_probability(model: Model) -> None:
    predictions = replace(model, loss="CrossEntropy", output="probability").predict(NEW)
    np.testing.assert_allclose(predictions, 1 / (1 + np.exp(-model.predict_raw(NEW))), rtol=1e-11)


def test_a_regression_has_no_probabilities(model: Model) -> None:
    with pytest.raises(InvalidInput, match="RMSE has no probabilities"):
        model.predict_proba(NEW)


def test_features_and_prediction_need_no_pandas() -> None:
    script = """
import datetime, sys
class WithoutPandas:
    def find_spec(self, name, path, target=None):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, WithoutPandas())
import pyarrow as pa
from tests.gpu_core.random_models import RandomStage, random_table
table = random_table(0, 60).append_column("t", pa.array([None, datetime.datetime(2024, 1, 1)] * 30))
table = table.append_column("u", pa.array([None, True, False] * 20))
print(len(RandomStage.grow(table, [6, 6]).model().predict(table.set_column(0, "a", table["x"]))))
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert run.stdout == "60\n", run.stderr
