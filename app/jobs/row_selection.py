"""The rows of its dataset that a schedule has a job leave out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.core.storage import Storage


class RowSelection(NamedTuple):
    """Masks over the dataset's rows."""

    set_aside: NDArray[np.bool_]  # never used
    compared: NDArray[np.bool_]  # left out of the comparison model alone, which is trained if there are any


def store_selection(storage: Storage, key: str, selection: RowSelection) -> None:
    with storage.writing(key) as path, path.open("wb") as file:
        np.savez_compressed(file, set_aside=selection.set_aside, compared=selection.compared)


def load_selection(storage: Storage, key: str) -> RowSelection:
    with storage.reading(key) as path, np.load(path) as archive:
        return RowSelection(archive["set_aside"], archive["compared"])
