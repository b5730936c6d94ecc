"""The results that CatBoost gives as pandas frames. pandas is no dependency, so it is imported only for these."""

from collections.abc import Mapping
from typing import Any


def data_frame(columns: Mapping[Any, Any], otherwise: str) -> Any:
    """A frame of the columns. `otherwise` is the argument that does without pandas."""
    try:
        import pandas
    except ImportError:
        raise ImportError(f"This result is a pandas frame. Install pandas, or give {otherwise}.") from None
    return pandas.DataFrame(columns)
