"""The metrics that sort rows by score, measured on the device after each tree."""

from collections.abc import Mapping, Sequence

import numpy as np

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.sorted_sums import StoredSum
from gpu_core.dataset.reported import sums_to_store
from gpu_core.objectives.metric import Metric, ScoredRows, mean_share
from gpu_core.shards.communicator import Shards
from gpu_core.shards.shard import Shard


class SortedMetricTracker:
    """Measures those of some metrics that are a `SortedMetric` with few enough sums to store."""

    def __init__(self, metrics: Mapping[str, Metric], rows: ScoredRows, shards: Shards, on_eval: bool) -> None:
        self._shards, self._on_eval, self._recorder = shards, on_eval, shards.new_recorder()
        self._sums: dict[str, list[tuple[StoredSum, float]]] = {}  # each with its whole
        for name, sums in sums_to_store(metrics, rows):
            self._sums[name] = [(shards.backend.store_sorted_sum(each), each.whole) for each in sums]

    def measure(self, names: Sequence[str]) -> dict[str, float | None]:
        """The values of those of these metrics that it measures, from one download."""
        due = {name: self._sums[name] for name in names if name in self._sums}
        sums = [stored for own in due.values() for stored, _ in own]
        totals = iter(self._shards.backend.sum_sorted(sums, *self._scores(), self._recorder).tolist() if sums else ())
        return {name: mean_share((next(totals), whole) for _, whole in own) for name, own in due.items()}

    def _scores(self) -> tuple[Array, int]:
        """The raw scores on this process's device, and the first row's entry. A sort needs all shards' rows at once."""
        shards = self._shards
        if isinstance(shards.histogram_source, Shard):
            return shards.histogram_source.locate_scores(self._on_eval)
        return shards.backend.upload(np.hstack(shards.gather(Shard.scores, self._on_eval))), 0
