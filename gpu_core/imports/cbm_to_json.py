"""A program that has CatBoost write a `.cbm` as JSON. Its arguments are the two paths.

It runs in a process of its own, because CatBoost trusts its files and may crash on a damaged one.
"""

import json
import sys
from pathlib import Path

import catboost


def convert(source: str, destination: str) -> None:
    model = catboost.CatBoost().load_model(source)
    indices = {"text": model.get_text_feature_indices(), "embedding": model.get_embedding_feature_indices()}
    if not any(indices.values()):
        model.save_model(destination, format="json")
        return
    # CatBoost writes no JSON of such a model. These lists are enough for the reader to refuse it by name.
    features = {
        f"{kind}_features": [{"flat_feature_index": each, "feature_id": model.feature_names_[each]} for each in own]
        for kind, own in indices.items()
    }
    Path(destination).write_text(json.dumps({"features_info": features}))


if __name__ == "__main__":
    convert(*sys.argv[1:])
