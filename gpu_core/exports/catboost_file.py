"""A model in CatBoost's JSON format."""

import json
from collections.abc import Mapping

import numpy as np

from gpu_core.exports.catboost_features import CatBoostFeatures, Json
from gpu_core.exports.catboost_trees import tree_fields
from gpu_core.exports.classes import label_array
from gpu_core.exports.inputs import catboost_input, file_metadata
from gpu_core.model.model import Model
from gpu_core.objectives.described import name_in, parameters_in
from gpu_core.objectives.loss import Output
from gpu_core.objectives.losses import LOSSES

_LABEL_TYPES = {"O": "String", "i": "Integer", "f": "Float", "b": "Boolean"}
# CatBoost refuses a loss that it does not know, and needs one only to choose the link.
_SAME_LINK: Mapping[Output, str] = {
    "value": "RMSE",
    "log_value": "Poisson",
    "values": "MultiRMSE",
    "normal": "RMSEWithUncertainty",
    "binary": "Logloss",
    "probability": "CrossEntropy",
    "multiclass": "MultiClass",
    "one_vs_all": "MultiClassOneVsAll",
    "multilabel": "MultiLogloss",
    "rank": "QueryRMSE",
}


def encode(model: Model) -> bytes:
    features = CatBoostFeatures(model)
    document = {
        "model_info": _model_info(model),
        "features_info": features.features_info,
        "ctr_data": features.ctr_data,
        **tree_fields(model.stages, features.split_indices),
    }
    return json.dumps(document, allow_nan=False, ensure_ascii=False, separators=(",", ":")).encode()


def _model_info(model: Model) -> Json:
    loss = model.loss if name_in(model.loss) in LOSSES else _SAME_LINK[model.output]
    described = {"type": name_in(loss), "params": parameters_in(loss)}
    params = {"loss_function": described, "flat_params": {"loss_function": loss}}
    info: Json = {"params": params, **file_metadata(model, catboost_input(model))}
    if model.classes is not None:
        labels = label_array(model.classes)
        if labels.dtype == np.bool_ and labels[0]:
            labels = labels.astype(np.int64)  # CatBoost would sort booleans, and so swap the two classes.
        info["class_params"] = {
            "class_label_type": _LABEL_TYPES[labels.dtype.kind],
            "class_names": labels.tolist(),
            "class_to_label": list(range(len(labels))),
            "classes_count": 0,
        }
    return info
