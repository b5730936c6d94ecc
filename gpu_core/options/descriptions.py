"""Options that name a loss or a metric, for which the library also takes a plug-in's object."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidatorFunctionWrapHandler, WrapValidator

from gpu_core.objectives.losses import LOSSES
from gpu_core.objectives.metrics import METRIC_NAMES
from gpu_core.objectives.plugins import CustomMetric, CustomObjective, PluginText, installed


def described_for(read: Callable[[str], object]) -> WrapValidator:
    """Keeps the text as the user wrote it, once it is known to make sense."""

    def check(value: object, as_text: ValidatorFunctionWrapHandler) -> str:
        if isinstance(value, CustomObjective | CustomMetric):
            if value.name in METRIC_NAMES:
                raise ValueError(f"{value.name} is built in, so give the class another name.")
            value = PluginText.of(value)
        if not isinstance(value, str):
            raise ValueError("give a name, or in Python an instance of a CustomObjective or CustomMetric.")
        text: str = value if isinstance(value, PluginText) else as_text(value)
        read(text)
        return text

    return WrapValidator(check)


def suggest_losses(schema: dict[str, Any]) -> None:
    """The dashboard offers a schema's examples, so they include the plug-ins that are installed here."""
    schema["examples"] = [*(loss.example() for loss in LOSSES.values()), *installed(CustomObjective.group)]


def suggest_metrics(schema: dict[str, Any]) -> None:
    suggest_losses(schema)
    schema["examples"] += [*(name for name in METRIC_NAMES if name not in LOSSES), *installed(CustomMetric.group)]
