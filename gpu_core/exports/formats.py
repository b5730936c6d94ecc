"""The formats that a model can be exported to. A format's libraries are imported only when a file is written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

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


def _encode_catboost(model: Ensemble) -> bytes:
    from gpu_core.exports.catboost_file import encode

    return encode(model)


def _encode_onnx(model: Ensemble) -> bytes:
    if not find_spec("onnx"):
        raise ModuleNotFoundError("An ONNX export needs the onnx package: install boostyard-light[onnx].", name="onnx")
    from gpu_core.exports.onnx_file import encode

    return encode(model)


EXPORTS: Mapping[str, Export] = {
    "catboost": Export(".json", "application/json", catboost_input, _encode_catboost),
    "onnx": Export(".onnx", "application/octet-stream", onnx_input, _encode_onnx),
}
