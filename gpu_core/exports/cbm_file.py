"""CatBoost's own binary file, which CatBoost writes from the JSON export."""

from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu_core.errors import InvalidInput, Problem
from gpu_core.exports.formats import EXPORTS
from gpu_core.model.ensemble import Ensemble


def write_cbm(model: Ensemble, path: str | PathLike[str]) -> None:
    """Write the file. Raises `InvalidInput` without the `catboost` extra, or if the export cannot carry the model."""
    try:
        import catboost
    except ImportError:
        message = (
            "Only CatBoost writes a .cbm, so install the `catboost` extra. Or save a .json, which CatBoost loads with "
            "format='json', or a .boostyard, which Boostyard loads."
        )
        raise InvalidInput(Problem(message, "format")) from None
    with TemporaryDirectory() as folder:
        EXPORTS["catboost"].write(model, exported := Path(folder, "model.json"))
        catboost.CatBoost().load_model(fspath(exported), format="json").save_model(fspath(path))
