import numpy as np
import pyarrow as pa
import pytest

from gpu_core.dataset.folds import Fold
from gpu_core.dataset.roles import Roles
from gpu_core.errors import InvalidInput
from gpu_core.training.plan import plan_training

RANDOM = np.random.default_rng(0)
TABLE = pa.table(
    {
        "x": RANDOM.normal(size=120),
        "day": RANDOM.permutation(120),
        "shop": RANDOM.integers(0, 12, 120),
        "y": RANDOM.permutation(120) < 12,
    }
)


def folds(column, count=4, params=None, **roles):
    """The column's values in each fold's learn rows and eval rows."""
    plans = [plan_training(TABLE, Roles("y", **roles), params or {}, fold=Fold(n, count)) for n in range(count)]
    return [(plan.learn.column(column).to_pylist(), plan.eval.column(column).to_pylist()) for plan in plans]


def test_every_row_is_held_out_once_and_every_fold_has_its_share_of_each_class():
    assert all(sorted(learn + held) == list(range(120)) for learn, held in folds("day"))
    assert sorted(day for _, held in folds("day") for day in held) == list(range(120))
    assert [(len(held), sum(held)) for _, held in folds("y")] == [(30, 3)] * 4
    assert folds("day") != folds("day", params={"random_seed": 1})


@pytest.mark.parametrize("time_column", [None, "day"])
def test_no_group_is_divided(time_column):
    for learn, held in folds("shop", group_id="shop", time_column=time_column):
        assert learn and held and set(learn).isdisjoint(held)


def test_by_time_a_fold_learns_only_from_earlier_rows():
    expected = [(list(range(end)), list(range(end, end + 30))) for end in (30, 60, 90)]
    assert folds("day", 3, time_column="day") == expected


def test_more_folds_than_groups_are_refused():
    with pytest.raises(InvalidInput, match="12 groups are too few for 13 folds"):
        folds("shop", 13, group_id="shop")
