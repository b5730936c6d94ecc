"""Putting rows on a device as a shard of the kind that the loss needs."""

from collections.abc import Callable, Sequence

from gpu_core.backends.contracts.ctrs import CtrInputs
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import WHOLE, Share
from gpu_core.candidates.columns import CandidateColumns, FixedColumns
from gpu_core.candidates.compressed_index import build_indexes
from gpu_core.candidates.ctr_packs import CtrPacks
from gpu_core.candidates.simple_ctrs import SimpleCtrs
from gpu_core.candidates.tree_ctrs import TreeCtrs
from gpu_core.dataset.dataset import Dataset
from gpu_core.features.quantized import QuantizedFeatures
from gpu_core.objectives.plugin_adapters import PluginLoss
from gpu_core.objectives.ranking import GroupLoss, PairLogitPairwise
from gpu_core.shards.memory import check_device_memory, tree_ctr_capacity
from gpu_core.shards.plugin import PluginShard
from gpu_core.shards.ranking import GroupShard, PairShard
from gpu_core.shards.shard import Shard
from gpu_core.shards.shard_data import ShardData, all_rows


def whole_shard(data: Dataset, backend: Backend, share: Share = WHOLE, metric_bytes: int = 0) -> Shard:
    """Build a shard that holds every row and can apply any split, but searches only its share of the columns.

    It leaves room on a GPU for the `metric_bytes` of the metrics that will be sorted there.
    """
    shard_data = all_rows(data)
    check_device_memory(shard_data, data.features, data.one_hot_features, share, backend.free_bytes(), metric_bytes)
    indexes = build_indexes(backend, data.features, data.one_hot_features, data.learn_count, share)

    def build_columns() -> CandidateColumns:
        simple, tree_ctrs = _build_ctrs(data, backend, share, metric_bytes)
        return candidate_columns(backend, [*indexes, *simple], tree_ctrs, shard_data, data.features)

    return new_shard(backend, shard_data, share, build_columns)


def candidate_columns(
    backend: Backend,
    fixed: Sequence[FixedColumns],
    tree_ctrs: TreeCtrs | None,
    data: Dataset | ShardData,
    features: QuantizedFeatures,
) -> CandidateColumns:
    feature_count = len(features.space.categorical) + len(features.space.numeric)
    return CandidateColumns(backend, fixed, tree_ctrs, data.permutation_count, data.options.depth, feature_count)


def new_shard(
    backend: Backend, shard_data: ShardData, share: Share, build_columns: Callable[[], CandidateColumns]
) -> Shard:
    """Build the kind of shard that the loss needs. It calls `build_columns` once its own arrays are allocated."""
    loss = shard_data.options.loss
    if isinstance(loss, GroupLoss):
        kind: type[Shard] = PairShard if isinstance(loss, PairLogitPairwise) else GroupShard
    else:
        kind = PluginShard if isinstance(loss, PluginLoss) else Shard
    return kind(backend, shard_data, share, build_columns)


def ctr_inputs(data: Dataset, backend: Backend, features: range) -> CtrInputs:
    """Upload what CTRs are computed from, for a run of the categorical features. The kernels number them from 0."""
    codes = [data.features.codes[feature] for feature in features]
    code_counts = [data.features.space.categorical[feature].cardinality + 1 for feature in features]
    pinned, targets = data.options.gpu_cat_features_storage == "CpuPinnedMemory", data.ctrs.targets
    stored = backend.store_codes(codes, code_counts, pinned)
    classes, values = backend.upload(targets.classes), backend.upload(targets.values)
    return CtrInputs(stored, backend.upload(data.orders), classes, values, targets.unit)


def _build_ctrs(
    data: Dataset, backend: Backend, share: Share, metric_bytes: int
) -> tuple[list[SimpleCtrs], TreeCtrs | None]:
    if not data.ctr_features:
        return [], None
    options, catalog, rows = data.options, data.ctrs, len(data.target)
    inputs = ctr_inputs(data, backend, range(len(data.features.codes)))
    places = tree_ctr_capacity(backend, options, catalog, rows, metric_bytes)
    simple = [SimpleCtrs.build(backend, inputs, *alike, rows, share) for alike in catalog.simple]
    if catalog.combinations is None:
        return simple, None
    packs = CtrPacks.empty(backend, catalog.combinations, places, rows)
    complexity = options.max_ctr_complexity
    return simple, TreeCtrs(backend, inputs, packs, data.ctr_features, options.depth, complexity, share)
