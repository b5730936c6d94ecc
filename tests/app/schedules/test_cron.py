"""When schedules fire. Berlin's clocks went forward on 30 March 2025 and back on 26 October, both at 01:00 UTC."""

from datetime import datetime

import pytest

from app.schedules.request import check_cron, describe_cron, next_tick


def ticks(cron: str, after: str, count: int) -> list[str]:
    moments = [datetime.fromisoformat(f"2025-{after}Z")]
    for _ in range(count):
        moments.append(next_tick(cron, "Europe/Berlin", moments[-1]))
    return [f"{moment:%m-%dT%H:%M}" for moment in moments[1:]]


def test_weekly_tick_keeps_its_local_time_across_a_change() -> None:
    assert ticks("0 3 * * 1", "03-20T00:00", 2) == ["03-24T02:00", "03-31T01:00"]


def test_skipped_time_fires_as_the_clocks_change() -> None:
    assert ticks("30 2 * * *", "03-29T12:00", 2) == ["03-30T01:00", "03-31T00:30"]


def test_repeated_time_fires_once() -> None:
    assert ticks("30 2 * * *", "10-25T12:00", 2) == ["10-26T00:30", "10-27T01:30"]
    assert ticks("30 2 * * *", "10-26T01:10", 1) == ["10-27T01:30"]


def test_hourly_tick_fires_in_both_passes_of_a_repeated_hour() -> None:
    assert ticks("0 * * * *", "10-25T23:30", 3) == ["10-26T00:00", "10-26T01:00", "10-26T02:00"]


@pytest.mark.parametrize("cron", ["", "weekly", "* * * * * *", "61 * * * *", "0 0 30 2 *", "*/0 * * * *"])
def test_expression_that_cannot_fire_is_refused_with_an_example(cron: str) -> None:
    with pytest.raises(ValueError, match="Mondays at 03:00"):
        check_cron(cron)


def test_schedule_is_described_in_words() -> None:
    assert describe_cron("0 3 * * 1", "Europe/Berlin") == "At 03:00 on Monday (Europe/Berlin)"
