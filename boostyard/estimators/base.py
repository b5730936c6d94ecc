"""The base of the estimators: their options, and `fit`."""

import inspect
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, ClassVar, Self

from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boostyard.estimators.evaluation import Curves, measured_curves, measured_iterations
from boostyard.estimators.fitted import FittedModel
from boostyard.estimators.fitting import fit_model, merged_options
from boostyard.estimators.inputs import is_unlabelled, named_columns
from boostyard.estimators.pool import Pool, as_pool, eval_pools
from boostyard.estimators.tasks import Task
from gpu_core import Model, load_model
from gpu_core.api.options import FIXED_OPTIONS, LOGGING_OPTIONS, SYNONYMS, UNBUILT_OPTIONS, Options
from gpu_core.suggestions import suggest

# `preset`, and every name that CatBoost's constructors take. `fit` refuses one that is not built, with the reason.
_NAMES = sorted({*Options.model_fields, *SYNONYMS, *LOGGING_OPTIONS, *FIXED_OPTIONS, *UNBUILT_OPTIONS, "preset"})

# scikit-learn finds an estimator's parameters in this signature. Building it keeps the schema the only list.
SIGNATURE = inspect.Signature(
    [
        inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD),
        *(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in _NAMES),
    ]
)

InitModel = FittedModel | Model | str | PathLike[str] | None


class Estimator(FittedModel):
    """An estimator that takes any option by keyword. A subclass chooses the loss."""

    _label_type: ClassVar[type | None] = float  # None keeps the labels as they are.

    def __init__(self, **options: Any) -> None:
        for name in options.keys() - _NAMES:
            raise TypeError(f"There is no option {name!r}.{suggest(name, _NAMES)}")
        for name in _NAMES:
            setattr(self, name, options.get(name))

    __init__.__signature__ = SIGNATURE  # type: ignore[attr-defined]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(dict.fromkeys(_NAMES) | state)  # An older version's pickle lacks the newer options.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any = None,
        cat_features: Any = None,
        sample_weight: Any = None,
        *,
        baseline: Any = None,
        eval_set: Any = None,
        init_model: InitModel = None,
        **options: Any,
    ) -> Self:
        """Train on X and y, or on a `Pool`. An option given here replaces the constructor's.

        `eval_set` is a pool, (X, y), or a list of those, of which the last stops training.
        """
        learn = as_pool(X, y, {"weight": sample_weight, "baseline": baseline})
        return self._fit(learn, eval_pools(eval_set), options | {"cat_features": cat_features}, init_model)

    def _fit(self, learn: Pool, eval_sets: Sequence[Pool], here: Mapping[str, Any], init_model: InitModel) -> Self:
        for name in [name for name, named in learn.kinds.items() if named is not None and here.get(name) is not None]:
            raise ValueError(f"The Pool has {name} already, so do not give them to fit too.")
        options, continued = merged_options(self.get_params(), learn.kinds, here), _as_model(init_model)
        if continued is not None and is_unlabelled(
            learn.data
        ):  # An array needs the kinds of its columns, which the model knows.
            options = _kinds_of(continued) | options
        model = fit_model(
            learn,
            eval_sets,
            options,
            continued,
            label_type=self._label_type,
            choose_task=self._task,
            owner=type(self).__name__,
        )
        self._strings = named_columns(options, ["cat_features", "text_features"])
        self._vectors = named_columns(options, ["embedding_features"])
        self._adopt(model)
        if len(eval_sets) > 1:
            last = self.evals_result_.pop("validation")
            others = (
                self._curves_of(pool, list(last), continued.tree_count if continued else 0) for pool in eval_sets[:-1]
            )
            self.evals_result_ |= {f"validation_{number}": curves for number, curves in enumerate([*others, last])}
        return self

    def _curves_of(self, pool: Pool, metrics: Sequence[str], earlier_trees: int) -> Curves:
        """The curves that training would have recorded for an eval set, as far as the trees that were kept."""
        count = self.tree_count_ - earlier_trees
        iterations = measured_iterations(count, self.model_.params["metric_period"])
        ends = [earlier_trees + iteration + 1 for iteration in iterations]
        measured = measured_curves(self._rows(pool), pool, metrics, 0, ends)
        by_iteration = {name: dict(zip(iterations, curve, strict=True)) for name, curve in measured.items()}
        return {name: list(map(values.get, range(count))) for name, values in by_iteration.items()}

    def _task(self, target: NDArray[Any], loss: Any) -> Task:
        raise NotImplementedError


def _as_model(init_model: InitModel) -> Model | None:
    if isinstance(init_model, FittedModel):
        check_is_fitted(init_model)
        return init_model.model_
    if isinstance(init_model, str | PathLike):
        return load_model(init_model)
    if not isinstance(init_model, Model | None):
        raise ValueError(
            "init_model is a fitted estimator, a Model or a path. Save a CatBoost model, and give its path."
        )
    return init_model


def _kinds_of(model: Model) -> dict[str, list[str]]:
    kinds = {"cat_features": "categorical", "text_features": "text", "embedding_features": "embedding"}
    named = {option: [each.name for each in model.columns if each.kind == kind] for option, kind in kinds.items()}
    return {option: names for option, names in named.items() if names}
