"""The schema of CatBoost's JSON model, as far as an import reads it, and getting that JSON from a file."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, ValidationError

from gpu_core.errors import InvalidInput, Problem
from gpu_core.options.ctr_descriptions import CtrType

_CBM_MAGIC = b"CBM1"
_CONVERSION_SECONDS = 600

Hash = Annotated[int, Field(ge=-(2**31), lt=2**31)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Feature(Record):
    flat_feature_index: NonNegativeInt
    feature_id: str = ""

    @property
    def name(self) -> str:
        """Its column's name, or its index if the model was trained without names."""
        return self.feature_id or str(self.flat_feature_index)


class FloatFeature(Feature):
    feature_index: NonNegativeInt
    borders: list[float] | None = None
    has_nans: bool
    nan_value_treatment: Literal["AsIs", "AsFalse", "AsTrue"]


class CategoricalFeature(Feature):
    feature_index: NonNegativeInt
    values: list[Hash] = []  # those that one-hot splits test for


class CategoryElement(Record):
    combination_element: Literal["cat_feature_value"]
    cat_feature_index: NonNegativeInt


class FloatElement(Record):
    combination_element: Literal["float_feature"]
    float_feature_index: NonNegativeInt
    border: float


class OneHotElement(Record):
    combination_element: Literal["cat_feature_exact_value"]
    cat_feature_index: NonNegativeInt
    value: Hash


Element = Annotated[CategoryElement | FloatElement | OneHotElement, Field(discriminator="combination_element")]
TableType = Literal[CtrType, "BinarizedTargetMeanValue"]


class TableName(Record):
    """A key of `ctr_data`, which is itself JSON."""

    identifier: tuple[Element, ...]
    type: TableType


class Table(Record):
    hash_map: list[Any]  # rows of `hash_stride` cells: a key in decimal text, and its statistics
    hash_stride: Annotated[int, Field(ge=2)]
    counter_denominator: NonNegativeInt = 0


class CtrFeature(Record):
    elements: tuple[Element, ...]
    ctr_type: TableType
    target_border_idx: NonNegativeInt
    prior_numerator: float
    prior_denomerator: float  # CatBoost's spelling
    shift: float
    scale: float
    borders: list[float]


class FeaturesInfo(Record):
    float_features: list[FloatFeature] = []
    categorical_features: list[CategoricalFeature] = []
    ctrs: list[CtrFeature] = []
    text_features: list[Feature] = []
    embedding_features: list[Feature] = []


class SplitReference(Record):
    split_index: NonNegativeInt  # among all the floats' borders, then the one-hot values, then the CTRs' borders


class ObliviousTree(Record):
    splits: list[SplitReference] | None
    leaf_values: list[float]
    leaf_weights: list[NonNegativeFloat]


class Leaf(Record):
    value: float | list[float]
    weight: NonNegativeFloat


class Node(Record):
    split: SplitReference
    left: "Node | Leaf"
    right: "Node | Leaf"  # where the split is true


class CatBoostModel(Record):
    features_info: FeaturesInfo
    model_info: dict[str, Any] = {}
    # CatBoost writes null for the empty tables of a model that it had loaded from JSON.
    ctr_data: Annotated[dict[str, Table], BeforeValidator(lambda tables: {} if tables is None else tables)] = {}
    oblivious_trees: list[ObliviousTree] = []
    trees: list[Node | Leaf] = []
    scale_and_bias: tuple[float, list[float] | float] = (1.0, 0.0)


def is_catboost_file(path: Path) -> bool:
    """Whether a file begins as a `.cbm` or a JSON object does."""
    with path.open("rb") as file:
        start = file.read(1024)
    return start.startswith(_CBM_MAGIC) or start.lstrip().startswith(b"{")


def read_document(path: Path) -> CatBoostModel:
    """Read a JSON model or a `.cbm`."""
    data = path.read_bytes()
    try:
        document = json.loads(_as_json(path) if data.startswith(_CBM_MAGIC) else data)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise damaged(f"it is not JSON ({error})") from None
    if "features_info" not in document:
        raise InvalidInput(Problem("This JSON is not a CatBoost model, since it has no `features_info`."))
    try:
        return CatBoostModel.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(f"{'.'.join(map(str, first['loc'])):.200}: {first['msg']:.200}") from None


def _as_json(cbm: Path) -> bytes:
    if find_spec("catboost") is None:
        message = (
            "Reading a .cbm needs the `catboost` extra: pip install 'boostyard[catboost]'. "
            'Or save the model as JSON, which needs none: model.save_model("model.json", format="json").'
        )
        raise InvalidInput(Problem(message))
    with TemporaryDirectory() as folder:
        converted = Path(folder, "model.json")
        command = [sys.executable, "-P", str(Path(__file__).with_name("cbm_to_json.py")), str(cbm), str(converted)]
        try:
            result = subprocess.run(command, capture_output=True, timeout=_CONVERSION_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            raise damaged(f"CatBoost did not read it in {_CONVERSION_SECONDS} s") from None
        if result.returncode:
            said = result.stderr.decode(errors="replace").strip().splitlines() or [f"exit code {result.returncode}"]
            raise InvalidInput(Problem(f"CatBoost cannot read this .cbm, which may be damaged: {said[-1]:.300}"))
        return converted.read_bytes()


def damaged(reason: str) -> InvalidInput:
    return InvalidInput(Problem(f"The CatBoost model is damaged: {reason}."))
