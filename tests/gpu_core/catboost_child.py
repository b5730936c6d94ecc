"""Runs in a child process, because CatBoost crashes on a file that it does not like."""

import json
from pathlib import Path

import catboost
import numpy as np
import pandas as pd


def score(path, columns, baseline):
    """What CatBoost makes of an exported file, which must also survive its own binary format."""
    loaded = catboost.CatBoost().load_model(path, format="json")
    loaded.save_model(f"{path}.cbm")
    model = catboost.CatBoost().load_model(f"{path}.cbm")
    texts = [name for name, values in columns.items() if values.dtype == object]
    pool = catboost.Pool(pd.DataFrame(columns), cat_features=texts, baseline=baseline)
    reply = {"raw": loaded.predict(pool, "RawFormulaVal"), "names": model.feature_names_}
    np.testing.assert_array_equal(model.predict(pool, "RawFormulaVal"), reply["raw"])
    loss = json.loads(model.get_metadata()["params"])["loss_function"]["type"]
    if loss in ("Poisson", "Tweedie", "RMSEWithUncertainty"):
        reply["values"] = catboost.CatBoostRegressor().load_model(f"{path}.cbm").predict(pool)
    if len(model.classes_) or loss == "MultiLogloss":
        reply |= {
            "prediction": model.predict(pool, "Class").ravel(),
            "probabilities": model.predict(pool, "Probability"),
        }
    return reply


def leaf_weights(path):
    """Read from what CatBoost writes back, since its `get_leaf_weights` fails for several outputs."""
    catboost.CatBoost().load_model(path, format="json").save_model(f"{path}.again", format="json")
    return [tree["leaf_weights"] for tree in json.loads(Path(f"{path}.again").read_bytes())["oblivious_trees"]]
