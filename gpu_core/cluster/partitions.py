"""The two ways to distribute a training over a cluster: by rows, and by features."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import Share
from gpu_core.candidates.columns import CandidateColumns
from gpu_core.candidates.compressed_index import CompressedIndex, permuted_indexes
from gpu_core.candidates.simple_ctrs import FeatureCtrs, SimpleCtrs
from gpu_core.cluster.connection import Connection
from gpu_core.cluster.row_sums import RowSums
from gpu_core.cluster.server import RowNumbers, ShardHost
from gpu_core.dataset.dataset import Dataset
from gpu_core.errors import PluginError
from gpu_core.model.ctr_tables import CtrTable
from gpu_core.model.trees import Tensor, Tree
from gpu_core.objectives.descriptions import name_in
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.shards.communicator import LocalCommunicator, Shards
from gpu_core.shards.memory import combination_places
from gpu_core.shards.set_up import ctr_inputs
from gpu_core.shards.shard_data import some_rows
from gpu_core.trees.factory import level_scorer


def distribute(data: Dataset, backend: Backend, connection: Connection) -> Shards:
    """`data` reads its features on demand, and `backend` is the coordinator's own."""
    connection.communicator("host").gather(ShardHost.start, data.options.detailed_profile)
    _check_plugins(data.options, connection)
    shards = (
        _by_rows(data, backend, connection)
        if data.options.data_partition == "DocParallel"
        else _by_features(data, connection)
    )
    connection.take_traffic()  # From here on, it is the trees'.
    return shards


def collect_ctr_tables(data: Dataset, connection: Connection, trees: Sequence[Tree]) -> Mapping[Tensor, CtrTable]:
    """The trees' CTR tables. The shards then give up their rows."""
    if data.options.data_partition == "DocParallel":
        tables = data.ctr_tables(trees)
    else:  # A combination needs several columns at once.
        [tables] = connection.communicator("host", [0]).gather(ShardHost.ctr_tables, trees)
    connection.communicator("host").gather(ShardHost.start, False)
    return tables


def _check_plugins(options: ResolvedOptions, connection: Connection) -> None:
    """Shards on other machines load a plug-in from their own installation."""
    own = options.plugin_digests()
    for theirs in connection.communicator("host").gather(ShardHost.plugin_digests, options) if own else ():
        if other := [name_in(name) for name in own if theirs[name] != own[name]]:
            raise PluginError(
                f"A shard has other code for the plug-in {other[0]}. Install one version everywhere, and restart."
            )


def _by_features(data: Dataset, connection: Connection) -> Shards:
    rows = _row_numbers(data, range(data.learn_count), range(data.learn_count, len(data.target)))
    for feature, bins in data.features.permuted.items():
        connection.communicator("host").gather(ShardHost.take_permuted, feature, bins)
    connection.communicator("host").broadcast(
        ShardHost.take_whole, replace(data, features=data.features.outline()), rows
    )
    for shard in connection.everyone:
        connection.communicator("host", [shard]).broadcast(ShardHost.load_whole, Share(shard, len(connection.everyone)))
    connection.flush(connection.everyone)
    return Shards(connection.communicator("shard"), connection.communicator("scorer"), None)


def _by_rows(data: Dataset, backend: Backend, connection: Connection) -> Shards:
    assert not data.ordered and not (data.ctr_features and data.ctrs.combinations)
    all_rows = range(data.learn_count), range(data.learn_count, len(data.target))
    runs = [
        [_run(data, rows, Share(shard, len(connection.everyone))) for rows in all_rows] for shard in connection.everyone
    ]
    for shard, own in enumerate(runs):
        connection.communicator("host", [shard]).gather(
            ShardHost.take_rows, some_rows(data, *own), _row_numbers(data, *own)
        )
        for feature, bins in data.features.permuted.items():
            own_bins = np.hstack([bins[:, run.start : run.stop] for run in own])
            connection.communicator("host", [shard]).gather(ShardHost.take_permuted, feature, own_bins)
    simple = _deal_ctrs(data, backend, connection, runs) if data.ctr_features else []
    outline, one_hot = data.features.outline(), data.one_hot_features
    connection.communicator("host").gather(
        ShardHost.load_rows, outline, one_hot, [ctrs.packs.columns for ctrs in simple]
    )

    columns = CandidateColumns(
        CompressedIndex(backend, outline, one_hot, 0), simple, None, permuted_indexes(backend, outline, 0)
    )
    sums = RowSums(
        backend, columns, connection.communicator("sums"), data.statistics, 2 ** max(0, data.options.depth - 1)
    )
    return Shards(connection.communicator("shard"), LocalCommunicator(level_scorer(data, sums)), sums)


def _deal_ctrs(
    data: Dataset, backend: Backend, connection: Connection, runs: Sequence[Sequence[range]]
) -> list[SimpleCtrs]:
    """An ordered statistic needs its whole column, so no shard could compute it. Returns them of no rows."""
    combination_places(backend, data.options, data.ctrs, max(sum(map(len, own)) for own in runs))
    outlines = []
    for kind, (columns, features) in enumerate(data.ctrs.simple):
        alike = []
        for feature in features:
            inputs = ctr_inputs(data, backend, range(feature, feature + 1))
            ctrs = FeatureCtrs.build(backend, inputs, columns, feature, len(data.target))
            for shard, own in enumerate(runs):
                connection.communicator("host", [shard]).gather(ShardHost.take_ctrs, kind, ctrs.of_rows(own))
            alike.append(ctrs.of_rows([range(0)]))
        outlines.append(SimpleCtrs.joined(backend, columns, alike))
    return outlines


def _run(data: Dataset, rows: range, share: Share) -> range:
    """No group is divided."""
    run = share.run(len(rows))
    ends = rows.start + run.start, rows.start + run.stop
    return range(*(map(data.groups.boundary, ends) if data.groups else ends))


def _row_numbers(data: Dataset, *runs: range) -> list[RowNumbers]:
    source = data.features.source
    return [
        RowNumbers(rows.take(np.arange(run.start, run.stop) - first).numbers(), rows.table is not source[0].table)
        for rows, run, first in zip(source, runs, (0, data.learn_count), strict=False)
    ]
