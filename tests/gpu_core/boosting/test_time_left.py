"""The predicted finish, on made-up tree times and a fake clock."""

import numpy as np
import pytest

from gpu_core.boosting.history import History, IterationRecord
from tests.gpu_core.boosting.test_history import options_for

TREES = np.arange(1000)
CLOSING = 5


def timed(seconds, restored=()) -> list[IterationRecord]:
    now = [0.0]
    history = History(options_for({"iterations": len(restored) + len(seconds)}), False, clock=lambda: now[0])
    for record in restored:
        history.restore(record)
    now[0] = 7.0
    history.start()
    for each in seconds:
        now[0] += each
        history.add({}, {})
    return history.records


@pytest.mark.parametrize(
    ("pace", "tolerance"),
    [
        pytest.param(np.ones(1000), 0.01, id="steady"),
        pytest.param(1 + 3 * np.exp(-TREES / 80), 0.03, id="a cache that fills"),
        pytest.param(2 - np.exp(-TREES / 100), 0.03, id="trees that turn to CTRs"),
        pytest.param(1 + TREES / 2000, 0.1, id="ever slower"),
        pytest.param(1 + 10 * (TREES % 10 == 0), 0.03, id="a metric every ten trees"),
        pytest.param(np.where(TREES < 300, 1, 2), 0.05, id="a neighbour arrives"),
    ],
)
def test_median_error_after_a_fifth_is_a_small_share_of_the_run(pace, tolerance) -> None:
    seconds = pace * np.random.default_rng(0).gamma(25, 1 / 25, len(pace))
    length = seconds.sum() + CLOSING * pace[-10:].mean()
    errors = [abs(record.elapsed_seconds + record.remaining_seconds - length) for record in timed(seconds)[200:]]
    assert np.median(errors) < tolerance * length


@pytest.mark.parametrize("waits", [{0: 6000}, {0: 50, 1: 50}, {3: 40, 150: 40}, {190: 5000, 260: 20}])
def test_compilation_and_pauses_leave_the_estimate_alone(waits) -> None:
    records = timed([1 + waits.get(tree, 0) for tree in TREES])
    assert [record.remaining_seconds for record in records[2:]] == [999 - tree + CLOSING for tree in TREES[2:]]
    assert records[-1].elapsed_seconds == 1000 + sum(waits.values())


def test_a_resumed_run_goes_by_its_own_pace() -> None:
    records = timed([30, 2, 2, 2], restored=timed([9] * 6))
    assert [record.remaining_seconds for record in records[7:]] == [2 * (left + CLOSING) for left in (2, 1, 0)]
    assert records[-1].elapsed_seconds == 54 + 36


def test_after_an_early_stop_only_the_closing_work_is_left() -> None:
    history = History(
        options_for({"iterations": 1000, "early_stopping_rounds": 1}), False, clock=iter(range(9)).__next__
    )
    records = [history.add({}, {"RMSE": value}) for value in (1, 2)]
    assert [record.remaining_seconds for record in records] == [999 + CLOSING, CLOSING]


@pytest.mark.parametrize("best", [150, 1200])
def test_the_default_guesses_where_training_will_stop(best) -> None:
    history = History(options_for({"depth": 6}), False, clock=iter(range(9999)).__next__)
    while not history.overfitted:
        share = (len(history.records) + 1) / best
        history.add({}, {"RMSE": 1 / (share + 0.05) + share / 1.05**2})
    halfway = history.records[best // 2]
    assert 0.6 < (halfway.elapsed_seconds + halfway.remaining_seconds) / len(history.records) < 1.6
