"""The format of a model's file by its extension, for the client and the command line.

`Model.save` keeps the same rule. It is repeated here because the engine is slow to load.
"""

from os import PathLike
from pathlib import Path

SUFFIXES = {"native": ".boostyard", "catboost": ".json", "onnx": ".onnx"}
FOREIGN_SUFFIXES = (".joblib", ".mlmodel", ".pickle", ".pkl", ".pmml")


def format_for(path: str | PathLike[str], format: str | None) -> str:
    """The given format, or else the extension's, or else native. Raises ValueError if the extension would mislead."""
    name, suffix = Path(path).name, Path(path).suffix.lower()
    if suffix in (".cbm", *FOREIGN_SUFFIXES):
        advice = " Only CatBoost writes a .cbm: load the .json there, and save it." * (suffix == ".cbm")
        raise ValueError(f"{name} would not be a {suffix} file. End it in {', '.join(SUFFIXES.values())}.{advice}")
    named = next((each for each, own in SUFFIXES.items() if own == suffix), None)
    if named and format in SUFFIXES and format != named:
        raise ValueError(f"{name} is named as a {named} file, but would be {format}. End it in {SUFFIXES[format]}.")
    return format or named or "native"
