"""A custom metric as a `Metric`."""

import math
from numbers import Real

from pydantic import InstanceOf

from gpu_core.errors import PluginError
from gpu_core.objectives.loss import Output
from gpu_core.objectives.metric import Metric
from gpu_core.objectives.plugins import CustomMetric, blamed_on, for_plugin
from gpu_core.objectives.scored import Scored


class PluginMetric(Metric):
    plugin: InstanceOf[CustomMetric]
    installed_as: str

    @property
    def name(self) -> str:
        return self.installed_as

    @property
    def larger_is_better(self) -> bool:
        return self.plugin.larger_is_better

    def fits(self, output: Output) -> bool:
        return output in self.plugin.outputs

    def measure(self, scored: Scored) -> float | None:
        with blamed_on(self.name):
            value = self.plugin.evaluate(for_plugin(scored.targets), for_plugin(scored.raw), for_plugin(scored.weight))
        if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
            raise PluginError(f"The plug-in {self.name} returned {value!s:.60}, not a finite number or None.")
        return value
