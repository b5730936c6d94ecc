"""CTR columns equal Numba's. Each back end numbers keys in its own way, so the columns speak for the keys."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pytest
from numpy.random import Generator
from numpy.typing import NDArray

from gpu_core.backends.constants import CtrKind
from gpu_core.backends.contracts.ctrs import CtrGrid, CtrInputs
from gpu_core.backends.cuda import ctrs
from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device
from gpu_core.backends.interface import Backend
from tests.gpu_core.backends.cuda.comparison import Steps, assert_same_bits
from tests.gpu_core.backends.records import key_step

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


def random_inputs(
    backend: Backend, random: Generator, learn_count: int, rows: int, pinned: bool = False, unit: float = 2.0**-40
) -> CtrInputs:
    codes = [(random.random(rows) ** 6 * count).astype(np.min_scalar_type(count)) for count in CODE_COUNTS]
    return CtrInputs(
        backend.store_codes(codes, CODE_COUNTS, pinned),
        backend.upload(np.array([random.permutation(learn_count) for _ in range(2)], np.uint32)),
        backend.upload(random.integers(3, size=learn_count, dtype=np.int32)),
        backend.upload(random.integers(-(2**40), 2**40, size=learn_count)),
        unit,
    )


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
        inputs = random_inputs(backend, random, learn_count, rows, pinned)
        keys = backend.new_keys(len(base), rows)
        for number, feature in enumerate(base):
            bins = backend.upload(random.integers(9, size=rows, dtype=np.uint8))
            step = key_step(number - 1, feature, address=backend.address(bins), stride=1, low=3, high=5)
            backend.derive_keys(keys, number, inputs.codes, step)
        grid = CtrGrid(
            np.array([(kind, target_class, 255) for kind, target_class, _ in columns], np.int32),
            np.array([(prior, 1.0, 0.05, 270.0) for _, _, prior in columns], np.float32),
        )
        features, width = range(-1 if base else 0, len(CODE_COUNTS)), -(-len(columns) // 4)
        tasks = [(len(base) - 1, feature, permutation) for feature in features for permutation in range(2)]
        tasks = np.column_stack([tasks, random.permutation(len(tasks)) * width]).astype(np.int32)
        packs, counts = (
            backend.empty((len(tasks) * width, rows, 4), np.uint8),
            backend.upload(np.zeros(len(tasks) * width, np.int64)),
        )
        backend.build_ctrs(keys, inputs, grid, tasks, packs, counts)
        yield backend.download(counts)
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


def test_ctrs_of_enough_rows_to_fill_a_real_gpu_equal_numba(real_gpu: Device) -> None:
    assert_same_bits(real_gpu, build_columns(2_000_000, 100_000, base=[3, 2]))


def test_more_columns_than_one_pass_takes_equal_numba(device: Device) -> None:
    assert_same_bits(device, build_columns(300, 50, columns=[*EVERY_KIND * 5, *[(CtrKind.COUNTER, 0, 0.5)] * 5]))


def bin_values(learn_count: int, eval_count: int, unit: float, prior: tuple[float, float]) -> Steps:
    """The mean and the frequency of a pair of features, binned at some of their own values."""

    def steps(backend: Backend, random: Generator) -> Iterator[NDArray[Any]]:
        rows = learn_count + eval_count
        inputs = random_inputs(backend, random, learn_count, rows, unit=unit)
        keys = backend.new_keys(2, rows)
        for feature in range(2):
            backend.derive_keys(keys, feature, inputs.codes, key_step(feature - 1, feature))
        values, pack = backend.empty((rows,), np.float32), backend.empty((rows, 4), np.uint8)
        for lane, (permutation, mean) in enumerate([(0, True), (1, False), (1, True)]):
            yield np.array(backend.compute_ctr_values(keys, 1, inputs, permutation, mean, prior, values))
            yield (fetched := backend.download(values))
            backend.bin_ctr_values(values, np.sort(np.append(random.choice(fetched, 30), np.float32(-0.0))), pack, lane)
            yield backend.download(pack)

    return steps


@pytest.mark.parametrize(("learn_count", "eval_count"), [(1, 0), (33, 500), (20_000, 701)])
def test_means_and_frequencies_equal_numba(device: Device, learn_count: int, eval_count: int) -> None:
    assert_same_bits(device, bin_values(learn_count, eval_count, 2.0**-40, (0.3, 1.7)))


@pytest.mark.parametrize("exponent", [-166, -175, -189, 86])
@pytest.mark.parametrize("prior", [0.0, -1e-42])
def test_subnormal_and_overflowing_means_equal_numba(device: Device, exponent: int, prior: float) -> None:
    assert_same_bits(device, bin_values(900, 100, 2.0**exponent, (prior, 0.7)))


def test_gathered_leaves_equal_numba(device: Device) -> None:
    def steps(backend: Backend, random: Generator) -> Iterator[NDArray[Any]]:
        leaves, gathered = random.integers(2**16, size=3000, dtype=np.uint16), backend.empty((2500,), np.uint16)
        rows = random.permutation(2500).astype(np.uint32)
        backend.gather_leaves(backend.upload(leaves), backend.upload(rows), gathered)
        yield backend.download(gathered)

    assert_same_bits(device, steps)


@pytest.mark.parametrize("rows", [10, 4100])
def test_work_bytes_bound_what_ctrs_allocate(device: Device, rows: int) -> None:
    backend = CudaBackend(device)
    inputs = random_inputs(backend, np.random.default_rng(0), rows, rows)
    # More tasks than a batch, and more ranges of classes than a pass.
    kinds = np.array([(CtrKind.BUCKETS, target_class, 15) for target_class in range(20)], np.int32)
    tasks = np.array([(0, task % 4, 0, 5 * task) for task in range(17)], np.int32)
    packs = backend.empty((5 * len(tasks), rows, 4), np.uint8)
    counts = backend.empty((85,), np.int64)
    before = device.usage.held

    keys, values = backend.new_keys(1, rows), backend.empty((rows,), np.float32)
    backend.derive_keys(keys, 0, inputs.codes, key_step(-1, 3))
    backend.compute_ctr_values(keys, 0, inputs, 0, True, (0.0, 1.0), values)
    backend.build_ctrs(keys, inputs, CtrGrid(kinds, np.ones((20, 4), np.float32)), tasks, packs, counts)

    bound = backend.ctr_work_bytes(rows, sets=1)
    assert 0.9 * bound < backend.peak_bytes() - before <= bound
