"""`BoostyardRanker`."""

import warnings
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boostyard.estimators.base import Estimator, InitModel
from boostyard.estimators.evaluation import measured_curves
from boostyard.estimators.fitting import loss_in, merged_options
from boostyard.estimators.pool import Pool, as_pool, eval_pools
from boostyard.estimators.tasks import Task, regression
from gpu_core import DataWarning


class BoostyardRanker(Estimator):
    """Stands in for `CatBoostRanker`. Within a group, a higher prediction ranks first."""

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any = None,
        group_id: Any = None,
        cat_features: Any = None,
        *,
        pairs: Any = None,
        sample_weight: Any = None,
        group_weight: Any = None,
        pairs_weight: Any = None,
        baseline: Any = None,
        eval_set: Any = None,
        init_model: InitModel = None,
        **options: Any,
    ) -> Self:
        """`pairs` has a row of two row numbers for each winner and its loser. An eval set is (X, y, group_id).

        With no `group_id`, as scikit-learn's tools call it, all rows are one group.
        """
        roles = {"weight": sample_weight, "group_id": group_id, "group_weight": group_weight, "baseline": baseline}
        learn = as_pool(X, y, roles | {"pairs": pairs, "pairs_weight": pairs_weight})
        eval_sets, here = eval_pools(eval_set), options | {"cat_features": cat_features}
        if learn.group_id is None and learn.label is not None:
            warnings.warn("There is no group_id, so all rows are ranked as one group.", DataWarning, stacklevel=2)
            learn, *eval_sets = map(_as_one_group, (learn, *eval_sets))
            if learn.pairs is None and not loss_in(merged_options(self.get_params(), here)):
                here["loss_function"] = "QueryRMSE"  # YetiRank learns from a group's top rows, and weighs no row.
        return self._fit(learn, eval_sets, here, init_model)

    def score(self, X: Any, y: Any = None, group_id: Any = None, top: int | None = None) -> float:
        """The mean NDCG of the groups, over the `top` rows of each, or over all."""
        pool, metric = as_pool(X, y, {"group_id": group_id}), "NDCG" if top is None else f"NDCG:top={top}"
        [value] = measured_curves(self._rows(pool), pool, [metric], 0, [self.tree_count_])[metric]
        return np.nan if value is None else value

    def _task(self, target: NDArray[Any], loss: Any) -> Task:
        if len(target) == 1:
            raise ValueError("There is only 1 sample, and so nothing to rank.")
        return regression(target, loss or "YetiRank")


def _as_one_group(pool: Pool) -> Pool:
    return pool if pool.group_id is not None else copy(pool).set_group_id(np.zeros(len(np.asarray(pool.label)), int))
