"""Loading the kernels of prediction and SHAP, so that a request does not wait for them."""

import numpy as np
import pyarrow as pa

from gpu_core.features.categories import CategoryColumn, Levels
from gpu_core.features.space import CategoricalFeature, FeatureSpace, NumericFeature
from gpu_core.model.ctr_tables import index_keys
from gpu_core.model.ensemble import Model, Stage
from gpu_core.model.inputs import Inputs
from gpu_core.model.links import exponentiate, softmax
from gpu_core.model.trees import FloatSplit, OneHotSplit, Tree
from gpu_core.tables.rows import InputColumn

_SPLITS = (FloatSplit(0, 0.0), OneHotSplit(0, 0))


def warm_up_prediction() -> None:
    """The kernels that nearly every model calls.

    Those of non-symmetric trees, text and embeddings would slow a first start, so they wait until a model needs them.
    """
    _score_and_explain(Tree(_SPLITS, np.zeros((4, 2)), np.ones(4)))
    softmax(np.zeros((1, 2)))
    exponentiate(np.zeros(2))
    index_keys(np.zeros(1, np.uint64), span=2**32)  # Wide enough to need the hash table of a large CTR.


def warm_up_non_symmetric_prediction() -> None:
    _score_and_explain(Tree(_SPLITS, np.zeros((3, 2)), np.ones(3), divided=(0, 1)))


def _score_and_explain(tree: Tree) -> None:
    """The tree is made by hand, because training one would load the training kernels too."""
    levels = Levels(pa.array(["a"], pa.large_string()))
    space = FeatureSpace((NumericFeature("number"),), (CategoricalFeature("category", levels),))
    inputs = Inputs(1, {"number": np.zeros(1)}, {"category": CategoryColumn.of(pa.chunked_array([["a"]]))})
    stage = Stage(space, [tree], {}, np.zeros(2))
    stage.scorer.add_scores(inputs, np.zeros((1, 2)))
    columns = (InputColumn("number", "numeric"), InputColumn("category", "categorical"))
    model = Model([stage], columns, "MultiClass", "multiclass", None, "target", (), {}, {}, {})
    model.explainer.explain(inputs)
    model.importance()
