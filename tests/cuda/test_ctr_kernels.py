"""CTR columns equal Numba's. Each back end numbers keys in its own way, so the columns speak for the keys."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pytest
from numpy.random import Generator
from numpy.typing import NDArray

from gpu_core.backends.cuda import ctrs
from gpu_core.backends.cuda.device import Device
from gpu_core.backends.interface import Backend, BinTest, CtrGrid, CtrInputs, CtrKind
from tests.cuda.comparison import Steps, assert_same_bits

CODE_COUNTS = [3, 200, 5000, 70_000]
EVERY_KIND = [
    (CtrKind.BORDERS, 0, 0.0),
    (CtrKind.BORDERS, 0, 0.5),
    (CtrKind.BORDERS, 1, 1.0),
    (CtrKind.COUNTER, 0, 0.0),
    (CtrKind.BUCKETS, 0, -0.3),
    (CtrKind.BUCKETS, 2, 2.0),
]
SPLIT = -1


def build_columns(
    learn_count: int,
    eval_count: int,
    base: Sequence[int] = (),
    columns: Sequence[tuple[CtrKind, int, float]] = EVERY_KIND,
    pinned: bool = False,
) -> Steps:
    """Every feature on two permutations, combined with the features and splits of `base`."""

    def steps(backend: Backend, random: Generator) -> Iterator[NDArray[Any]]:
        rows = learn_count + eval_count
        codes = [(random.random(rows) ** 6 * count).astype(np.min_scalar_type(count)) for count in CODE_COUNTS]
        inputs = CtrInputs(
            backend.store_codes(codes, CODE_COUNTS, pinned),
            backend.upload(np.array([random.permutation(learn_count) for _ in range(2)], np.uint32)),
            backend.upload(random.integers(3, size=learn_count, dtype=np.int32)),
        )
        keys = None
        for feature in base:
            test = BinTest(backend.upload(random.integers(9, size=(rows, 4), dtype=np.uint8)), 2, 3, 5)
            keys = (
                backend.split_keys(keys, test) if feature == SPLIT else backend.extend_keys(keys, inputs.codes, feature)
            )
        grid = CtrGrid(
            np.array([(kind, target_class, 255) for kind, target_class, _ in columns], np.int32),
            np.array([(prior, 1.0, 0.05, 270.0) for _, _, prior in columns], np.float32),
        )
        pairs = [(feature, permutation) for feature in range(len(codes)) for permutation in range(2)]
        slots = random.permutation(len(pairs) * -(-len(columns) // 4)).reshape(len(pairs), -1)
        packs = backend.empty((slots.size, rows, 4), np.uint8)
        yield backend.build_ctrs(keys, inputs, grid, np.hstack([pairs, slots]).astype(np.int32), packs)
        yield backend.download(packs)

    return steps


@pytest.mark.parametrize(("learn_count", "eval_count"), [(1, 0), (64, 0), (33, 500), (4500, 701)])
def test_simple_ctrs_equal_numba(device: Device, learn_count: int, eval_count: int) -> None:
    assert_same_bits(device, build_columns(learn_count, eval_count))


@pytest.mark.parametrize("base", [[0], [SPLIT, SPLIT], [0, SPLIT, 1], [3, 2, SPLIT]], ids=str)
def test_ctrs_of_combinations_equal_numba(device: Device, base: list[int]) -> None:
    assert_same_bits(device, build_columns(1500, 200, base))


def test_counter_alone_equals_numba(device: Device) -> None:
    assert_same_bits(device, build_columns(300, 50, columns=[(CtrKind.COUNTER, 0, 0.0)]))


def test_codes_in_pinned_memory_give_the_same_ctrs(device: Device) -> None:
    assert_same_bits(device, build_columns(300, 50, base=[1], pinned=True))


def test_tasks_taken_a_few_at_a_time_give_the_same_ctrs(device: Device, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(ctrs, "_ROWS_PER_BATCH", 3 * 350)
    assert_same_bits(device, build_columns(300, 50))


def test_ctrs_of_enough_rows_to_fill_a_card_equal_numba(card: Device) -> None:
    assert_same_bits(card, build_columns(2_000_000, 100_000, base=[3, 2]))
