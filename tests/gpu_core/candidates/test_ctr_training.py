"""Training with target statistics: the memory budget, the saved tables, the options and the profile."""

import re
from typing import get_args

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import Callback, InvalidInput, load_model, train
from gpu_core.errors import NotEnoughMemory
from gpu_core.model.trees import CtrSplit
from gpu_core.options.ctr_descriptions import CtrType
from tests.gpu_core.seeded_tables import mixed_table


class TreeCounter(Callback):
    trees = 0

    def after_iteration(self, record):
        self.trees += 1


def wide_table(loss, rows):
    """Four features with CTRs, so that a level has more combinations than a tiny budget holds."""
    table, random = mixed_table(loss, rows), np.random.default_rng(5)
    for size in (4, 11):
        table = table.append_column(f"of{size}", [random.integers(size, size=rows).astype(str)])
    return table


def least_budget(table, params, callbacks=()):
    with pytest.raises(NotEnoughMemory, match="used_ram_limit is 1kb") as refusal:
        train(table, "y", params | {"used_ram_limit": "1kb"}, callbacks=callbacks)
    return re.search(r"at least (\d+[km]b)", str(refusal.value))[1]


def ctr_splits(model):
    return [split for tree in model.stages[0].trees for split in tree.splits if isinstance(split, CtrSplit)]


@pytest.mark.parametrize("boosting_type", ["Plain", "Ordered"])
@pytest.mark.parametrize("ctrs", [["Borders", "Counter"], list(get_args(CtrType))], ids=["default", "every type"])
def test_budget_and_threads_do_not_change_the_model(boosting_type, ctrs):
    table, models = wide_table("Logloss", 3000), []
    for threads in (1, 2):
        params = {"iterations": 6, "boosting_type": boosting_type, "combinations_ctr": ctrs, "thread_count": threads}
        for limit in (least_budget(table, params), "4gb"):
            models.append(train(table, "y", params | {"used_ram_limit": limit}).model)
    assert any(len(split.tensor.categories) > 1 for split in ctr_splits(models[0]))
    assert len({model.fingerprint for model in models}) == 1


@pytest.mark.parametrize("complexity", [1, 4])
def test_small_budget_fails_before_the_first_tree_and_names_the_least_that_will_do(complexity):
    table, params, counter = (
        mixed_table("RMSE", 2000),
        {"iterations": 2, "max_ctr_complexity": complexity},
        TreeCounter(),
    )
    least = least_budget(table, params, [counter])
    assert counter.trees == 0
    train(table, "y", params | {"used_ram_limit": least}, callbacks=[counter])
    assert counter.trees == 2
    with pytest.raises(NotEnoughMemory):
        train(table, "y", params | {"used_ram_limit": f"{int(least.removesuffix('kb')) - 1}kb"})


@pytest.mark.parametrize("boosting_type", ["Plain", "Ordered"])
@pytest.mark.parametrize("ctr_type", get_args(CtrType))
def test_eval_metric_is_that_of_predict_with_unseen_and_missing_categories(ctr_type, boosting_type):
    table = mixed_table("RMSE", 1200)
    large, small = table["large"].to_pylist(), table["small"].to_pylist()
    large[::17] = [None] * len(large[::17])
    large[1000::5], small[1001::5], small[1002::5] = ["unseen"] * 40, [None] * 40, ["unseen"] * 40
    table = table.drop_columns(["large", "small"]).append_column("large", [large]).append_column("small", [small])
    params = {"iterations": 12, "learning_rate": 0.3, "boosting_type": boosting_type, "use_best_model": False}
    params |= {"simple_ctr": [ctr_type], "combinations_ctr": [ctr_type], "model_size_reg": 0}
    result = train(table[:1000], "y", params, eval_set=table[1000:])

    assert {split.ctr.type for split in ctr_splits(result.model)} == {ctr_type}
    assert any(split.tensor.categories[1:] or any(split.tensor[1:]) for split in ctr_splits(result.model))
    errors = result.model.predict(table[1000:]) - table["y"].to_numpy()[1000:]
    # Training sums the squares in fixed point.
    assert result.history.records[-1].eval["RMSE"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-9)


def test_saved_model_holds_only_the_tables_its_trees_use(tmp_path):
    params = {"iterations": 40, "learning_rate": 0.9, "simple_ctr": ["Borders", "FloatTargetMeanValue"]}
    train(wide_table("RMSE", 600), "y", params, eval_fraction=0.3).model.save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    splits, tables = ctr_splits(model), model.stages[0].ctr_tables

    assert model.tree_count < 40  # the dropped trees' tables must go too
    assert splits
    assert set(tables) == {split.tensor for split in splits}
    with_sums = {tensor for tensor, table in tables.items() if table.sums is not None}
    assert with_sums == {split.tensor for split in splits if split.ctr.type == "FloatTargetMeanValue"}


def test_profile_adds_up_and_leaves_the_model_alone():
    table, params = mixed_table("Logloss", 1000), {"iterations": 5, "task_type": "CPU"}
    plain, profiled = train(table, "y", params), train(table, "y", params | {"detailed_profile": True})
    stages = {stage.name: stage for stage in profiled.profile.stages}

    assert plain.profile is None
    assert profiled.model.fingerprint == plain.model.fingerprint
    assert {"quantization", "ctr_keys", "ctr_values", "histograms", "leaf_values", "model"} <= set(stages)
    assert all(stage.seconds >= 0 for stage in stages.values())
    assert sum(stage.seconds for stage in stages.values()) == pytest.approx(profiled.profile.seconds)
    assert stages["score_updates"].calls == 5
    assert profiled.profile.peak_host_bytes > 0
    assert profiled.profile.peak_device_bytes is None


def test_per_feature_ctr_takes_a_name_or_an_index():
    table, params = mixed_table("RMSE", 1500), {"iterations": 20, "learning_rate": 0.3, "max_ctr_complexity": 1}
    by_name, by_index = (
        train(table, "y", params | {"per_feature_ctr": [f"{feature}:FloatTargetMeanValue"]}).model
        for feature in ("large", table.column_names.index("large"))
    )
    features = by_name.stages[0].space.categorical
    used = {(features[split.tensor.categories[0]].column, split.ctr.type) for split in ctr_splits(by_name)}

    assert by_index.fingerprint == by_name.fingerprint
    assert ("large", "FloatTargetMeanValue") in used
    assert used <= {("large", "FloatTargetMeanValue"), ("small", "Borders"), ("small", "Counter")}


@pytest.mark.parametrize("feature", ["a", "0"])
def test_per_feature_ctr_is_refused_for_a_numeric_column(feature):
    with pytest.raises(InvalidInput, match="categorical"):
        train(mixed_table("RMSE", 200), "y", {"per_feature_ctr": [f"{feature}:Counter"]})


@pytest.mark.slow
def test_a_million_distinct_values_train_under_a_limit():
    random = np.random.default_rng(0)
    many = np.append(np.arange(1_000_000), random.integers(1000, size=200_000))
    few = random.integers(8, size=len(many))
    target = 2 * random.normal(size=1_000_000)[many] * (many < 1000) + few / 8
    table = pa.table({"many": pa.array(many).cast(pa.string()), "few": few.astype(str), "y": target})
    params = {"iterations": 3, "depth": 4, "thread_count": 2, "model_size_reg": 0, "used_ram_limit": "256mb"}
    result = train(table, "y", params)

    # The values of one row each are trained on, and then left out.
    assert max(len(ctrs.counts) for ctrs in result.model.stages[0].ctr_tables.values()) >= 1000
    assert result.history.records[-1].learn["RMSE"] < result.history.records[0].learn["RMSE"]
