"""Losses and metrics as `catboost.metrics` spells them: `metrics.Quantile(alpha=0.2)` is "Quantile:alpha=0.2".

Training checks the name and the parameters, as it does those of any description.
"""

from collections.abc import Callable
from functools import partial


def __getattr__(name: str) -> Callable[..., str]:
    if not name[:1].isupper():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return partial(_description, name)


def _description(name: str, /, **parameters: object) -> str:
    written = (f"{key}={str(value).lower() if isinstance(value, bool) else value}" for key, value in parameters.items())
    return f"{name}:{';'.join(written)}".removesuffix(":")
