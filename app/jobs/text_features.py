"""A dataset's columns of type `text` as the engine's `text_features`."""

from collections.abc import Mapping
from typing import Any

from app.datasets.stored import StoredTable
from gpu_core.data.columns import choose_features
from gpu_core.data.roles import Roles
from gpu_core.errors import InvalidInput
from gpu_core.model.model import Model
from gpu_core.options.parsing import parse_options
from gpu_core.options.schema import Options


def naming_options(params: Mapping[str, Any]) -> Options:
    """Only those that say what each column is. Others may suit a column only once it has its kind."""
    options = parse_options(params)[0]
    names = ("cat_features", "text_features", "embedding_features", "ignored_features")
    return Options(**{name: getattr(options, name) for name in names})


def with_text_features(
    table: StoredTable, roles: Roles, params: Mapping[str, Any], init_model: Model | None
) -> Mapping[str, Any]:
    """A column that has a role, that an option names, or that `init_model` reads is left as that makes it."""
    if not (texts := set(table.texts())):
        return params
    try:
        naming = naming_options(params)
        features = choose_features(table.schema, roles, naming)
    except InvalidInput:
        return params  # Planning refuses the job, and names these problems among the others.
    texts -= {*features.categorical, *(init_model.features if init_model else ())}
    added = [column.name for column in features.columns if column.name in texts and column.kind == "categorical"]
    return {**params, "text_features": [*naming.text_features, *added]}
