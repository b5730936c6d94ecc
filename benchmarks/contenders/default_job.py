"""The service with a job's own defaults: a holdout chooses the tree count, and a refit then learns every row."""

from benchmarks.contenders import service
from benchmarks.trials import Outcome, Trial


def run(trial: Trial) -> Outcome:
    return service.run(trial, eval_fraction=None)
