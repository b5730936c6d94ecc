"""Judging counts against a model's training rows."""

import numpy as np
import pyarrow as pa
import pytest

from app.monitoring.drift import DriftTest
from app.monitoring.reference import summarize_training
from gpu_core import train
from gpu_core.api.scoring import FIRST_KNOWN, MISSING, NOVEL
from gpu_core.api.tables import Rows

pytestmark = pytest.mark.filterwarnings("ignore::gpu_core.DataWarning")

QUICK = {"iterations": 40, "learning_rate": 0.2, "depth": 4, "thread_count": 1}


def shoppers(count, seed=0, first=0):
    random = np.random.default_rng(seed)
    age, spend = random.integers(18, 80, count), random.lognormal(3, 1, count)
    plan = random.choice(["basic", "plus", "family"], count, p=[0.6, 0.3, 0.1])
    score = (45 - age) / 12 + np.log(spend) - 3 + (plan == "basic")
    return pa.table(
        {
            "number": first + np.arange(count),
            "age": age,
            "spend": pa.array(spend, mask=random.random(count) < 0.03),
            "bonus": (random.random(count) < 0.1) * random.uniform(1, 2, count),
            "plan": plan,
            "town": [f"town {each}" for each in random.zipf(1.3, count)],
            "bought": score + random.logistic(size=count) > 2,
        }
    )


class Watched:
    def __init__(self, table, target="bought", time_column=None, **params):
        self.model = train(table, target, QUICK | params).model
        self.test = DriftTest(self.model, summarize_training(self.model, table, time_column))

    def counts(self, table):
        inputs = self.model.reader.read(Rows(table))
        return self.model.value_counter.count(inputs, self.model.score(inputs))

    def drifted(self, table):
        counts = self.counts(table)
        names = [column.name for column in self.test.columns(counts) if column.drifted]
        assert sorted(names) == sorted(self.test.drifted_columns(counts))
        return names + ["the score"] * self.test.score(counts).drifted


@pytest.fixture(scope="module")
def watched():
    return Watched(shoppers(3000))


def changed(table, **columns):
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def test_counts_are_those_of_plain_numpy_and_add_up(watched):
    training, rows = shoppers(3000), shoppers(500, seed=1)
    spend = rows["spend"].to_numpy() * 30
    rows = changed(rows, spend=spend, plan=["basic"] * 400 + [None] * 30 + ["gold"] * 70)
    counts = watched.model.value_counter.parts(watched.counts(rows))
    low, high = np.nanmin(training["spend"]), np.nanmax(training["spend"])
    assert counts.columns["spend"][[MISSING, NOVEL]].tolist() == [
        np.isnan(spend).sum(),
        ((spend < low) | (spend > high)).sum(),
    ]
    assert counts.columns["plan"].tolist() == [30, 70, 400, 0, 0]
    assert {each.sum() for each in (counts.scores, *counts.columns.values())} == {500}
    assert counts.sums[0] == pytest.approx(watched.model.predict_proba(rows)[:, 1].sum())
    assert watched.counts(rows[:123]) + watched.counts(rows[123:]) == pytest.approx(watched.counts(rows))
    assert not watched.model.value_counter.parts(watched.counts(training)).columns["spend"][NOVEL]
    assert len(counts.columns["age"]) > FIRST_KNOWN + 7


def test_unchanged_traffic_raises_no_alarm_in_small_windows_or_a_large_one(watched):
    traffic = shoppers(60_000, seed=1, first=10**6)
    windows = [watched.counts(traffic.slice(start, 200)) for start in range(0, len(traffic), 200)]
    alarms = sum(bool(watched.test.drifted_columns(each) or watched.test.score(each).drifted) for each in windows)
    assert alarms <= 1
    million = 17 * sum(windows)
    assert not watched.test.drifted_columns(million) and not watched.test.score(million).drifted


@pytest.mark.parametrize("name", ["age", "spend", "bonus"])
@pytest.mark.parametrize("factor", [100, 0.01, np.nan])
def test_a_changed_unit_or_a_blank_column_is_found_in_200_rows(watched, name, factor):
    rows = shoppers(200, seed=2)
    rows = changed(rows, **{name: rows[name].to_numpy() * factor})
    assert set(watched.drifted(rows)) - {"the score"} == {name}


def test_the_reason_names_the_change_with_both_shares(watched):
    rows = shoppers(200, seed=2)
    first = watched.test.columns(watched.counts(changed(rows, plan=["gold"] * 50 + rows["plan"][50:].to_pylist())))[0]
    assert first.reason == "Column 'plan' is unseen in 25% of the rows, against 0% in training."
    assert [each.label for each in first.bins] == ["basic", "plus", "family", "unseen"]
    assert sum(each.share for each in first.bins) == pytest.approx(sum(each.training_share for each in first.bins))


def test_other_customers_move_the_score_and_the_column_that_matters_comes_first(watched):
    rows = shoppers(1500, seed=3)
    rows = rows.filter(rows["age"].to_numpy() < 40)
    assert watched.drifted(changed(rows, bonus=pa.nulls(len(rows), pa.float64()))) == ["age", "bonus", "the score"]


def test_a_change_that_is_certain_but_small_is_no_drift(watched):
    rows = shoppers(50_000, seed=4)
    assert not watched.drifted(changed(rows, spend=rows["spend"].to_numpy() * 1.1))


def test_dates_ids_and_calendar_parts_drift_only_by_going_blank():
    def table(count, first, days):
        rows, random = shoppers(count, seed=first, first=first), np.random.default_rng(1)
        when = np.datetime64("2024-01-01") + random.choice(days, count)
        return changed(
            rows,
            when=when,
            month=when.astype("M8[M]").astype(int) % 12 + 1,
            shopId=first + random.integers(0, 20, count),
            hours_per_week=random.integers(20, 50, count),
            number=random.permutation(rows["number"]),
        )

    watched, later = Watched(table(2000, 0, range(180))), table(400, 5000, [300])
    assert not watched.drifted(later)
    broken = changed(later, when=pa.nulls(400, pa.date32()), hours_per_week=later["hours_per_week"].to_numpy() * 60)
    assert set(watched.drifted(broken)) - {"the score"} == {"when", "hours_per_week"}


def test_a_column_may_stray_as_far_as_it_did_in_the_course_of_training():
    def table(days):
        rows = shoppers(len(days), seed=len(days))
        heat = 15 + 10 * np.sin(days / 58) + np.random.default_rng(0).normal(size=len(days))
        return changed(rows, when=np.datetime64("2024-01-01") + days, heat=heat)

    watched, summer = Watched(table(np.random.default_rng(0).integers(0, 730, 6000))), table(np.full(300, 800))
    assert not watched.drifted(summer)
    assert watched.drifted(changed(summer, heat=summer["heat"].to_numpy() * 1.8 + 32)) == ["heat"]


@pytest.mark.parametrize(
    ("target", "loss", "output"),
    [
        ("age", "Poisson", "prediction"),
        ("age", "MultiQuantile:alpha=0.1,0.9", "prediction of 0."),
        ("age", "RMSEWithUncertainty", "prediction of "),
        ("plan", "MultiClass", "probability of "),
        (["age", "bonus"], "MultiRMSE", "prediction of "),
    ],
)
def test_the_score_of_any_kind_of_model_is_judged(target, loss, output):
    def table(count, seed):
        rows = shoppers(count, seed)
        return changed(rows, hint=rows["age"].to_numpy() + 40.0 * (rows["plan"].to_numpy() == "plus"))

    watched, rows = Watched(table(1500, 0), target, loss_function=loss), table(1000, 1)
    assert not watched.drifted(rows)
    score = watched.test.score(watched.counts(rows.filter(rows["hint"].to_numpy() > 80)))
    assert score.drifted and score.output.startswith(output)
    assert sum(each.share for each in score.bins) == pytest.approx(1)
