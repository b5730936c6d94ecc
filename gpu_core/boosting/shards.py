"""The list of shards that training maps and reduces over. With one shard, reducing does nothing."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import Array, Backend, CtrInputs
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shard import Shard
from gpu_core.ctrs.columns import CtrColumns
from gpu_core.ctrs.simple import SimpleCtrs, build_simple_ctrs
from gpu_core.data.permutations import block_permutations


class Shards:
    def __init__(self, data: Dataset, backends: Sequence[Backend]) -> None:
        """Deal the learn and eval rows out evenly, a shard to each back end. The first one also scores the splits."""
        self.lead = backends[0]
        ctrs = _simple_ctrs(data, self.lead) if data.ctr_features else None
        if len(backends) == 1:
            self._shards = [Shard(self.lead, data, slice(None), range(data.learn_count), ctrs)]
            return
        self._shards = []
        for position, backend in enumerate(backends):
            learn, held_out = (
                part[len(part) * position // len(backends) : len(part) * (position + 1) // len(backends)]
                for part in (range(data.learn_count), range(data.learn_count, len(data.target)))
            )
            rows = np.concatenate([np.arange(part.start, part.stop) for part in (learn, held_out)])
            self._shards.append(Shard(backend, data, rows, learn, ctrs and ctrs.of_rows(self.lead, backend, rows)))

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


def _simple_ctrs(data: Dataset, backend: Backend) -> SimpleCtrs:
    options, features = data.options, data.features
    orders = block_permutations(
        data.learn_count, data.permutation_count, options.fold_permutation_block, options.random_seed
    )
    code_counts = [feature.cardinality + 1 for feature in features.space.categorical]
    inputs = CtrInputs(
        backend.store_codes(features.codes, code_counts, pinned=False),
        backend.upload(orders),
        backend.upload(data.ctr_targets.classes),
    )
    return build_simple_ctrs(backend, features, data.ctr_features, inputs, CtrColumns(data.ctr_targets.class_count))
