"""Turning the features, CTR tables and trees of a CatBoost model into a `Stage`."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpu_core.errors import InvalidInput, Problem
from gpu_core.features.categories import Levels
from gpu_core.features.hashed_categories import HASH_OFFSET, HashedLevels
from gpu_core.features.space import LARGEST_VALUE, CategoricalFeature, FeatureSpace, NumericFeature
from gpu_core.imports.catboost_json import (
    CatBoostModel,
    CategoryElement,
    CtrFeature,
    FloatElement,
    Leaf,
    Node,
    ObliviousTree,
    OneHotElement,
    Table,
    TableName,
    TableType,
    damaged,
)
from gpu_core.model.ctr_tables import CtrTable, from_catboost_keys
from gpu_core.model.ensemble import Stage
from gpu_core.model.file import DEEPEST_TREE
from gpu_core.model.trees import Ctr, CtrSplit, FloatSplit, OneHotSplit, Split, Tensor, Tree, tree_depth

_EMPTY_SLOT = 2**64 - 1  # CatBoost writes one of its hash table's empty slots as a row with this key.
# CatBoost's border for missing values also splits off the infinity on that side. Ours are clamped, so it moves inside.
_LOWEST_BORDER, _HIGHEST_BORDER = -LARGEST_VALUE, float(np.nextafter(np.float32(LARGEST_VALUE), np.float32(0)))


def read_stage(model: CatBoostModel) -> Stage:
    """The model's trees, with its scale in their leaves."""
    info, (scale, bias) = model.features_info, model.scale_and_bias
    for features in (info.float_features, info.categorical_features):
        if [feature.feature_index for feature in features] != list(range(len(features))):
            raise damaged("its features are not numbered in order")
    tensors, tables = dict[TableName, Tensor](), dict[Tensor, CtrTable]()
    for text, table in model.ctr_data.items():
        name = TableName.model_validate_json(text)
        tensor = tensors[name] = _tensor(name, len(tensors))
        tables[tensor] = _table(table, name.type, tensor)
    splits: list[Split] = [
        *(_float_split(each.feature_index, border) for each in info.float_features for border in each.borders or ()),
        *(_one_hot_split(each.feature_index, value) for each in info.categorical_features for value in each.values),
        *(split for ctr in info.ctrs for split in _ctr_splits(ctr, tensors)),
    ]
    trees = [_oblivious_tree(tree, splits, scale) for tree in model.oblivious_trees]
    trees += [_non_symmetric_tree(root, splits, scale) for root in model.trees]
    if not trees:
        raise damaged("it has no trees")
    biases = np.broadcast_to(np.array(bias or 0.0, np.float64), trees[0].leaf_values.shape[1])
    return Stage(_space(model, tables), tuple(trees), tables, biases, bias_is_last=True)


def _space(model: CatBoostModel, tables: dict[Tensor, CtrTable]) -> FeatureSpace:
    numeric = tuple(
        NumericFeature(each.name, missing_is_largest=each.has_nans and each.nan_value_treatment == "AsTrue")
        for each in model.features_info.float_features
    )
    categorical = model.features_info.categorical_features
    known = [[(np.array(each.values, np.int64) + HASH_OFFSET).astype(np.uint32)] for each in categorical]
    for tensor, table in tables.items():
        if len(tensor.categories) == 1 and not (tensor.float_splits or tensor.one_hot_splits):
            known[tensor.categories[0]].append(table.keys[0].astype(np.uint32))  # Such a key is the category's code.
    no_levels = Levels(pa.array([], pa.large_string()))
    hashed = (
        CategoricalFeature(each.name, no_levels, hashed=HashedLevels(np.unique(np.concatenate(codes))))
        for each, codes in zip(categorical, known, strict=True)
    )
    return FeatureSpace(numeric, tuple(hashed))


def _float_split(feature: int, border: float) -> FloatSplit:
    return FloatSplit(feature, _float32(min(max(border, _LOWEST_BORDER), _HIGHEST_BORDER)))


def _one_hot_split(feature: int, value: int) -> OneHotSplit:
    return OneHotSplit(feature, value + HASH_OFFSET)


def _float32(number: float) -> float:
    return float(np.float32(number))


def _tensor(name: TableName, variant: int) -> Tensor:
    parts = name.identifier
    return Tensor(
        tuple(each.cat_feature_index for each in parts if isinstance(each, CategoryElement)),
        tuple(_float_split(each.float_feature_index, each.border) for each in parts if isinstance(each, FloatElement)),
        tuple(_one_hot_split(each.cat_feature_index, each.value) for each in parts if isinstance(each, OneHotElement)),
        variant,
    )


def _table(table: Table, kind: TableType, tensor: Tensor) -> CtrTable:
    # A table cannot be empty, and a key with no rows scores as an unseen one does.
    rows = np.array([0] * table.hash_stride + table.hash_map, object).reshape(-1, table.hash_stride)
    written = rows[:, 0].astype(np.uint64)
    kept = written != _EMPTY_SLOT
    kept[0] = kept.sum() == 1
    keys, first = np.unique(from_catboost_keys(written[kept], tensor), return_index=True)
    cells = rows[kept, 1:].astype(np.float64)[first]
    if kind.endswith("MeanValue"):
        return CtrTable((keys,), _counts(cells[:, 1:]), cells[:, 0].astype(np.float32))
    denominator = table.counter_denominator if kind in ("Counter", "FeatureFreq") else None
    return CtrTable((keys,), _counts(cells), None, denominator)


def _counts(cells: NDArray[np.float64]) -> NDArray[np.uint32]:
    if not ((cells >= 0) & (cells < 2**32)).all():
        raise damaged("a CTR table's count is out of range")
    return cells.astype(np.min_scalar_type(int(cells.max())))


def _ctr_splits(feature: CtrFeature, tensors: dict[TableName, Tensor]) -> list[CtrSplit]:
    tensor = tensors.get(TableName(identifier=feature.elements, type=feature.ctr_type))
    if tensor is None:
        raise damaged("a CTR has no table in `ctr_data`")
    # The two means differ only in what training added up.
    kind = "FloatTargetMeanValue" if feature.ctr_type == "BinarizedTargetMeanValue" else feature.ctr_type
    numbers = feature.prior_numerator, feature.prior_denomerator, feature.shift, feature.scale
    ctr = Ctr(kind, feature.target_border_idx, *map(_float32, numbers))
    return [CtrSplit(tensor, ctr, _float32(border)) for border in feature.borders]


def _oblivious_tree(tree: ObliviousTree, splits: list[Split], scale: float) -> Tree:
    own = tuple(splits[each.split_index] for each in tree.splits or ())
    values = np.array(tree.leaf_values).reshape(2 ** len(own), -1)
    return Tree(own, scale * values, np.array(tree.leaf_weights).reshape(len(values)))


def _non_symmetric_tree(root: Node | Leaf, splits: list[Split], scale: float) -> Tree:
    own, divided, leaves, pending = list[Split](), list[int](), list[Leaf](), [root]
    # Each right child waits its turn as a new leaf, so `pending` is numbered as `Tree.divided` numbers leaves.
    for number, node in enumerate(pending):
        while isinstance(node, Node):
            own.append(splits[node.split.split_index])
            divided.append(number)
            pending.append(node.right)
            node = node.left
        leaves.append(node)
    if (depth := tree_depth(divided)) > DEEPEST_TREE:
        raise InvalidInput(Problem(f"A tree of depth {depth} cannot be imported. The limit is {DEEPEST_TREE}."))
    values = np.array([leaf.value for leaf in leaves]).reshape(len(leaves), -1)
    return Tree(tuple(own), scale * values, np.array([leaf.weight for leaf in leaves]), tuple(divided))
