"""scikit-learn estimators that train in this process and take CatBoost's options. They need the `sklearn` extra.

A CatBoost script imports its names from here.
"""

from boostyard.estimators import metrics
from boostyard.estimators.catboost_names import (
    CatBoost,
    CatBoostClassifier,
    CatBoostError,
    CatBoostRanker,
    CatBoostRegressor,
    train,
)
from boostyard.estimators.classifier import BoostyardClassifier
from boostyard.estimators.cross_validation import cv
from boostyard.estimators.importance import EFstrType
from boostyard.estimators.pool import Pool
from boostyard.estimators.ranker import BoostyardRanker
from boostyard.estimators.refusals import FeaturesData, MetricVisualizer, sum_models
from boostyard.estimators.regressor import BoostyardRegressor

__all__ = [
    "BoostyardClassifier",
    "BoostyardRanker",
    "BoostyardRegressor",
    "CatBoost",
    "CatBoostClassifier",
    "CatBoostError",
    "CatBoostRanker",
    "CatBoostRegressor",
    "EFstrType",
    "FeaturesData",
    "MetricVisualizer",
    "Pool",
    "cv",
    "metrics",
    "sum_models",
    "train",
]
