"""The formats that a model can be exported to. A format's libraries are imported only when a file is written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from gpu_core.errors import InvalidInput, Problem
from gpu_core.exports.inputs import ExpectedInput, catboost_input, onnx_input
from gpu_core.model.ensemble import Ensemble


@dataclass(frozen=True)
class Export:
    """One export format: its file type, the input that an exported model expects, and its encoder."""

    suffix: str
    media_type: str
    expected_input: Callable[[Ensemble], ExpectedInput]
    encode: Callable[[Ensemble], bytes]

    def write(self, model: Ensemble, path: str | PathLike[str]) -> None:
        """Write the file. Raises `InvalidInput`, and writes nothing, if the format cannot carry this model."""
        Path(path).write_bytes(self.encode(model))


def encode_catboost(model: Ensemble, order: Sequence[str] = ()) -> bytes:
    from gpu_core.exports.catboost_file import encode

    return encode(model, order)


def _encode_onnx(model: Ensemble) -> bytes:
    if not find_spec("onnx"):
        raise ModuleNotFoundError("An ONNX export needs the onnx package: install boostyard-light[onnx].", name="onnx")
    from gpu_core.exports.onnx_file import encode

    return encode(model)


EXPORTS: Mapping[str, Export] = {
    "catboost": Export(".json", "application/json", catboost_input, encode_catboost),
    "onnx": Export(".onnx", "application/octet-stream", onnx_input, _encode_onnx),
}

SUFFIXES = {"native": ".boostyard", **{name: export.suffix for name, export in EXPORTS.items()}, "cbm": ".cbm"}
FOREIGN_SUFFIXES = (".joblib", ".mlmodel", ".pickle", ".pkl", ".pmml")  # of model files that are never written


def format_for(path: str | PathLike[str], format: str | None) -> str:
    """The given format, or else the extension's, or else native. An extension that would mislead is refused."""
    name, suffix = Path(path).name, Path(path).suffix.lower()
    named = next((each for each, own in SUFFIXES.items() if own == suffix), None)
    if format is not None and format not in SUFFIXES:
        message = f"There is no format {format!r}. Choose from {', '.join(SUFFIXES)}."
    elif suffix in FOREIGN_SUFFIXES:
        message = f"{name} would not be a {suffix} file. End it in {', '.join(SUFFIXES.values())}."
    elif named and format and format != named:
        message = f"{name} is named as a {named} file, but would be {format}. End it in {SUFFIXES[format]}."
    else:
        return format or named or "native"
    raise InvalidInput(Problem(message, field="format"))
