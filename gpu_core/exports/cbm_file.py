"""CatBoost's own binary file, which CatBoost writes from the JSON export."""

from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu_core.errors import InvalidInput, Problem


def write_cbm(json_export: bytes, path: str | PathLike[str]) -> None:
    """Write the file. Raises `InvalidInput` without the `catboost` extra."""
    try:
        import catboost
    except ImportError:
        message = (
            "Only CatBoost writes a .cbm, so install the `catboost` extra. Or save a .json, which CatBoost loads with "
            "format='json', or a .boostyard, which Boostyard loads."
        )
        raise InvalidInput(Problem(message, "format")) from None
    with TemporaryDirectory() as folder:
        (exported := Path(folder, "model.json")).write_bytes(json_export)
        catboost.CatBoost().load_model(fspath(exported), format="json").save_model(fspath(exported.with_suffix(".cbm")))
        Path(path).write_bytes(exported.with_suffix(".cbm").read_bytes())  # A bad path is then an OSError.
