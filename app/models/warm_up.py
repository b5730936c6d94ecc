"""Loading the kernels of prediction and SHAP as the API starts, so that the first request does not wait for them."""

import numpy as np
import pyarrow as pa

from gpu_core.data.categories import Levels
from gpu_core.data.features import CategoricalFeature, FeatureSpace, NumericFeature
from gpu_core.data.table import InputColumn
from gpu_core.model.inputs import Inputs
from gpu_core.model.keys import index_keys
from gpu_core.model.link_kernels import exponentiate
from gpu_core.model.model import Model, Stage
from gpu_core.model.scoring_kernels import softmax
from gpu_core.model.structure import FloatSplit, OneHotSplit, Tree


def warm_up_prediction() -> None:
    """Score and explain a row with trees made by hand. Training them would load the training kernels too."""
    levels = Levels(pa.array(["a"], pa.large_string()))
    space = FeatureSpace((NumericFeature("number"),), (CategoricalFeature("category", levels),))
    tree = Tree((FloatSplit(0, 0.0), OneHotSplit(0, 0)), np.zeros((4, 2)), np.ones(4))
    scores = np.zeros((1, 2))
    inputs = Inputs(1, {"number": np.zeros(1)}, {"category": pa.chunked_array([["a"]])})
    branching = Tree(tree.splits, np.zeros((3, 2)), np.ones(3), divided=(0, 1))
    stages = [Stage(space, [each], {}, np.zeros(2)) for each in (tree, branching)]
    for stage in stages:
        stage.scorer.add_scores(inputs, scores)
    columns = (InputColumn("number", "numeric"), InputColumn("category", "categorical"))
    model = Model(stages, columns, "MultiClass", "multiclass", None, "target", (), {}, {}, {})
    model.explainer.explain(inputs)
    model.importance()
    softmax(scores)
    exponentiate(scores[0])
    index_keys(np.zeros(1, np.uint64), span=2**32)  # Wide enough to need the hash table of a large CTR.
