"""The two ways to distribute a training over a cluster: by rows (DocParallel), and by features (FeatureParallel)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpu_core.arrays import Floats
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import Share
from gpu_core.candidates.ctr_columns import CtrColumns
from gpu_core.candidates.simple_ctrs import FeatureCtrs
from gpu_core.cluster.connection import Connection
from gpu_core.cluster.server import RowNumbers, ShardHost
from gpu_core.dataset.dataset import Dataset
from gpu_core.errors import PluginError
from gpu_core.features.quantized import QuantizedFeatures, read_on_demand
from gpu_core.model.ctr_tables import CtrTable
from gpu_core.model.trees import Tensor, Tree
from gpu_core.objectives.descriptions import name_in
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.peers import Traffic
from gpu_core.shards.communicator import Shards
from gpu_core.shards.memory import tree_ctr_capacity
from gpu_core.shards.set_up import ctr_inputs
from gpu_core.shards.shard_data import some_rows
from gpu_core.tables.rows import InputColumn, Rows


def quantize_on_shards(
    connection: Connection,
    columns: Sequence[InputColumn],
    learn: Rows,
    eval: Rows | None,
    options: ResolvedOptions,
    targets: Floats,
) -> QuantizedFeatures:
    """`quantize_features`, with the columns divided among the shards. The result reads its bins on demand."""
    hosts, source = connection.communicator("host"), [learn] if eval is None else [learn, eval]
    hosts.broadcast(ShardHost.start, False)
    rows = [RowNumbers(each.indices, each.table is not learn.table) for each in source]
    [features] = filter(None, hosts.gather(ShardHost.fit_features, columns, rows, options, targets))
    return read_on_demand(features, source)


def distribute(data: Dataset, backend: Backend, connection: Connection) -> Shards:
    """Set up the cluster's shards as `data_partition` says.

    `data` reads its features on demand, and `backend` is the coordinator's own.
    """
    connection.communicator("host").broadcast(ShardHost.start, data.options.detailed_profile)
    _check_plugins(data.options, connection)
    if data.options.data_partition == "DocParallel":
        _doc_parallel(data, backend, connection)
    else:
        _feature_parallel(data, connection)
    take_traffic(connection)  # The profile counts only the traffic of growing trees.
    return Shards(backend, connection.communicator("shard"), None)


def take_traffic(connection: Connection) -> tuple[int, tuple[Traffic, ...]]:
    """The round trips since the last call, and the traffic of the coordinator and then of each shard."""
    round_trips = connection.round_trips
    of_shards = connection.communicator("host").gather(ShardHost.take_traffic)
    connection.round_trips = 0
    return round_trips, (connection.traffic.take(), *of_shards)


def collect_ctr_tables(data: Dataset, connection: Connection, trees: Sequence[Tree]) -> Mapping[Tensor, CtrTable]:
    """Build the trees' CTR tables, and then have the shards free their rows."""
    if data.options.data_partition == "DocParallel":
        tables = data.ctr_tables(trees)
    else:  # A combination needs several columns at once.
        [tables] = connection.communicator("host", [0]).gather(ShardHost.ctr_tables, trees)
    connection.communicator("host").gather(ShardHost.start, False)
    return tables


def _check_plugins(options: ResolvedOptions, connection: Connection) -> None:
    """Check that every shard has the same plug-in code: those on other machines load their own installation."""
    own = options.plugin_digests()
    for theirs in connection.communicator("host").gather(ShardHost.plugin_digests, options) if own else ():
        if other := [name_in(name) for name in own if theirs[name] != own[name]]:
            raise PluginError(
                f"A shard has other code for the plug-in {other[0]}. Install one version everywhere, and restart."
            )


def _feature_parallel(data: Dataset, connection: Connection) -> None:
    """Give every shard all the rows, and a share of the columns to score."""
    rows = _row_numbers(data, range(data.learn_count), range(data.learn_count, len(data.target)))
    hosts = connection.communicator("host")
    for feature, bins in data.features.permuted.items():
        hosts.broadcast(ShardHost.receive_permuted, feature, bins)
    hosts.broadcast(ShardHost.load_feature_parallel, replace(data, features=data.features.without_rows()), rows)


def _doc_parallel(data: Dataset, backend: Backend, connection: Connection) -> None:
    """Give every shard a share of the rows."""
    assert not data.ordered and not (data.ctr_features and data.ctrs.combinations)
    all_rows = range(data.learn_count), range(data.learn_count, len(data.target))
    count = len(connection.all_shards)
    runs = [[_rows_of_share(data, rows, Share(shard, count)) for rows in all_rows] for shard in range(count)]
    for shard, own in enumerate(runs):
        host = connection.communicator("host", [shard])
        host.gather(ShardHost.receive_rows, some_rows(data, *own), _row_numbers(data, *own))
        for feature, bins in data.features.permuted.items():
            own_bins = np.hstack([bins[:, run.start : run.stop] for run in own])
            host.gather(ShardHost.receive_permuted, feature, own_bins)
    kinds = _scatter_ctrs(data, backend, connection, runs) if data.ctr_features else []
    connection.communicator("host").broadcast(ShardHost.load_doc_parallel, data.summary(), kinds)


def _scatter_ctrs(
    data: Dataset, backend: Backend, connection: Connection, runs: Sequence[Sequence[range]]
) -> list[CtrColumns]:
    """Compute the simple CTRs here, and send each shard those of its rows. Returns each kind's columns.

    An ordered statistic needs its whole column, so no shard could compute it.
    """
    tree_ctr_capacity(backend, data.options, data.ctrs, max(sum(map(len, own)) for own in runs))
    for kind, (columns, features) in enumerate(data.ctrs.simple):
        for feature in features:
            inputs = ctr_inputs(data, backend, range(feature, feature + 1))
            ctrs = FeatureCtrs.build(backend, inputs, columns, feature, len(data.target))
            for shard, own in enumerate(runs):
                connection.communicator("host", [shard]).gather(ShardHost.receive_ctrs, kind, ctrs.of_rows(own))
    return [columns for columns, _ in data.ctrs.simple]


def _rows_of_share(data: Dataset, rows: range, share: Share) -> range:
    """A share of these rows, moved so that it divides no group."""
    run = share.run(len(rows))
    ends = rows.start + run.start, rows.start + run.stop
    return range(*(map(data.groups.boundary, ends) if data.groups else ends))


def _row_numbers(data: Dataset, *runs: range) -> list[RowNumbers]:
    source = data.features.source
    return [
        RowNumbers(rows.take(np.arange(run.start, run.stop) - first).numbers(), rows.table is not source[0].table)
        for rows, run, first in zip(source, runs, (0, data.learn_count), strict=False)
    ]
