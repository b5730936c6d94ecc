"""No model mixes two versions of a plug-in."""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

import pytest

from boostyard.pipeline.storage import Storage
from boostyard.pipeline.training.messages import JobAttempt, Notice
from boostyard.pipeline.training.snapshots import SnapshotKeeper
from gpu_core import InvalidInput, PluginError, train
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.cluster.server import ShardHost
from gpu_core.dataset.roles import Roles
from gpu_core.objectives.plugins import code_digest
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.resuming import StopAfter
from tests.gpu_core.seeded_tables import mixed_table
from tests.gpu_core.sharding import run_sharded
from tests.workers.test_stored_fits import Link

TABLE, FEW = mixed_table("RMSE", 100), {"iterations": 4, "depth": 2, "thread_count": 1}
FILES = {
    "__init__.py": """
from functools import cache, partial
import numpy as np
from gpu_core import CustomMetric, CustomObjective
from . import prices

FLOOR, COSTS, KINDS = 0.25, {"late": np.array([1.5])}, {"a", "b", "c"}

@cache
def scale(by=3.0):
    return by * len(KINDS)

def unused():
    return 11

shift = partial(np.add, 0.5)

class Own(CustomObjective):
    factor: float = 2.0

    @property
    def slope(self):
        return self.factor * 1.25

    def evaluate(self, target, raw):
        from .late import extra
        hessian = shift(np.ones(len(raw))) + FLOOR + COSTS["late"][0] + scale() + prices.price() + extra()
        return (raw - target) ** 2, self.slope * (raw - target), hessian

class Gap(CustomMetric):
    def evaluate(self, target, raw, weight):
        return float(np.abs(raw - target).mean())
""",
    "prices.py": "def price():\n    return 7.0\n",
    "late.py": "def extra():\n    return 9.0\n",
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Writes the plug-in's package with one edit, and imports it as a new process would."""

    def forget():
        for name in [name for name in sys.modules if name.startswith("own_plugin")]:
            del sys.modules[name]

    def installed(old="", new=""):
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (tmp_path / "own_plugin" / name).write_text(text.replace(old, new))
        forget()
        return import_module("own_plugin")

    (tmp_path / "own_plugin").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield installed
    forget()


def params_of(package):
    return FEW | {"loss_function": package.Own(), "custom_metric": package.Gap()}


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("** 2,", "** 4,", "Own"),
        ("0.25", "0.75", "Own"),
        ("[1.5]", "[2.5]", "Own"),
        ('"b", ', "", "Own"),
        ("by=3.0", "by=4.0", "Own"),
        ("np.add", "np.multiply", "Own"),
        ("1.25", "1.75", "Own"),
        ("7.0", "8.0", "Own"),
        ("9.0", "8.0", "Own"),
        (".mean()", ".max()", "Gap"),
    ],
)
def test_a_snapshot_file_refuses_a_plugin_whose_code_has_changed(install, tmp_path, old, new, name):
    train(TABLE, "y", params_of(install()), snapshot_file=tmp_path / "run", callbacks=[StopAfter(2)])
    with pytest.raises(InvalidInput, match=f"The code of the plug-in {name} has changed since the snapshot"):
        train(TABLE, "y", params_of(install(old, new)), snapshot_file=tmp_path / "run")


@pytest.mark.parametrize(("old", "new"), [("\nclass Own", "\n\n# A remark.\nclass Own"), ("return 11", "return 12")])
def test_an_edit_that_the_plugin_does_not_run_keeps_the_snapshot(install, tmp_path, old, new):
    train(TABLE, "y", params_of(install()), snapshot_file=tmp_path / "run", callbacks=[StopAfter(2)])
    train(TABLE, "y", params_of(install(old, new)), snapshot_file=tmp_path / "run", callbacks=[later := StopAfter(9)])
    assert later.seen == [2, 3]


def test_a_job_starts_again_with_the_new_code_and_says_why(install, tmp_path):
    storage, link = Storage(str(tmp_path / "files")), Link()
    for number, edit, stop in [(1, (), 2), (2, ("0.25", "0.75"), 9)]:
        plan = plan_training(TABLE, Roles("y"), params_of(install(*edit)))
        with SnapshotKeeper(storage, JobAttempt("job_1", number, None, link.snapshots), link) as keeper:
            model = keeper.run(plan, [StopAfter(stop)], CpuBackend(), None).model
            keeper.save()
    assert model.fingerprint == run_training(plan).model.fingerprint
    assert any(isinstance(each, Notice) and "plug-in Own has changed" in each.warning for each in link.sent)


def test_a_snapshot_that_recorded_no_code_resumes(install, tmp_path):
    params, file = params_of(install()), tmp_path / "run"
    train(TABLE, "y", params, snapshot_file=file, callbacks=[StopAfter(2)])
    with ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = {key: value for key, value in json.loads(members["header"]).items() if key != "plugins"}
    with ZipFile(file, "w") as archive:
        for name, content in (members | {"header": json.dumps(header)}).items():
            archive.writestr(name, content)
    train(TABLE, "y", params, snapshot_file=file, callbacks=[later := StopAfter(9)])
    assert later.seen == [2, 3]


def test_shards_with_another_version_are_refused(install, monkeypatch):
    theirs = plan_training(TABLE, Roles("y"), params_of(install("0.25", "0.75"))).options.plugin_digests()

    def plugin_digests(host, options):
        return theirs

    monkeypatch.setattr(ShardHost, "plugin_digests", plugin_digests)
    with pytest.raises(PluginError, match="A shard has other code for the plug-in Own"):
        run_sharded(plan_training(TABLE, Roles("y"), params_of(install())), 2)


@pytest.mark.slow
def test_another_process_gives_the_same_digest(install, tmp_path):
    package = install()
    train(TABLE, "y", params_of(package))
    code = "import own_plugin, gpu_core.objectives.plugins as it; print(it.code_digest(own_plugin.Own()))"
    variables = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{Path(__file__).parents[3]}"}
    theirs = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True)
    assert theirs.strip() == code_digest(package.Own())
