"""A model's files: the native model, and the identities of the rows that it trained on."""

import numpy as np

from app.models.schemas import ModelDetails
from app.storage import Storage
from gpu_core.data.identities import identity_columns, row_identities
from gpu_core.data.table import kind_of
from gpu_core.model.model import Model
from gpu_core.plan import Plan


def model_folder(model_id: str) -> str:
    return f"models/{model_id}"


def model_key(model_id: str) -> str:
    return f"{model_folder(model_id)}/model.boostyard"


def store_model(storage: Storage, model_id: str, model: Model, plan: Plan) -> ModelDetails:
    with storage.writing(model_key(model_id)) as path:
        model.save(path)
    table, columns = plan.learn.table, identity_columns(plan)
    with storage.writing(f"{model_folder(model_id)}/identities.npy") as path, path.open("wb") as file:
        np.save(file, row_identities(table, columns)[plan.learn.numbers()])
    return ModelDetails.model_validate(
        {
            "target": model.target,
            "loss_function": model.loss,
            "tree_count": model.tree_count,
            "features": model.features,
            "column_types": {name: kind_of(table.schema.field(name).type) for name in model.features},
            "baseline": model.baseline,
            "identity_columns": columns,
            "classes": model.classes,
            "positive_label": model.positive_label,
            "metrics": model.metrics,
            "params": model.params,
            "fingerprint": model.fingerprint,
        }
    )
