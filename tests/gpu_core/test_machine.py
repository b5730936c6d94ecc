"""A container's limits, read from cgroup files that the tests lay out."""

import os

import pyarrow as pa
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from app.core.machine import memory_bytes
from gpu_core import machine, train
from gpu_core.backends.selection import open_backend
from gpu_core.features import quantization
from tests.gpu_core.seeded_tables import mixed_table


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Puts the process in these cgroups, on a machine of 64 cores."""

    def enter(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    return enter


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/pod/app", {"pod/cpu.max": "125000 50000", "pod/app/cpu.max": "800000 100000"}, 3),
        ("0::/pod/app", {"pod/other/cpu.max": "100000 100000"}, 64),
        ("3:cpu,cpuacct:/docker/f00\n2:cpuset:/\n0::/", version_1("cpu,cpuacct", 200_000), 2),
        ("3:cpuacct,cpu:/pod/app", version_1("cpu/pod", 400_000) | version_1("cpu/pod/app", -1), 4),
        ("1:cpu:/", version_1("cpu", -1), 64),
    ],
)
def test_the_usable_cores_are_the_lowest_quota_rounded_up(container, membership, files, cores):
    container(membership, files)
    assert machine.usable_cores() == cores


def test_without_cgroups_every_core_is_usable(container):
    assert (machine.usable_cores(), machine.memory_limit()) == (64, None)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/app", {"pod/memory.max": 1 << 20, "pod/app/memory.max": "max"}),
        ("4:memory:/app", {"memory/app/memory.limit_in_bytes": 1 << 20, "memory/memory.limit_in_bytes": 1 << 62}),
    ],
)
def test_a_worker_has_the_memory_of_its_tightest_cgroup(container, membership, files):
    container(membership, files)
    assert memory_bytes() == 1 << 20


def test_training_keeps_within_the_quota(container, monkeypatch):
    container("0::/", {"cpu.max": "100000 100000"})
    sizes, pool = [], quantization.ThreadPoolExecutor
    monkeypatch.setattr(quantization, "ThreadPoolExecutor", lambda size: sizes.append(size) or pool(size))
    train(mixed_table("RMSE", 50), "y", {"iterations": 1})
    assert (sizes, open_backend("cpu").threads, open_backend("cpu", 8).threads) == ([1], 1, 1)


def test_arrow_and_blas_keep_within_the_quota(container, request):
    container("0::/", {"cpu.max": "100000 100000"})
    before = pa.cpu_count()
    request.addfinalizer(lambda: pa.set_cpu_count(before))
    pa.set_cpu_count(64)
    with threadpool_limits(2):
        machine.limit_thread_pools()
        assert {pa.cpu_count(), *(pool["num_threads"] for pool in threadpool_info())} == {1}
