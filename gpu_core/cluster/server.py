"""A shard's end of the connection: it runs the calls that arrive, and replies with the last one's result."""

import io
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

from gpu_core.backends.interface import Backend
from gpu_core.backends.profile import Profiler
from gpu_core.candidates.batches import WHOLE, Share
from gpu_core.candidates.compressed_index import build_indexes
from gpu_core.candidates.ctr_columns import CtrColumns
from gpu_core.candidates.simple_ctrs import FeatureCtrs, SimpleCtrs
from gpu_core.cluster.connection import Call, Packed, Reply, pack
from gpu_core.cluster.row_sums import ShardSums
from gpu_core.dataset.dataset import Dataset
from gpu_core.errors import DeviceOutOfMemory, DeviceUnavailable, is_device_out_of_memory
from gpu_core.features.quantized import QuantizedFeatures, read_on_demand
from gpu_core.model.ctr_tables import CtrTable
from gpu_core.model.trees import Tensor, Tree
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.shards.memory import check_device_memory
from gpu_core.shards.set_up import candidate_columns, new_shard, whole_shard
from gpu_core.shards.shard import Shard
from gpu_core.shards.shard_data import ShardData
from gpu_core.tables.rows import Rows, Table
from gpu_core.trees.factory import level_scorer
from gpu_core.trees.level_scorer import LevelScorer

# Opens the table that was planned on, and the eval set if there is one.
OpenTables = Callable[[], AbstractContextManager[tuple[Table, Table | None]]]


class ShardServer:
    """Runs a coordinator's calls, for any number of trainings in turn.

    Call it from the thread that opened the back end.
    """

    def __init__(self, backend: Backend, open_tables: OpenTables) -> None:
        self._host = ShardHost(backend, open_tables)

    def handle(self, message: Packed) -> Packed:
        """Run a message's calls. Never raises: an error travels in the reply, and the coordinator raises it."""
        try:
            return pack(self._run(message))
        except Exception as error:
            portable = portable_error(error)
            portable.add_note(f"In a shard:\n{traceback.format_exc()}")
            return pack(Reply(error=portable))

    def _run(self, message: Packed) -> Reply:
        host, calls, result = self._host, io.BytesIO(message), None
        while calls.tell() < len(message):
            call: Call = pickle.load(calls)
            stage = "set_up" if call.role == "host" else "host_logic"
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

    numbers: NDArray[np.int64]
    in_eval_set: bool


class ShardHost:
    """Builds and holds the objects that a coordinator calls: `shard`, and either `sums` or `scorer`.

    Under DocParallel, shards receive their rows' data one at a time, and then all read their features at once.
    """

    def __init__(self, backend: Backend, open_tables: OpenTables) -> None:
        self._device, self._open_tables = backend, open_tables
        self.start(profiled=False)

    def start(self, profiled: bool) -> None:
        """Drop whatever the last training left."""
        self.profiler = Profiler(self._device) if profiled else None
        self._backend = self.profiler.as_backend() if self.profiler else self._device
        self._ctrs: defaultdict[int, list[FeatureCtrs]] = defaultdict(list)
        self._permuted: dict[int, NDArray[np.uint8]] = {}
        self._received: tuple[ShardData, Sequence[RowNumbers]] | None = None
        self._data: Dataset | None = None
        self.shard: Shard | None = None
        self.sums: ShardSums | None = None
        self.scorer: LevelScorer | None = None

    def plugin_digests(self, options: ResolvedOptions) -> dict[str, str]:
        return options.plugin_digests()

    def receive_rows(self, shard_data: ShardData, rows: Sequence[RowNumbers]) -> None:
        self._received = shard_data, rows

    def receive_ctrs(self, kind: int, ctrs: FeatureCtrs) -> None:
        """Keep the simple CTRs of the next feature among those that get the columns numbered `kind`."""
        self._ctrs[kind].append(ctrs)

    def receive_permuted(self, feature: int, bins: NDArray[np.uint8]) -> None:
        """Keep the bins of an estimated feature that sees the target, on every permutation."""
        self._permuted[feature] = bins

    def load_doc_parallel(
        self, empty_features: QuantizedFeatures, one_hot: Sequence[int], kinds: Sequence[CtrColumns]
    ) -> None:
        """Read the features of the rows that were received, and build their shard."""
        assert self._received is not None
        (shard_data, rows), self._received, backend = self._received, None, self._backend
        check_device_memory(shard_data, empty_features, one_hot, WHOLE, backend.free_bytes())
        with self._reading(empty_features, rows) as features:
            indexes = build_indexes(backend, features, one_hot, len(shard_data.learn_rows))
        del features, rows  # The numbers of the rows are a tenth of what a shard holds.
        simple = [SimpleCtrs.joined(backend, columns, self._ctrs.pop(kind)) for kind, columns in enumerate(kinds)]
        columns = partial(candidate_columns, backend, [*indexes, *simple], None, shard_data, empty_features)
        self.shard = new_shard(backend, shard_data, WHOLE, columns)
        self.sums = ShardSums(self.shard)

    def receive_dataset(self, data: Dataset, rows: Sequence[RowNumbers]) -> None:
        """Read the features of all the rows, for FeatureParallel. Those in `data` have no rows."""
        with self._reading(data.features, rows) as features:
            self._data = replace(data, features=features.in_memory())

    def load_feature_parallel(self, share: Share) -> None:
        """Build a shard of all the rows, and a scorer for its share of the columns."""
        assert self._data is not None
        self.shard = whole_shard(self._data, self._backend, share)
        self.scorer = level_scorer(self._data, self.shard)

    def ctr_tables(self, trees: Sequence[Tree]) -> Mapping[Tensor, CtrTable]:
        assert self._data is not None
        self.shard = self.scorer = None
        return self._data.ctr_tables(trees)

    @contextmanager
    def _reading(self, empty_features: QuantizedFeatures, rows: Sequence[RowNumbers]) -> Iterator[QuantizedFeatures]:
        """Open the tables, and quantize these rows as `empty_features` describes."""
        with self._open_tables() as (table, eval_set):
            source = [
                Rows(eval_set if run.in_eval_set and eval_set is not None else table, run.numbers) for run in rows
            ]
            permuted, self._permuted = self._permuted, {}
            yield read_on_demand(replace(empty_features, permuted=permuted), source)
        pa.default_memory_pool().release_unused()
