"""A classifier's labels in a type that both formats have."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpu_core.data.labels import Label
from gpu_core.errors import InvalidInput, Problem

_DTYPES: dict[type, DTypeLike] = {str: np.object_, int: np.int64, float: np.float64, bool: np.bool_}


def label_array(classes: tuple[Label, ...]) -> NDArray[Any]:
    for label in classes:
        if type(label) is not type(classes[0]) or (isinstance(label, int) and not -(2**63) <= label < 2**63):
            message = f"An export needs classes of one type, and integers within int64, so it cannot hold {label!r}."
            raise InvalidInput(Problem(f"{message} Train on the labels as text."))
    return np.array(classes, _DTYPES[type(classes[0])])
