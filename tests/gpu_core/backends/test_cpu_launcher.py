"""Launching and recording kernels, and the threads that run their parts."""

import os
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import train
from gpu_core.backends.cpu.calls import ANY_PARTS
from gpu_core.backends.cpu.launcher import CpuRecorder, Launcher
from gpu_core.jit import kernel, parallel_kernel
from gpu_core.machine import usable_cores


@parallel_kernel
def add_to_own(part, parts, values, added):
    for i in range(part, len(values), parts):
        values[i] += added[0]


@kernel
def allocate(sizes):
    sizes[0] = np.empty(sizes[0], np.uint8).ctypes.data


def count_with(launcher, launches=2000):
    values, one = np.zeros(7), np.ones(1)
    for launch in range(launches):
        launcher.launch(add_to_own, values, one, parts=launch % 8 or ANY_PARTS)
    return values.tolist()


@pytest.mark.parametrize("threads", [1, -1])
def test_every_part_runs_once_however_many_threads_there_are(threads):
    assert count_with(Launcher(threads)) == [2000] * 7


def test_launchers_on_several_threads_do_not_disturb_each_other():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_with, [Launcher(-1) for _ in range(4)])) == [[2000] * 7] * 4


def test_a_kernel_is_compiled_for_each_type_of_its_arguments():
    launcher = Launcher(1)
    for dtype in (np.float64, np.int32, np.float64):
        launcher.launch(add_to_own, values := np.zeros(3, dtype), np.array([2], dtype), parts=2)
        assert values.tolist() == [2, 2, 2]


def test_a_replay_reads_the_arrays_as_they_are_now_without_calling_python_again():
    launcher, added, calls = Launcher(-1), np.ones(1), []

    def stage(length):
        calls.append(length)
        launcher.launch(add_to_own, values := np.zeros(length), added, parts=2)
        return values

    recorded = CpuRecorder(launcher)
    assert recorded(stage, 2).tolist() == [1, 1]
    added[0] = 10
    assert recorded(stage, 2).tolist() == [11, 11]
    assert recorded(stage, 3).tolist() == [10, 10, 10]
    assert calls == [2, 3]


def test_a_kernel_that_gets_no_memory_raises_and_the_launcher_goes_on():
    launcher = Launcher(-1)
    with pytest.raises(MemoryError):
        launcher.launch(allocate, np.array([2**62]))
    assert count_with(launcher, 10) == [10] * 7


def test_a_forked_process_runs_all_parts_without_its_parents_helpers():
    launcher = Launcher(-1)
    count_with(launcher, 10)
    with warnings.catch_warnings(action="ignore"):  # of forking beside threads
        child = os.fork()
    if not child:
        os._exit(int(count_with(launcher) != [2000] * 7))
    assert os.waitpid(child, 0)[1] == 0


def test_helpers_end_with_their_launcher():
    before = set(threading.enumerate())
    launcher = Launcher(-1)
    count_with(launcher, 10)
    helpers = set(threading.enumerate()) - before
    assert len(helpers) == min(usable_cores(), 63) - 1
    del launcher
    deadline = time.monotonic() + 60
    for helper in helpers:
        helper.join(deadline - time.monotonic())
    assert not any(helper.is_alive() for helper in helpers)


def test_trees_of_many_sizes_share_few_recordings(monkeypatch):
    recorded, record = [], Launcher.record
    monkeypatch.setattr(Launcher, "record", lambda *arguments: recorded.append(1) or record(*arguments))
    table = pa.table(dict(zip("aby", np.random.default_rng(0).normal(size=(3, 600)), strict=True)))
    model = train(table, "y", {"grow_policy": "Depthwise", "depth": 8, "iterations": 60}).model
    assert len(recorded) < 20 < len({len(tree.leaf_weights) for tree in model.stages[0].trees})
