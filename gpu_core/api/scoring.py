"""Scoring, evaluating, explaining and exporting a model."""

from gpu_core.explain.evaluation import Evaluation, MetricScale, evaluate
from gpu_core.explain.importance import loss_change
from gpu_core.explain.labelled import LabelledRows, read_labelled, require_target
from gpu_core.explain.metrics import applicable_metrics, best_constant, metric_value, primary_metric, why_unfit
from gpu_core.exports.formats import EXPORTS
from gpu_core.exports.inputs import ExpectedInput
from gpu_core.features.categories import CategoryColumn, LevelMatcher, Levels
from gpu_core.features.raw_values import booleans_as_digits
from gpu_core.imports.catboost_json import is_catboost_file
from gpu_core.model.drift import DriftCheck, unseen_categories
from gpu_core.model.ensemble import UNNAMED_TARGET
from gpu_core.model.links import PROBABILITY_LINKS
from gpu_core.model.scorer import Inputs
from gpu_core.model.value_counts import FIRST_KNOWN, MISSING, NOVEL, Bins, Counts, scaled_scores

__all__ = [
    "EXPORTS",
    "FIRST_KNOWN",
    "MISSING",
    "NOVEL",
    "PROBABILITY_LINKS",
    "UNNAMED_TARGET",
    "Bins",
    "CategoryColumn",
    "Counts",
    "DriftCheck",
    "Evaluation",
    "ExpectedInput",
    "Inputs",
    "LabelledRows",
    "LevelMatcher",
    "Levels",
    "MetricScale",
    "applicable_metrics",
    "best_constant",
    "booleans_as_digits",
    "evaluate",
    "is_catboost_file",
    "loss_change",
    "metric_value",
    "primary_metric",
    "read_labelled",
    "require_target",
    "scaled_scores",
    "unseen_categories",
    "why_unfit",
]
