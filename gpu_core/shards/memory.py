"""A shard's memory: the least that it needs on a device, and the budget of its tree CTRs."""

import math
from collections.abc import Sequence

from gpu_core.backends.constants import PACK_WIDTH
from gpu_core.backends.contracts.sorted_sums import Curve
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import Share
from gpu_core.candidates.compressed_index import index_columns
from gpu_core.candidates.ctr_columns import CtrCatalog
from gpu_core.dataset.dataset import Dataset
from gpu_core.dataset.reported import reported_metrics, rows_without_scores, sums_to_store
from gpu_core.errors import DeviceOutOfMemory, NotEnoughMemory
from gpu_core.features.quantized import QuantizedFeatures
from gpu_core.machine import read_size, write_size
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.shards.histograms import MOST_HISTOGRAM_BYTES
from gpu_core.shards.shard_data import ShardData

# With no limit given, the cache holds a quarter of the possible combinations, which serves most requests since trees
# keep returning to a few; but no more than this many, or this many bytes, unless a single tree needs them.
_DEFAULT_PLACES = 512
_DEFAULT_BYTES = 1 << 30
_MOST_PLACES = 4096  # A lookup reads them all.

_NUMBER_BYTES = 8
# What a row of a sorted sum takes on a GPU: for the whole training, and as working space that all the sums share.
_CURVE_BYTES = 20, 40
_RANKED_GAINS_BYTES = 24, 32


def check_device_memory(
    shard_data: ShardData,
    features: QuantizedFeatures,
    one_hot: Sequence[int],
    share: Share,
    free_bytes: int | None,
    metric_bytes: int = 0,
) -> None:
    """Raise `DeviceOutOfMemory` if the shard cannot fit, before any upload. `free_bytes` is None on the CPU."""
    if free_bytes is None:
        return
    needed = least_device_bytes(shard_data, len(index_columns(features, one_hot)), share) + metric_bytes
    if needed > free_bytes:
        raise DeviceOutOfMemory(
            f"These {len(shard_data.weight):,} rows need at least {write_size(needed)} on the GPU, before histograms "
            f"and target statistics, but it has {write_size(free_bytes)} free. Free some, or use fewer rows or columns."
        )


def least_device_bytes(shard_data: ShardData, columns: int, share: Share) -> int:
    """A lower bound on a shard's memory, without histograms and CTRs."""
    rows, dimensions, layout = len(shard_data.weight), shard_data.dimensions, shard_data.layout
    bins = columns * rows + columns // share.shares * len(shard_data.learn_rows)  # By column, and again by row.
    raw_scores = dimensions * layout.entries + (len(shard_data.targets) + 1) * rows
    # A searched row has its derivatives, their sampled copy, and a place in two lists of rows by node.
    searched = (2 * (dimensions + 1) + 2) * layout.most_searched
    leaves = 2 * shard_data.permutation_count * rows
    return bins + leaves + _NUMBER_BYTES * (raw_scores + searched)


def sorted_metric_bytes(data: Dataset) -> int:
    """A lower bound on the memory that the metrics that sort take on a GPU that holds all the rows."""
    stored = working = 0
    for on_eval in (False, True):
        if metrics := reported_metrics(data, on_eval):
            for each in (each for _, own in sums_to_store(metrics, rows_without_scores(data, on_eval)) for each in own):
                rows = len(each.rows if isinstance(each, Curve) else each.gains)
                kept, shared = _CURVE_BYTES if isinstance(each, Curve) else _RANKED_GAINS_BYTES
                stored, working = stored + kept * rows, max(working, shared * rows)
    return stored + working


def tree_ctr_capacity(
    backend: Backend, options: ResolvedOptions, catalog: CtrCatalog, rows: int, metric_bytes: int = 0
) -> int:
    """How many places the cache of tree CTRs gets. Raises `NotEnoughMemory` if there is no room for one.

    The budget covers the simple CTRs, the work of computing a batch, and with what is left the cache.
    """
    permutations, combinations = options.permutation_count, catalog.combinations
    simple_packs = permutations * sum(columns.pack_count * len(features) for columns, features in catalog.simple)
    fixed = simple_packs * PACK_WIDTH * rows + backend.ctr_work_bytes(rows, options.depth + 2 if combinations else 2)
    place = combinations.pack_count * PACK_WIDTH * rows if combinations else 0

    limits: list[tuple[str, int, type[NotEnoughMemory]]] = []
    if options.used_ram_limit is not None:
        limits.append(("used_ram_limit", read_size(options.used_ram_limit), NotEnoughMemory))
    if (free := backend.free_bytes()) is not None:
        limits.append(("gpu_ram_part of the GPU's free memory", int(options.gpu_ram_part * free), DeviceOutOfMemory))
    for name, limit, shortage in limits:
        if limit < fixed + place:
            raise shortage(
                f"The target statistics of these {rows:,} rows need at least {write_size(fixed + place)}, but {name} "
                f"is {write_size(limit)}. Raise it, or lower permutation_count or max_ctr_complexity."
            )
    if not combinations:
        return 0

    features = sum(len(features) for _, features in catalog.simple)
    one_tree = max(1, options.depth) * (features + permutations)
    pure = permutations * sum(math.comb(features, size) for size in range(2, options.max_ctr_complexity + 1))
    wanted = max(one_tree, min(one_tree + pure, _MOST_PLACES))
    if options.used_ram_limit is None:
        wanted = max(one_tree, min(pure // 4, _DEFAULT_PLACES, _DEFAULT_BYTES // place))
    if free is not None:
        # Histograms and the metrics' arrays are allocated later, and a smaller cache costs only speed.
        wanted = min(wanted, max(1, (free - MOST_HISTOGRAM_BYTES - metric_bytes - fixed) // place))
    return min([wanted, *((limit - fixed) // place for _, limit, _ in limits)])
