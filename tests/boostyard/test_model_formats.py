import pytest

from boostyard import model_formats
from gpu_core.exports import formats

BOTH = pytest.mark.parametrize("format_for", [model_formats.format_for, formats.format_for], ids=["client", "engine"])


@BOTH
def test_an_extension_chooses_the_format_and_an_unknown_one_leaves_it_open(format_for):
    chosen = [format_for(name, None) for name in ("m.boostyard", "m.JSON", "m.onnx", "m", "m.bin")]
    assert chosen == ["native", "catboost", "onnx", "native", "native"]
    assert format_for("m.bin", "onnx") == "onnx"


@BOTH
@pytest.mark.parametrize(
    ("name", "format"),
    [("m.json", "native"), ("m.boostyard", "onnx"), ("m.cbm", "catboost")]
    + [(f"m{suffix}", None) for suffix in formats.FOREIGN_SUFFIXES],
)
def test_an_extension_that_would_mislead_is_refused(format_for, name, format):
    with pytest.raises(ValueError, match="End it in"):
        format_for(name, format)
