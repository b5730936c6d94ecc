"""A shard's end of the connection: it runs each call that arrives, and replies with the result."""

import pickle
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpu_core.arrays import Floats
from gpu_core.backends.interface import Backend
from gpu_core.backends.profile import Profiler
from gpu_core.candidates.batches import WHOLE, Share
from gpu_core.candidates.compressed_index import build_indexes
from gpu_core.candidates.ctr_columns import CtrColumns
from gpu_core.candidates.simple_ctrs import FeatureCtrs, SimpleCtrs
from gpu_core.cluster.connection import Call, Reply
from gpu_core.cluster.replicas import Replica
from gpu_core.cluster.scattered_sums import ScatteredSums
from gpu_core.dataset.dataset import Dataset
from gpu_core.errors import DeviceOutOfMemory, DeviceUnavailable, ShardLost, is_device_out_of_memory
from gpu_core.features.quantization import quantize_features
from gpu_core.features.quantized import QuantizedFeatures, read_on_demand
from gpu_core.model.ctr_tables import CtrTable
from gpu_core.model.trees import Tensor, Tree
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.peers import Message, Peers, Traffic
from gpu_core.shards.communicator import LocalCommunicator, SampleSums, Shards
from gpu_core.shards.memory import check_device_memory
from gpu_core.shards.set_up import candidate_columns, new_shard, whole_shard
from gpu_core.shards.shard import Shard
from gpu_core.shards.shard_data import ShardData
from gpu_core.tables.rows import InputColumn, Rows, Table

# Opens the table that was planned on, and the eval set if there is one.
OpenTables = Callable[[], AbstractContextManager[tuple[Table, Table | None]]]


class ShardServer:
    """Runs a coordinator's calls, for any number of trainings in turn.

    Call it from the thread that opened the back end.
    """

    def __init__(self, backend: Backend, open_tables: OpenTables, peers: Peers) -> None:
        self._host, self._peers = ShardHost(backend, open_tables, peers), peers

    def handle(self, message: Message) -> bytes:
        """Run a call. Never raises: an error travels in the reply, and the coordinator raises it.

        After an error the shards are out of step, so this one leaves the others, and they train no more together.
        """
        try:
            reply = pickle.dumps(self._run(pickle.loads(message)), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            self._peers.leave()
            portable = portable_error(error)
            portable.add_note(f"In a shard:\n{traceback.format_exc()}")
            reply = pickle.dumps(Reply(error=portable))
        self._peers.traffic.received_bytes += len(message)
        self._peers.traffic.sent_bytes += len(reply)
        return reply

    def _run(self, call: Call) -> Reply:
        host, stage = self._host, "set_up" if call.role == "host" else "host_logic"
        with host.profiler.stage(stage) if host.profiler else nullcontext():
            member = host if call.role == "host" else getattr(host, call.role)
            result = getattr(member, call.method)(*call.arguments)
        return Reply(result, profile=host.profiler.take_report() if host.profiler else None)


def portable_error(error: Exception) -> Exception:
    """An equivalent error that the coordinator can unpickle.

    It may lack the package of an exception's class, such as CuPy, and some exceptions do not survive pickling.
    """
    package = type(error).__module__.partition(".")[0]
    if package in ("builtins", "gpu_core"):
        with suppress(Exception):
            pickle.loads(pickle.dumps(error))
            return error
    if isinstance(error, ShardLost):
        return ShardLost(repr(error))
    if is_device_out_of_memory(error):
        return DeviceOutOfMemory(f"A shard needs more than the GPU has: {error}")
    if package.startswith("cupy"):
        return DeviceUnavailable(f"A shard's GPU failed with {type(error).__name__}: {error}")
    if isinstance(error, MemoryError):
        return MemoryError(str(error))
    if isinstance(error, OSError):
        return OSError(*error.args)
    return RuntimeError(f"{type(error).__name__}: {error}")


class RowNumbers(NamedTuple):
    """Where a shard's learn or eval rows stand in storage."""

    numbers: NDArray[np.int64] | None  # None for all the table's
    in_eval_set: bool


class ShardHost:
    """Builds and holds the objects that a coordinator calls: `shard` and `replica`.

    Under DocParallel, shards receive their rows' data one at a time, and then all read their features at once.
    """

    def __init__(self, backend: Backend, open_tables: OpenTables, peers: Peers) -> None:
        self._device, self._open_tables, self._peers = backend, open_tables, peers
        self.start(profiled=False)

    def start(self, profiled: bool) -> None:
        """Drop whatever the last training left."""
        self.profiler = Profiler(self._device) if profiled else None
        self._backend = self.profiler.as_backend() if self.profiler else self._device
        self._peers.stage = self.profiler.stage if self.profiler else nullcontext
        self._ctrs: defaultdict[int, list[FeatureCtrs]] = defaultdict(list)
        self._permuted: dict[int, NDArray[np.uint8]] = {}
        self._received: tuple[ShardData, Sequence[RowNumbers]] | None = None
        self._data: Dataset | None = None
        self.shard: Shard | None = None
        self.replica: Replica | None = None

    def plugin_digests(self, options: ResolvedOptions) -> dict[str, str]:
        return options.plugin_digests()

    def take_traffic(self) -> Traffic:
        return self._peers.traffic.take()

    def fit_features(
        self, columns: Sequence[InputColumn], rows: Sequence[RowNumbers], options: ResolvedOptions, targets: Floats
    ) -> QuantizedFeatures | None:
        """Fit this shard's share of the columns, on all the rows. The first shard replies with every feature."""
        with self._opened(rows) as (learn, *others):
            eval = others[0] if others else None
            features = quantize_features(columns, learn, eval, options, targets, keep_bins=False, peers=self._peers)
        return None if self._peers.rank else features.without_rows()

    def receive_rows(self, shard_data: ShardData, rows: Sequence[RowNumbers]) -> None:
        self._received = shard_data, rows

    def receive_ctrs(self, kind: int, ctrs: FeatureCtrs) -> None:
        """Keep the simple CTRs of the next feature among those that get the columns numbered `kind`."""
        self._ctrs[kind].append(ctrs)

    def receive_permuted(self, feature: int, bins: NDArray[np.uint8]) -> None:
        """Keep the bins of an estimated feature that sees the target, on every permutation."""
        self._permuted[feature] = bins

    def load_doc_parallel(self, summary: Dataset, kinds: Sequence[CtrColumns]) -> None:
        """Read the features of the rows that were received, and build their shard. `summary` has no rows."""
        assert self._received is not None
        (shard_data, rows), self._received, backend = self._received, None, self._backend
        empty_features, one_hot = summary.features, summary.one_hot_features
        check_device_memory(shard_data, empty_features, one_hot, WHOLE, backend.free_bytes())
        with self._reading(empty_features, rows) as features:
            indexes = build_indexes(backend, features, one_hot, len(shard_data.learn_rows))
        del features, rows  # The numbers of the rows are a tenth of what a shard holds.
        simple = [SimpleCtrs.joined(backend, columns, self._ctrs.pop(kind)) for kind, columns in enumerate(kinds)]
        columns = partial(candidate_columns, backend, [*indexes, *simple], None, shard_data, empty_features)
        shard = new_shard(backend, shard_data, WHOLE, columns)
        most_nodes = 2 ** max(0, summary.options.depth - 1)
        self._start_boosting(summary, shard, ScatteredSums(shard, self._peers, summary.statistics, most_nodes))

    def load_feature_parallel(self, data: Dataset, rows: Sequence[RowNumbers]) -> None:
        """Read the features of all the rows, which `data` lacks, and build a shard that searches its share of them."""
        with self._reading(data.features, rows) as features:
            self._data = replace(data, features=features.in_memory())
        shard = whole_shard(self._data, self._backend, Share(self._peers.rank, self._peers.size))
        self._start_boosting(self._data, shard, shard)

    def ctr_tables(self, trees: Sequence[Tree]) -> Mapping[Tensor, CtrTable]:
        assert self._data is not None
        self.shard = self.replica = None
        return self._data.ctr_tables(trees)

    def _start_boosting(self, data: Dataset, shard: Shard, sums: SampleSums) -> None:
        self.shard = shard
        self.replica = Replica(data, Shards(self._backend, LocalCommunicator(shard), sums, peers=self._peers))

    @contextmanager
    def _reading(self, empty_features: QuantizedFeatures, rows: Sequence[RowNumbers]) -> Iterator[QuantizedFeatures]:
        """Quantize these rows as `empty_features` describes."""
        with self._opened(rows) as source:
            permuted, self._permuted = self._permuted, {}
            yield read_on_demand(replace(empty_features, permuted=permuted), source)

    @contextmanager
    def _opened(self, rows: Sequence[RowNumbers]) -> Iterator[list[Rows]]:
        with self._open_tables() as (table, eval_set):
            yield [Rows(eval_set if run.in_eval_set and eval_set is not None else table, run.numbers) for run in rows]
        pa.default_memory_pool().release_unused()
