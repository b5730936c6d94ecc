"""The level that is offered for a category that a model never saw."""

import pyarrow as pa

from gpu_core.features.categories import LevelMatcher, Levels


def matcher(*stages: list[str]) -> LevelMatcher:
    return LevelMatcher([Levels(pa.array(sorted(texts), pa.large_string())) for texts in stages], None)


def test_the_nearest_of_many_levels_is_found_in_any_stage():
    many = matcher([f"shop {number}" for number in range(5000)], ["Berlin", "zoo"])
    assert [many.nearest(text) for text in ("shop 3141x", "Berln", "zooo", "?")] == ["shop 3141", "Berlin", "zoo", None]


def test_a_column_that_was_always_missing_has_no_nearest_level():
    assert matcher([""]).nearest("a") is None
