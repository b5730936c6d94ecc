"""Optuna's choice of the next trial. Its study is rebuilt from our rows each time, so it needs no storage."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from app.studies.space import Space

_RANDOM_TRIALS = 6

optuna.logging.set_verbosity(optuna.logging.WARNING)


class PastTrial(NamedTuple):
    params: Mapping[str, Any]
    loss: float | None = None  # None while it is under way
    pruned_at: int | None = None  # trees


def propose(space: Space, history: Sequence[PastTrial], seed: int) -> dict[str, Any]:
    # An option at a time, since a trial may lack one that was idle in it.
    sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, multivariate=False, seed=seed % 2**32)
    study = optuna.create_study(sampler=sampler)
    study.add_trials(_frozen(space, tried) for tried in history)
    params = study.ask({name: _distribution(values) for name, values in space.items()}).params
    return {name: _rounded(value, space[name]) for name, value in params.items()}


def _frozen(space: Space, tried: PastTrial) -> optuna.trial.FrozenTrial:
    params = {name: value for name, value in tried.params.items() if name in space and _holds(space[name], value)}
    known: dict[str, Any] = {"params": params, "distributions": {name: _distribution(space[name]) for name in params}}
    if tried.loss is None:
        return create_trial(state=TrialState.RUNNING, **known)
    if tried.pruned_at:
        return create_trial(state=TrialState.PRUNED, intermediate_values={tried.pruned_at: tried.loss}, **known)
    return create_trial(value=tried.loss, **known)


def _distribution(values: Mapping[str, Any]) -> BaseDistribution:
    if "choices" in values:
        return CategoricalDistribution(values["choices"])
    return (IntDistribution if isinstance(values["low"], int) else FloatDistribution)(**values)


def _holds(values: Mapping[str, Any], value: Any) -> bool:
    return bool(value in values["choices"] if "choices" in values else values["low"] <= value <= values["high"])


def _rounded(value: Any, values: Mapping[str, Any]) -> Any:
    """Round a value to digits that a person would copy."""
    if "choices" in values or isinstance(value, int):
        return value
    return min(max(float(f"{value:.4g}"), values["low"]), values["high"])
