"""The input columns behind a split."""

from gpu_core.data.features import FeatureSpace
from gpu_core.model.structure import FloatSplit, OneHotSplit, Split


def source_columns(split: Split, space: FeatureSpace) -> frozenset[str]:
    """One column, or for a CTR every column that its key is made from."""
    if isinstance(split, FloatSplit):
        return frozenset({space.numeric[split.feature].column})
    if isinstance(split, OneHotSplit):
        return frozenset({space.categorical[split.feature].column})
    tensor = split.tensor
    categories = [*tensor.categories, *(part.feature for part in tensor.one_hot_splits)]
    return frozenset(
        [space.categorical[feature].column for feature in categories]
        + [space.numeric[part.feature].column for part in tensor.float_splits]
    )
