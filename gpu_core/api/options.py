"""The training options, and the losses and metrics that they name."""

from gpu_core.objectives.loss import CLASSIFYING, Output
from gpu_core.objectives.losses import read_loss
from gpu_core.objectives.metrics import built_in_metrics, metric_mismatch, read_metric, warm_up_metrics
from gpu_core.objectives.thresholds import ThresholdRule, choose_threshold
from gpu_core.options.parsing import FIXED_OPTIONS, LOGGING_OPTIONS, UNBUILT_OPTIONS, parse_options
from gpu_core.options.resolution import IdleOption
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.options.schema import SYNONYMS, Options

__all__ = [
    "CLASSIFYING",
    "FIXED_OPTIONS",
    "LOGGING_OPTIONS",
    "SYNONYMS",
    "UNBUILT_OPTIONS",
    "IdleOption",
    "Options",
    "Output",
    "ResolvedOptions",
    "ThresholdRule",
    "built_in_metrics",
    "choose_threshold",
    "metric_mismatch",
    "parse_options",
    "read_loss",
    "read_metric",
    "warm_up_metrics",
]
