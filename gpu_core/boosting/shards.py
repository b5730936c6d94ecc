"""The list of shards that training maps and reduces over. With one shard, reducing does nothing."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import Array, Backend, CtrInputs
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.group_shard import GroupShard
from gpu_core.boosting.pair_shard import PairShard
from gpu_core.boosting.plugin_shard import PluginShard
from gpu_core.boosting.shard import Shard
from gpu_core.ctrs.budget import combination_places
from gpu_core.ctrs.combinations import Combinations
from gpu_core.ctrs.packs import Packs
from gpu_core.ctrs.simple import SimpleCtrs
from gpu_core.data.compressed_index import CompressedIndex
from gpu_core.objectives.plugin_loss import PluginLoss
from gpu_core.objectives.ranking import GroupLoss, PairLogitPairwise
from gpu_core.trees.columns import Columns


class Shards:
    def __init__(self, data: Dataset, backends: Sequence[Backend]) -> None:
        """Deal the learn and eval rows out evenly, a shard to each back end. The first one also scores the splits."""
        self.lead = backends[0]
        if len(backends) == 1:
            self._shards = [_whole(data, self.lead)]
            return
        if data.ordered or (data.ctr_features and data.ctrs.combinations):
            raise ValueError("Ordered boosting and combinations need every row, so cannot be sharded by rows.")
        simple = _ctrs(data, self.lead, None)[0]
        self._shards = []
        for position, backend in enumerate(backends):
            learn, held_out = (
                range(*(_cut(data, part, share, len(backends)) for share in (position, position + 1)))
                for part in (range(data.learn_count), range(data.learn_count, len(data.target)))
            )
            rows = np.concatenate([np.arange(part.start, part.stop) for part in (learn, held_out)])
            index = CompressedIndex(backend, data.features, data.one_hot_features, rows, len(learn))
            columns = partial(Columns, index, [ctrs.of_rows(self.lead, backend, rows) for ctrs in simple], None)
            self._shards.append(_shard_class(data)(backend, data, rows, learn, columns))

    def __iter__(self) -> Iterator[Shard]:
        return iter(self._shards)

    def total(self, step: Callable[[Shard], NDArray[np.int64]]) -> NDArray[np.int64]:
        """Run a step on every shard, and add up the results."""
        total = step(self._shards[0])
        for shard in self._shards[1:]:
            total = total + step(shard)
        return total

    def total_on_lead(self, parts: Sequence[Array]) -> Array:
        """Add up an array from each shard's device."""
        if len(parts) == 1:
            return parts[0]
        fetched = [shard.backend.download(part) for shard, part in zip(self._shards, parts, strict=True)]
        return self.lead.upload(np.sum(fetched, axis=0))


def _shard_class(data: Dataset) -> type[Shard]:
    if isinstance(data.loss, GroupLoss):
        return PairShard if isinstance(data.loss, PairLogitPairwise) else GroupShard
    return PluginShard if isinstance(data.loss, PluginLoss) else Shard


def _cut(data: Dataset, rows: range, share: int, shares: int) -> int:
    """Where a share of the rows starts. No group is divided."""
    row = rows.start + len(rows) * share // shares
    return data.groups.boundary(row) if data.groups else row


def _whole(data: Dataset, backend: Backend) -> Shard:
    index = CompressedIndex(backend, data.features, data.one_hot_features, slice(None), data.learn_count)
    return _shard_class(data)(
        backend, data, slice(None), range(data.learn_count), lambda: Columns(index, *_ctrs(data, backend, index))
    )


def _ctrs(
    data: Dataset, backend: Backend, index: CompressedIndex | None
) -> tuple[list[SimpleCtrs], Combinations | None]:
    """The CTRs of all rows. Combinations need the `index` of all rows too."""
    if not data.ctr_features:
        return [], None
    options, catalog, rows = data.options, data.ctrs, len(data.target)
    code_counts = [feature.cardinality + 1 for feature in data.features.space.categorical]
    inputs = CtrInputs(
        backend.store_codes(data.features.codes, code_counts, options.gpu_cat_features_storage == "CpuPinnedMemory"),
        backend.upload(data.orders),
        backend.upload(catalog.targets.classes),
        backend.upload(catalog.targets.values),
        catalog.targets.unit,
    )
    places = combination_places(backend, options, catalog, rows)
    simple = [SimpleCtrs.build(backend, inputs, columns, features, rows) for columns, features in catalog.simple]
    if catalog.combinations is None or index is None:
        return simple, None
    packs = Packs.empty(backend, catalog.combinations, places, rows)
    return simple, Combinations(backend, inputs, packs, data.ctr_features, options.max_ctr_complexity, index.test)
