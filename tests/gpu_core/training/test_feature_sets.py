"""Model-based feature evaluation."""

import itertools

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import InvalidInput, train
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.boosting.snapshots import Snapshot, SnapshotError
from gpu_core.dataset.roles import Roles
from gpu_core.training.feature_evaluation import ExperimentDesign, _effect, evaluate_sets
from gpu_core.training.jackknife import Jackknife
from gpu_core.training.plan import plan_training
from gpu_core.training.reading import read_targets
from gpu_core.training.run import run_training
from tests.gpu_core.rankings import queries
from tests.gpu_core.seeded_tables import mixed_table
from tests.gpu_core.sharding import InProcess

SETS = {"number": ["a"], "category": ["large"], "both": ["a", "flag"]}


def plan_of(table=None, roles=None, fraction=0.3, init_model=None, **params):
    table = mixed_table("RMSE", 500) if table is None else table
    params = {"iterations": 8, "depth": 3, "learning_rate": 0.2, "thread_count": 1} | params
    return plan_training(table, roles or Roles("y"), params, eval_fraction=fraction, init_model=init_model)


def baseline_of(plan, design):
    design.check(plan)
    run_training(design.baseline(plan), snapshot=(snapshot := Snapshot()))
    return snapshot


def evaluate(plan, design, **named):
    return evaluate_sets(plan, design, baseline_of(plan, design), CpuBackend(), **named)


def planted(seed, rows=1500):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(5, rows))
    y = np.sin(2 * x[0]) + x[1] * x[2] + 0.7 * x[3] + rng.normal(size=rows)
    return pa.table(dict(zip(["x0", "x1", "x2", "useful", "noise"], x, strict=True)) | {"y": y})


@pytest.mark.slow
def test_over_twenty_seeds_a_planted_column_is_useful_and_noise_is_not():
    design = ExperimentDesign({"useful": ["useful"], "noise": ["noise"]})
    plans = (plan_of(planted(seed), iterations=60, learning_rate=0.1, depth=4, random_seed=seed) for seed in range(20))
    effects = [evaluate(plan, design).effects for plan in plans]
    assert sum(each["useful"].verdict == "useful" for each in effects) >= 18
    assert sum(each["noise"].verdict == "useful" for each in effects) <= 2


@pytest.mark.parametrize("metric", ["RMSE", "R2"])
def test_a_continuation_from_the_start_is_training_with_that_set_alone(metric):
    found = evaluate(
        plan_of(eval_metric=metric), ExperimentDesign(SETS, offset=8, experiment_count=2, experiment_size=3)
    )

    def score(*left_out):
        result = run_training(plan_of(eval_metric=metric, feature_weights=dict.fromkeys(left_out, 0)))
        return result.history.records[2].eval[metric]

    expected = score("a", "flag") - score("a", "flag", "large")
    assert found.effects["category"].changes[0] == pytest.approx(expected, rel=1e-9)
    assert found.effects["category"].verdict == "useful"


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"boosting_type": "Ordered"},
        {"grow_policy": "Lossguide"},
        {"monotone_constraints": {"a0": 1}},
        {"loss_function": "YetiRank"},
        {"loss_function": "PairLogitPairwise"},
        {"loss_function": "MultiClass"},
    ],
    ids=str,
)
def test_a_column_that_no_tree_can_use_changes_nothing_whatever_was_tried_before_it(params):
    table = queries(60, categorical=True)
    table = table.append_column("flat", pa.array(np.ones(len(table))))
    plan = plan_of(table, Roles("y", group_id="query"), **{"loss_function": "RMSE"} | params)
    effects = evaluate(plan, ExperimentDesign({"real": ["a0", "c25"], "flat": ["flat"]}, experiment_count=3)).effects
    assert any(effects["real"].changes)
    assert effects["flat"].changes == [0, 0, 0]
    assert (effects["flat"].low, effects["flat"].high, effects["flat"].verdict) == (0, 0, "inconclusive")


@pytest.mark.parametrize("params", [{}, {"max_ctr_complexity": 1}, {"grow_policy": "Depthwise"}], ids=str)
@pytest.mark.slow
def test_findings_do_not_depend_on_shards_or_on_the_sets_that_run_together(params):
    plan, design = plan_of(**params), ExperimentDesign(SETS, experiment_count=2)
    whole = evaluate(plan, design)
    assert evaluate(plan, design, cluster=InProcess(plan, 3)) == whole
    assert evaluate(plan, design, names=["both"]).effects == {"both": whole.effects["both"]}


def test_text_and_vectors_are_kept_from_the_baseline_and_found_useful():
    rng = np.random.default_rng(0)
    sides, x = rng.integers(0, 2, (2, 600)), rng.normal(size=600)
    words = [f"a {('poor', 'fine')[side]} day w{rng.integers(20)}" for side in sides[0]]
    vectors = (rng.normal(size=(600, 3)) + 3 * sides[1][:, None]).tolist()
    table = pa.table({"x": x, "words": words, "vector": vectors, "y": x + 3 * sides.sum(axis=0)})
    plan = plan_of(table, text_features=["words"], iterations=10)
    found = evaluate(plan, ExperimentDesign({"words": ["words"], "vector": ["vector"]}, experiment_size=1))
    assert found.baseline_score > 1.9  # the spread of the two steps, which x cannot explain
    assert [effect.verdict for effect in found.effects.values()] == ["useful", "useful"]


def test_a_baseline_that_stopped_before_the_offset_is_grown_on():
    design, shares = ExperimentDesign({"noise": ["noise"]}, offset=30), []
    plan = plan_of(planted(0, 200), iterations=30, learning_rate=1, early_stopping_rounds=1)
    assert len(baseline_of(plan, design).records) < 20
    found = evaluate(plan, design, progress=shares.append)
    assert found.effects == evaluate(plan_of(planted(0, 200), iterations=30, learning_rate=1), design).effects
    assert shares == sorted(shares) and shares[-1] == 1


def test_a_baseline_of_other_sets_is_refused():
    with pytest.raises(SnapshotError):
        evaluate_sets(
            plan_of(), ExperimentDesign(SETS), baseline_of(plan_of(), ExperimentDesign({"b": ["b"]})), CpuBackend()
        )


def interval_width(table, roles, shift, continuations):
    """Of a change that is the same in every continuation."""
    plan = plan_of(table, roles, fraction=0.5, loss_function="RMSE", eval_metric="MAE")
    y = read_targets(plan, plan.eval).target[None]
    values = Jackknife(plan).measure([y + 10, y + 10 + shift(y)])
    effect = _effect(np.tile(values[1] - values[0], (continuations, 1)), larger_is_better=False)
    return effect.high - effect.low, y.size


def test_repeating_a_continuation_on_the_same_rows_does_not_narrow_the_interval():
    table = pa.table({"x": np.arange(4000), "y": np.random.default_rng(0).normal(size=4000)})
    (few, rows), (many, _) = (interval_width(table, Roles("y"), lambda y: y, count) for count in (2, 200))
    assert many == pytest.approx(few)
    # Twenty blocks estimate a standard error to within about a sixth.
    assert few == pytest.approx(2 * 2.093 / np.sqrt(rows), rel=0.4)


def test_rows_of_one_group_count_as_one_piece_of_evidence():
    group = np.arange(4000) // 25
    table = pa.table({"x": np.arange(4000), "g": group, "y": np.random.default_rng(0).normal(size=160)[group]})
    width, rows = interval_width(table, Roles("y", group_id="g"), lambda y: y, 2)
    assert width == pytest.approx(2 * 2.093 / np.sqrt(rows / 25), rel=0.4)


def test_a_metric_that_hangs_on_one_eval_row_gives_no_interval():
    table = mixed_table("Logloss", 300)
    one_positive = table.slice(0, 50).set_column(6, "y", pa.array([1] + [0] * 49))
    plan = plan_training(table, Roles("y"), {"iterations": 4, "eval_metric": "AUC"}, eval_set=one_positive)
    effect = evaluate(plan, ExperimentDesign(SETS)).effects["number"]
    assert effect.change is not None and (effect.low, effect.high, effect.verdict) == (None, None, "inconclusive")


def test_default_sizes_follow_the_baseline():
    long, short = ExperimentDesign(SETS).schedule(1000, 1000), ExperimentDesign(SETS).schedule(3, 1000)
    assert (long.offset, long.size, long.starts) == (500, 10, range(500, 1000, 50))
    assert (short.offset, short.size, short.starts) == (20, 2, range(0, 20, 2))


def test_any_sizes_that_pass_the_check_give_continuations_that_fit():
    passed = 0
    for iterations in (2, 7, 40):
        plan = plan_of(iterations=iterations)
        for sizes in itertools.product([None, 0, 2, 30], [None, 1, 2, 15], [None, 0, 1, 12]):
            try:
                (design := ExperimentDesign(SETS, *sizes)).check(plan)
            except InvalidInput:
                continue
            passed += 1
            for best in (1, iterations):
                made = design.schedule(best, iterations)
                assert len(made.starts) >= 2 and 1 <= made.size <= made.starts.step
                assert made.starts[0] >= 0 and made.starts[-1] + made.size <= iterations
                got = made.offset, len(made.starts), made.size
                assert all(wanted in (None, value) for wanted, value in zip(sizes, got, strict=True))
    assert passed > 20


@pytest.mark.parametrize(
    ("design", "named", "words"),
    [
        (ExperimentDesign({}), {}, "no set of columns"),
        (ExperimentDesign({"\ud800": ["a"]}), {}, "name of readable text"),
        (ExperimentDesign({"s": []}), {}, "has no columns"),
        (ExperimentDesign({"s": ["larg"]}), {}, "not a feature.*large"),
        (ExperimentDesign({"s": ["y"]}), {}, "not a feature"),
        (ExperimentDesign({"s": ["a", "a"]}), {}, "more than once"),
        (ExperimentDesign(SETS), {"ignored_features": ["a"]}, "in ignored_features"),
        (ExperimentDesign(SETS), {"feature_weights": {"a": 0}}, "feature_weights is 0"),
        (ExperimentDesign(SETS | {"rest": ["b", "gaps", "small"]}), {}, "no other is left"),
        (ExperimentDesign(SETS, offset=9), {}, "cannot exceed iterations"),
        (ExperimentDesign(SETS, 6, 2, 4), {}, "need 8 trees, but offset is 6"),
        (ExperimentDesign(SETS), {"fraction": 0}, "at least 10 eval rows, and there are 0"),
        (
            ExperimentDesign({"s": ["a0"]}),
            {"table": queries(12), "roles": Roles("y", group_id="query")},
            "10 eval groups",
        ),
    ],
)
def test_what_cannot_be_evaluated_is_refused_with_the_reason(design, named, words):
    plan = plan_of(**named)
    with pytest.raises(InvalidInput, match=words):
        design.check(plan)


def test_a_column_of_the_init_model_cannot_be_evaluated():
    model = train(mixed_table("RMSE", 100), "y", {"iterations": 1}).model
    with pytest.raises(InvalidInput, match="init_model reads"):
        ExperimentDesign(SETS).check(plan_of(init_model=model))
