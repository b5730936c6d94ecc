"""One-thread shards beside one process and XGBoost on Dask, their traffic, and their coordinator's memory."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.arguments import add_count
from benchmarks.catalogue import CATALOGUE, real_case
from benchmarks.machine import describe_machine, describe_versions
from benchmarks.memory import peak_bytes
from benchmarks.report import markdown
from benchmarks.synthetic import COLUMNS, TARGET, dense_rows
from boostyard.pipeline.datasets.manifest import dataset_folder
from boostyard.pipeline.datasets.stored import TableWriter, store_dataset
from boostyard.pipeline.jobs.request import JobInputs
from boostyard.pipeline.storage import Storage
from boostyard.pipeline.training.messages import Assignment, Placement, Success
from gpu_core import IterationRecord
from gpu_core.tables.sizes import row_groups
from workers.kinds import train
from workers.sharding.local import LocalCluster, local_cluster

_SMALL_ROWS = 2000
_PROFILED_TREES = 50
_SHARD_COUNTS = 2, 4, 8
_WIDER = 8  # times the columns, for the coordinator's memory
_DEPTH = 6

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Job:
    storage_url: str
    dataset: str
    target: str
    params: dict[str, Any]
    shards: int = 1


@dataclass(frozen=True)
class Run:
    seconds: float
    tree_seconds: float
    success: Success
    starting_seconds: float = 0.0
    cpu_seconds: tuple[float, ...] = ()  # Of a tree: the coordinator's, then each shard's.
    growth: tuple[int, ...] = ()  # Bytes above idle: the coordinator's, then each shard's.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, nargs="?", help="of real datasets, to shard one of them by features")
    parser.add_argument("--dataset", choices=CATALOGUE, default="amazon", help="in the folder (default: %(default)s)")
    add_count(parser, "--rows", 3_000_000, "with no folder")
    add_count(parser, "--trees", 100)
    parser.add_argument("--shards", type=int, choices=range(2, 65), default=2, metavar="N", help="(default: 2)")
    add_count(parser, "--repeats", 1, "of each contender")


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}\nVersions: {describe_versions()}", flush=True)
    params = {"iterations": arguments.trees, "depth": _DEPTH, "thread_count": 1, "task_type": "CPU"}
    with TemporaryDirectory(prefix="boostyard-sharding-") as folder:
        storage = Storage(folder)
        if arguments.folder:
            case = real_case(arguments.folder, arguments.dataset, arguments.trees)
            _store(storage, "whole", pq.read_table(case.train))
            layout = {"boosting_type": "Ordered", "data_partition": "FeatureParallel"}
            job = Job(folder, "whole", case.target, params | layout | {"cat_features": list(case.categorical)})
            print(f"\n{case.name}, Ordered, by features")
        else:
            _store(storage, "whole", dense_rows(arguments.rows, seed=1))
            layout = {"boosting_type": "Plain", "data_partition": "DocParallel"}
            job = Job(folder, "whole", TARGET, params | layout)
            print(f"\n{arguments.rows:,} x {COLUMNS}, {arguments.trees} trees of depth {_DEPTH}, by rows")
        print(f"\n{_speed_table(job, arguments, with_xgboost=not arguments.folder)}", flush=True)
        print(f"\n{_traffic_table(job if arguments.folder else replace(job, dataset='whole-tenth'))}", flush=True)
        if not arguments.folder:
            print(f"\n{_width_table(replace(job, shards=arguments.shards), arguments.rows // 10)}")


def _store(storage: Storage, name: str, table: pa.Table) -> None:
    """In an upload's row groups. With it go every tenth row, and a few to warm up on: a file may be sorted."""
    small = table[:: max(1, len(table) // _SMALL_ROWS)]
    for suffix, rows in (("", table), ("-tenth", table[::10]), ("-small", small)):
        with storage.scratch() as path:
            with TableWriter(path, None) as writer:
                for group in row_groups(rows.to_batches(65_536)):
                    writer.add(group)
            store_dataset(storage, name + suffix, path, None)


def _speed_table(job: Job, arguments: Namespace, *, with_xgboost: bool) -> str:
    """Time each set-up. They take turns, so that a slow moment is shared."""
    alone, sharded, peer = [], [], []
    for _ in range(arguments.repeats):
        alone.append(_in_new_process(_measure, job, False)[0])
        ours, theirs = _in_new_process(_measure, replace(job, shards=arguments.shards), with_xgboost)
        sharded.append(ours)
        peer += [theirs] if theirs else []
    models = [each.success.model_details or {} for each in alone + sharded]
    if len({model["fingerprint"] for model in models}) > 1:
        raise SystemExit("The shards trained another model than one process did.")
    whole, tree = median(each.seconds for each in alone), median(each.tree_seconds for each in alone)

    def timing(name: str, seconds: float, tree_seconds: float) -> list[str]:
        return [
            name,
            f"{seconds:.2f}",
            f"{whole / seconds:.2f}",
            f"{1000 * tree_seconds:.1f}",
            f"{tree / tree_seconds:.2f}",
        ]

    times = [
        ["", "Whole, s", "Speed / one process", "A tree, ms", "Speed / one process"],
        timing("One process", whole, tree),
    ]
    name = f"{arguments.shards} shards"
    times.append(timing(name, median(each.seconds for each in sharded), median(each.tree_seconds for each in sharded)))
    if peer:
        times.append(timing(f"XGBoost, {arguments.shards} workers", *map(median, zip(*peer, strict=True))))
    one = max(each.growth[0] for each in alone)
    names = ["One process", "Coordinator", *(f"Shard {number + 1}" for number in range(arguments.shards))]
    peaks = [one, *map(max, zip(*(each.growth for each in sharded), strict=True))]
    cpu = [median(each.cpu_seconds[0] for each in alone)]
    cpu += map(median, zip(*(each.cpu_seconds for each in sharded), strict=True))
    memory = [["", "CPU time a tree, ms", "Peak above idle, MiB", "Memory / one process"]]
    memory += [
        [name, f"{1000 * seconds:.1f}", f"{peak / 2**20:.0f}", f"{peak / max(one, 1):.2f}"]
        for name, seconds, peak in zip(names, cpu, peaks, strict=True)
    ]
    starting = median(each.starting_seconds for each in sharded)
    note = f"The fingerprints are equal. Starting and warming up the cluster took {starting:.1f} s more."
    return f"{markdown(times)}\n\n{markdown(memory)}\n\n{note}"


def _traffic_table(job: Job) -> str:
    """What the busiest process and the coordinator send and receive in a tree, and the CPU time that this takes."""
    trees = min(job.params["iterations"], _PROFILED_TREES)
    job = replace(job, params=job.params | {"iterations": trees, "detailed_profile": True})
    rows = pq.read_metadata(_file_of(job, job.dataset)).num_rows
    costs = [f"{who}, {unit}" for unit in ("KiB", "CPU ms") for who in ("Busiest process", "Coordinator")]
    table = [[f"Communication in a tree, on {rows:,} rows", "Round trips", *costs]]
    with local_cluster(max(_SHARD_COUNTS)) as cluster:
        _train(replace(_warm_up_job(job), shards=max(_SHARD_COUNTS)), cluster)
        for shards in _SHARD_COUNTS:
            profile = _train(replace(job, shards=shards), cluster).success.profile
            assert profile is not None
            kibibytes = [(each["sent_bytes"] + each["received_bytes"]) / 1024 for each in profile["traffic"]]
            cpu = [1000 * each["cpu_seconds"] for each in profile["traffic"]]
            figures = profile["round_trips"], max(kibibytes), kibibytes[0], max(cpu), cpu[0]
            table.append([f"On {shards} shards", *(f"{each / trees:,.1f}" for each in figures)])
    return markdown(table)


def _width_table(job: Job, rows: int) -> str:
    """Peak memory on two tables of the same rows, one much wider."""
    table = [[f"Peak above idle on {rows:,} rows, MiB", "Coordinator", "Largest shard"]]
    for columns in (COLUMNS, _WIDER * COLUMNS):
        _store(Storage(job.storage_url), name := f"{columns}-columns", dense_rows(rows, seed=1, columns=columns))
        short = replace(job, dataset=name, params=job.params | {"iterations": 5})
        coordinator, *shards = _in_new_process(_measure, short, False)[0].growth
        table.append([f"{columns} columns", *(f"{peak / 2**20:.0f}" for peak in (coordinator, max(shards)))])
    return markdown(table)


def _in_new_process(function: Callable[..., _Result], *arguments: object) -> _Result:
    """A process's peak memory is that of its whole life."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _measure(job: Job, with_xgboost: bool) -> tuple[Run, tuple[float, float] | None]:
    pa.set_memory_pool(pa.system_memory_pool())  # As in a training process.
    _train(replace(_warm_up_job(job), shards=1), None)
    started = time.perf_counter()
    with _cluster_for(job) as cluster:
        _train(_warm_up_job(job), cluster)
        starting = time.perf_counter() - started
        processes = _processes_of(cluster)
        idle = [process.memory_info().rss for process in processes]
        measured = _train(job, cluster)
        growth = tuple((peak_bytes(process.pid) or rest) - rest for process, rest in zip(processes, idle, strict=True))
        peer = None
        if cluster and with_xgboost:
            from benchmarks.contenders.xgboost_on_dask import time_training

            time_training(cluster.address, _file_of(job, f"{job.dataset}-small"), job.target, 2, _DEPTH)
            peer = time_training(
                cluster.address, _file_of(job, job.dataset), job.target, job.params["iterations"], _DEPTH
            )
    return replace(measured, starting_seconds=starting, growth=growth), peer


def _processes_of(cluster: LocalCluster | None) -> list[psutil.Process]:
    return [psutil.Process(), *(psutil.Process(each.pid) for each in (cluster.workers if cluster else ()))]


@contextmanager
def _cluster_for(job: Job) -> Iterator[LocalCluster | None]:
    if job.shards == 1:
        yield None
    else:
        with local_cluster(job.shards) as cluster:
            yield cluster


def _warm_up_job(job: Job) -> Job:
    return replace(job, dataset=f"{job.dataset.removesuffix('-tenth')}-small", params=job.params | {"iterations": 2})


def _file_of(job: Job, dataset: str) -> Path:
    return Path(job.storage_url, dataset_folder(dataset), "table.parquet")


def _train(job: Job, cluster: LocalCluster | None) -> Run:
    """All that a training process does with a job, from reading the stored table to storing the model."""
    request = {
        "dataset": job.dataset,
        "target": job.target,
        "eval_fraction": 0,
        "params": job.params,
        "shards": job.shards,
    }
    placement = Placement(cluster.address if cluster else None)
    assignment = Assignment(request, JobInputs(job.dataset, None, None), "cpu", "model", "results", placement)
    processes, trees = _processes_of(cluster), job.params["iterations"]
    records: list[IterationRecord] = []
    cpu_readings: list[list[float]] = []  # after the first tree and after the last

    def note(message: object) -> None:
        if isinstance(message, IterationRecord):
            records.append(message)
            if len(records) in (1, trees):
                cpu_readings.append([sum(process.cpu_times()[:2]) for process in processes])

    started = time.perf_counter()
    success = train(assignment, Storage(job.storage_url), note)
    seconds = time.perf_counter() - started
    cpu = [(last - first) / max(1, trees - 1) for first, last in zip(cpu_readings[0], cpu_readings[-1], strict=True)]
    return Run(seconds, records[-1].elapsed_seconds / len(records), success, cpu_seconds=tuple(cpu))
