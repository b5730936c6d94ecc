"""Both back ends put every row in the leaf that a loop over rows does, and no row's CTR sees its own target."""

import shutil
from collections import defaultdict
from dataclasses import replace
from typing import get_args

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import train
from gpu_core.backends.contracts.ctrs import CtrInputs
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import gpu_count, open_device
from gpu_core.candidates.column_table import ColumnKind
from gpu_core.dataset.roles import Roles
from gpu_core.model.trees import CtrSplit, FloatSplit, OneHotSplit
from gpu_core.options.ctr_descriptions import CtrType
from gpu_core.shards.set_up import whole_shard
from gpu_core.training.plan import plan_training
from gpu_core.training.reading import read_dataset
from tests.emulator.device import EmulatedDevice
from tests.gpu_core.backends.records import key_step
from tests.gpu_core.seeded_tables import mixed_table

TYPES = get_args(CtrType)
CTRS = ["Borders:Prior=0.5:Prior=-1/2", "Buckets:Prior=2", "FloatTargetMeanValue:Prior=0.3/2", "FeatureFreq", "Counter"]


@pytest.fixture(params=["cpu", "emulator", "real_gpu"])
def backend(request):
    if request.param == "cpu":
        return CpuBackend()
    if request.param == "emulator":
        if shutil.which("g++") is None:
            pytest.skip("The CUDA emulator needs g++.")
        return CudaBackend(EmulatedDevice())
    if gpu_count() == 0:
        pytest.skip("This machine has no GPU that CuPy can use.")
    return CudaBackend(open_device())


def dataset(loss, ctrs, **params):
    """The last 60 rows are eval rows, some of them of a category that no learn row has."""
    table = mixed_table(loss, 300)
    large = table["large"].to_pylist()
    table = table.drop_columns("large").append_column("large", [[*large[:-9], *["unseen"] * 9]])
    table = table.append_column("third", [(np.arange(300) % 5).astype(str)])
    params = {"loss_function": loss, "simple_ctr": ctrs, "combinations_ctr": ctrs, "permutation_count": 3, **params}
    return read_dataset(plan_training(table[:240], Roles("y"), params | {"iterations": 9}, eval_set=table[240:]))


def passes(data, split, permutation):
    """The split's result for each learn and eval row."""
    features = data.features
    if isinstance(split, FloatSplit):
        return features.bins[split.feature] > features.borders[split.feature].tolist().index(split.border)
    if isinstance(split, OneHotSplit):
        return features.codes[split.feature] == split.code
    return ctr_values(data, split.tensor, split.ctr, permutation) > np.float32(split.border)


def ctr_values(data, tensor, ctr, permutation):
    parts = [data.features.codes[feature] for feature in tensor.categories]
    parts += [passes(data, split, permutation) for split in tensor.float_splits + tensor.one_hot_splits]
    keys = list(zip(*(part.tolist() for part in parts), strict=True))
    rows_of, histories = defaultdict(list), {}
    for row in data.orders[permutation].tolist():
        histories[row] = list(rows_of[keys[row]])
        rows_of[keys[row]].append(row)
    commonest, targets = max(map(len, rows_of.values())), data.ctrs.targets

    values = []
    for row, key in enumerate(keys):
        history = histories.get(row, rows_of[key])
        match ctr.type:
            case "Borders":
                good, total = sum(targets.classes[history] > ctr.target_class), len(history)
            case "Buckets":
                good, total = sum(targets.classes[history] == ctr.target_class), len(history)
            case "FloatTargetMeanValue":
                good, total = sum(targets.values[history]) * targets.unit, len(history)
            case "FeatureFreq":
                good, total = len(rows_of[key]), data.learn_count
            case "Counter":
                good, total = len(rows_of[key]), commonest
        good, total, prior, weight, shift, scale = np.array([good, total, *ctr[2:]], np.float32)
        values.append(((good + prior) / (total + weight) + shift) * scale)
    return np.array(values)


def kind_of(split):
    if not isinstance(split, CtrSplit):
        return type(split).__name__
    simple = len(split.tensor.categories) == 1 and not split.tensor.float_splits + split.tensor.one_hot_splits
    return f"{'simple' if simple else 'tree'} {split.ctr.type}"


def take_last(shard, splits):
    """Take the last of these splits as if the search had chosen it."""
    padded = splits + [[-1, 0, 1, 255]] * (6 - len(splits))
    shard.backend.upload_into(shard.columns.splits, np.array(padded, np.int32))
    shard.take_split(len(splits) - 1, None)


def random_tree(shard, random, permutation):
    """Each level draws a batch first, so that the many combinations do not crowd out the rest."""
    columns, splits = shard.columns, []
    columns.start_tree()
    for level in range(6):
        by_batch = [
            [
                (column, cells)
                for column, cells in enumerate(np.diff(batch.columns.offsets)[: batch.size].tolist(), batch.first)
                if cells > 1 and columns.table.weights[column]
            ]
            for batch in columns.batches(level, permutation, 10**9)
        ]
        by_batch = list(filter(None, by_batch))
        options = by_batch[random.integers(len(by_batch))]
        column, cells = options[random.integers(len(options))]
        bin = int(random.integers(cells - 1))
        splits.append([column, bin, *columns.column_split(column, bin)[1:]])
        take_last(shard, splits)
    return splits


@pytest.mark.parametrize(
    ("loss", "params"),
    [("RMSE", {"ctr_target_border_count": 2}), ("Logloss", {"boosting_type": "Ordered"})],
    ids=["regression", "ordered"],
)
def test_every_row_falls_in_the_leaf_that_the_oracle_finds(backend, loss, params):
    data, random = dataset(loss, CTRS, **params), np.random.default_rng(0)
    shard = whole_shard(data, backend)
    permutations = range(data.permutation_count)
    untested = {"FloatSplit", "OneHotSplit", *(f"{size} {name}" for size in ("simple", "tree") for name in TYPES)}
    untested |= {"categories", "float_splits", "one_hot_splits"}

    for tree in range(60):
        splits = random_tree(shard, random, tree % len(permutations))
        shard.mark_leaves(range(6), permutations)
        candidates = shard.columns.candidates(splits)
        assert shard.columns.splits_of(candidates).tolist() == splits
        for permutation in permutations:
            bits = [passes(data, candidate.split, permutation) for candidate in candidates]
            expected = sum(bit.astype(int) << level for level, bit in enumerate(bits))
            np.testing.assert_array_equal(shard.leaves(permutation), expected, err_msg=str(candidates))
        # Only a split that divides the rows has tested anything.
        for split in (candidate.split for candidate, bit in zip(candidates, bits, strict=True) if 0 < bit.mean() < 1):
            untested.discard(kind_of(split))
            if isinstance(split, CtrSplit):
                further = split.tensor._replace(categories=split.tensor.categories[1:])
                untested -= {name for name, part in further._asdict().items() if part}
        if not untested:
            break
    assert not untested


def grid_bins(data, backend):
    """[permutations, columns, rows] of all simple CTRs, and of the combinations after two splits."""
    shard = whole_shard(data, backend)
    splits = [[batch.first, 0, 1, 255] for batch in shard.columns.fixed_batches[0]]
    shard.columns.start_tree()
    for level in range(len(splits)):
        take_last(shard, splits[: level + 1])

    def columns(permutation):
        for batch in shard.columns.batches(len(splits), permutation, 10**9):
            slots = batch.columns.slots if shard.columns.table.kinds[batch.first] == ColumnKind.CTR else ()
            yield from (backend.download(batch.columns.bins[slot]).T.copy() for slot in slots if slot >= 0)

    return np.array([np.vstack(list(columns(permutation))) for permutation in range(data.permutation_count)])


def with_another_class(data, row):
    target = data.target.copy()
    target[row] = (target[row] + 1) % data.class_count
    return replace(data, targets=target[None])


@pytest.mark.parametrize("loss", ["Logloss", "MultiClass"])
def test_changing_a_target_changes_the_ctrs_of_other_rows_but_never_its_own(backend, loss):
    data = dataset(loss, ["Borders:CtrBorderCount=255", "Buckets:CtrBorderCount=255", "Counter"])
    before = grid_bins(data, backend)
    for row in (0, 77, data.learn_count - 1):
        changed = grid_bins(with_another_class(data, row), backend) != before
        assert changed.any()
        assert not changed[..., row].any()
    np.testing.assert_array_equal(grid_bins(with_another_class(data, data.learn_count + 3), backend), before)


def test_changing_a_target_changes_the_means_of_later_rows_only(backend):
    random = np.random.default_rng(0)
    codes = backend.store_codes([random.integers(3, size=50, dtype=np.uint8)], [3], False)
    order, targets = random.permutation(40).astype(np.uint32), random.integers(-99, 99, size=40)

    def means(targets):
        inputs = CtrInputs(codes, *map(backend.upload, (order[None], np.zeros(40, np.int32), targets)), 1.0)
        values = backend.empty((50,), np.float32)
        keys = backend.new_keys(1, 50)
        backend.derive_keys(keys, 0, codes, key_step(-1, 0))
        backend.compute_ctr_values(keys, 0, inputs, 0, True, (0.0, 1.0), values)
        return backend.download(values)

    for position, row in enumerate(order):
        changed = means(targets + 1000 * (np.arange(40) == row)) != means(targets)
        assert changed.any()
        assert not changed[order[: position + 1]].any()


@pytest.mark.parametrize("boosting_type", ["Plain", "Ordered"])
def test_no_tree_gains_from_a_unique_id(boosting_type):
    table = mixed_table("Logloss", 600).append_column("id", pa.array([f"row{row}" for row in range(600)]))
    params = {"iterations": 20, "random_strength": 0, "model_size_reg": 0, "boosting_type": boosting_type}
    (stage,) = train(table, "y", params | {"simple_ctr": CTRS, "combinations_ctr": CTRS}).model.stages
    tensors = [split.tensor for tree in stage.trees for split in tree.splits if isinstance(split, CtrSplit)]
    used = {stage.space.categorical[feature].column for tensor in tensors for feature in tensor.categories}
    assert "id" in {feature.column for feature in stage.space.categorical}
    assert used == {"small", "large"}
