"""The calls of CatBoost's that are not built. Each is refused with the way to do its work here."""

from collections.abc import Callable
from typing import NoReturn


def refused(name: str, advice: str) -> Callable[..., NoReturn]:
    """A function or method that raises ValueError with the advice."""

    def refuse(*arguments: object, **keywords: object) -> NoReturn:
        raise ValueError(f"{name} is not supported. {advice}")

    refuse.__name__, refuse.__doc__ = name, f"Not supported. {advice}"
    return refuse


_CURVES = "Plot each model's evals_result_, or train in the service and compare the jobs in its dashboard."
_SEARCH = "Use scikit-learn's GridSearchCV or RandomizedSearchCV on this estimator, or a tuning study in the service."
_DEPENDENCE = "Use sklearn.inspection.PartialDependenceDisplay, or get_feature_importance(data, type='ShapValues')."
_EXPORT = "Save the model as .json, and load that in CatBoost."

FeaturesData = refused("FeaturesData", "Give Pool an array or a frame, and its cat_features.")
MetricVisualizer = refused("MetricVisualizer", _CURVES)
sum_models = refused("sum_models", "To add trees to a model, fit with init_model. preset='best' averages several.")


class RefusedMethods:
    """The methods of CatBoost's models that the estimators lack."""

    calc_feature_statistics = refused("calc_feature_statistics", _DEPENDENCE)
    calc_leaf_indexes = refused("calc_leaf_indexes", _EXPORT)
    compare = refused("compare", _CURVES)
    get_metadata = refused("get_metadata", "get_all_params has the options, and model_ all else that is stored.")
    get_object_importance = refused(
        "get_object_importance", "To see what some rows are worth, compare cv with and without them."
    )
    grid_search = refused("grid_search", _SEARCH)
    plot_partial_dependence = refused("plot_partial_dependence", _DEPENDENCE)
    plot_predictions = refused("plot_predictions", _DEPENDENCE)
    plot_tree = refused("plot_tree", _EXPORT)
    randomized_search = refused("randomized_search", _SEARCH)
    select_features = refused("select_features", "Use scikit-learn's RFE, or a feature evaluation in the service.")
    set_probability_threshold = refused("set_probability_threshold", "Give the option threshold, and fit.")
    shrink = refused("shrink", "Predict with ntree_start and ntree_end, or fit with fewer iterations.")
    virtual_ensembles_predict = refused(
        "virtual_ensembles_predict", "Use predict_interval, or the loss RMSEWithUncertainty."
    )
