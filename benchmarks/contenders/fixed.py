"""The engine with as many trees as CatBoost grows, in one pass."""

from dataclasses import replace

from benchmarks.contenders import engine
from benchmarks.trials import Outcome, Trial, default_trees


def run(trial: Trial) -> Outcome:
    return engine.run(replace(trial, case=replace(trial.case, trees=trial.case.trees or default_trees("catboost"))))
