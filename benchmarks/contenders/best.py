"""The engine with `preset="best"`."""

from benchmarks.contenders import engine
from benchmarks.trials import Outcome, Trial


def run(trial: Trial) -> Outcome:
    return engine.run(trial, "best")
