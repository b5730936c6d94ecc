"""Checking a training request against its data, and choosing its holdout and folds."""

from gpu_core.arrays import Hashes
from gpu_core.dataset.checks import labelled_rows, value_rules
from gpu_core.dataset.folds import Fold
from gpu_core.dataset.holdout import SplitRules, hold_out
from gpu_core.dataset.identities import Copies, value_hashes
from gpu_core.dataset.roles import Roles, as_target
from gpu_core.dataset.task import encode_target
from gpu_core.training.feature_columns import ReadTable, role_column_problems, with_feature_kinds
from gpu_core.training.memory import least_host_bytes
from gpu_core.training.plan import Plan, identity_columns, plan_random_holdout, plan_refit, plan_training
from gpu_core.training.preset_recipe import MEMBER_COUNTS, Preset

__all__ = [
    "MEMBER_COUNTS",
    "Copies",
    "Fold",
    "Hashes",
    "Plan",
    "Preset",
    "ReadTable",
    "Roles",
    "SplitRules",
    "as_target",
    "encode_target",
    "hold_out",
    "identity_columns",
    "labelled_rows",
    "least_host_bytes",
    "plan_random_holdout",
    "plan_refit",
    "plan_training",
    "role_column_problems",
    "value_hashes",
    "value_rules",
    "with_feature_kinds",
]
