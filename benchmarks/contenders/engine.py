"""Boostyard's engine as a library, from an Arrow table in memory to a model."""

import os
from time import perf_counter

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.columns import read_columns
from benchmarks.memory import peak_bytes
from benchmarks.trials import Outcome, Trial
from gpu_core.backends.selection import open_backend
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import plan_training
from gpu_core.training.preset_recipe import Preset
from gpu_core.training.run import run_training
from gpu_core.training.warm_up import warm_up


def run(trial: Trial, preset: Preset = "default") -> Outcome:
    case = trial.case
    backend = open_backend(trial.device, trial.threads)
    warm_up(backend)
    table = pa.table(dict(read_columns(case.train)))
    roles = Roles(case.target, group_id=case.group_id)

    start = perf_counter()
    plan = plan_training(table, roles, trial.catboost_params(), preset=preset)
    model = run_training(plan, backend=backend).model
    seconds, peak = perf_counter() - start, peak_bytes(os.getpid())

    test = pq.read_table(case.test)
    if not case.has_classes:
        return Outcome(seconds, peak, model.predict(test))
    return Outcome(seconds, peak, model.predict_proba(test), tuple(model.classes or ()))
