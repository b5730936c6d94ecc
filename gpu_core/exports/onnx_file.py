"""Exporting to ONNX: a graph of standard operators, from raw columns to `raw`, `prediction` and `probabilities`."""

from collections.abc import Mapping

import numpy as np

from gpu_core.exports.inputs import file_metadata, label_array, onnx_input
from gpu_core.exports.onnx_graph import Graph, Value
from gpu_core.features.crosses import Cross
from gpu_core.features.dates import SECONDS_PER_DAY, DatePart
from gpu_core.features.hashed_categories import HASH_OFFSET
from gpu_core.features.space import LARGEST_VALUE
from gpu_core.model.ctr_tables import KeyPart, key_steps
from gpu_core.model.ensemble import Ensemble, Stage
from gpu_core.model.links import PROBABILITY_LINKS, ranks_of
from gpu_core.model.scoring_kernels import children_of
from gpu_core.model.trees import Ctr, CtrSplit, FloatSplit, OneHotSplit, Split, Tensor, Tree, tree_depth

_DTYPES = {"float32": np.float32, "float64": np.float64, "int64": np.int64, "string": np.object_}
_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}

_DAYS_FROM_MARCH_OF_YEAR_0 = 719_468  # to 1970
_DAYS_FROM_YEAR_1 = 719_162


def encode(model: Ensemble) -> bytes:
    """The content of the exported file."""
    expected = onnx_input(model)
    graph = Graph([column.name for column in expected.columns])
    inputs, hashes = dict[str, Value](), dict[str, Value]()
    for each in expected.columns:
        value = graph.input(each.name, _DTYPES[each.type], each.description)
        (hashes if each.type == "int64" else inputs)[each.source] = value
    scores = _starting_scores(graph, hashes | inputs, model)
    for stage in model.stages:
        scores = _StageNodes(graph, inputs | hashes if stage.scorer.hashed else inputs, stage).add_scores(scores)
    _add_outputs(graph, scores, model)
    return graph.encode(file_metadata(model, expected))


def _starting_scores(graph: Graph, inputs: Mapping[str, Value], model: Ensemble) -> Value:
    if model.baseline:
        return graph.node("Concat", [inputs[name] for name in model.baseline], np.float64, axis=1)
    shape = next(iter(inputs.values())).apply("Shape", dtype=np.int64)
    return graph.constant(np.zeros((1, 1))).apply("Expand", shape)


def _add_outputs(graph: Graph, scores: Value, model: Ensemble) -> None:
    """Add the graph's outputs, which have the shapes and values of `predict_raw`, `predict` and `predict_proba`."""
    dimensions = model.dimensions
    raw, shape = (scores.take(graph.number(0, np.int64), axis=1), ()) if dimensions == 1 else (scores, (dimensions,))
    graph.output("raw", raw, *shape)
    if model.output not in PROBABILITY_LINKS:
        graph.output("prediction", _predicted_values(graph, raw, model), *shape)
        return
    if dimensions == 1:
        scores *= graph.constant(np.array([0.0, 1.0]))
    # onnxruntime's Sigmoid is only approximate in its tails.
    if model.output in ("one_vs_all", "multilabel"):
        probabilities = ((scores * -1.0).apply("Exp") + 1.0).apply("Reciprocal")
    else:
        probabilities = scores.apply("Softmax", axis=1)
    if model.output == "multilabel":
        graph.output("prediction", raw.exceeds(0.0).cast(np.int64), *shape)
    elif model.classes is None:
        graph.output("prediction", probabilities.take(graph.number(1, np.int64), axis=1))
    else:
        if model.threshold is None:
            predicted = scores.apply("ArgMax", dtype=np.int64, axis=1, keepdims=0)
        else:
            predicted = raw.exceeds(model.raw_threshold).cast(np.int64)
        graph.output("prediction", graph.constant(label_array(model.classes)).take(predicted))
    graph.output("probabilities", probabilities, max(dimensions, 2))


def _predicted_values(graph: Graph, raw: Value, model: Ensemble) -> Value:
    match model.output:
        case "log_value":
            return raw.apply("Exp")
        case "normal":
            mean, log_std = (raw.take(graph.constant(np.array([output])), axis=1) for output in (0, 1))
            return graph.node("Concat", [mean, log_std.apply("Exp")], np.float64, axis=1)
        case "quantiles":
            return graph.sort_rows(raw, model.dimensions).take(graph.constant(ranks_of(model.quantiles)), axis=1)
    return raw


class _StageNodes:
    """Adds the nodes of one stage to a graph: its features, its CTRs and its trees.

    ONNX's own tree operators add in float32, or need a recent runtime. Here an oblivious tree's leaf is a sum of bits,
    a non-symmetric one's is found by a table look-up for each level, and leaves are gathered from a float64 table.

    `inputs` are by column, each of shape [rows, 1], as is every feature made from them.
    """

    def __init__(self, graph: Graph, inputs: Mapping[str, Value], stage: Stage) -> None:
        self._graph, self._inputs, self._stage = graph, inputs, stage
        self._codes: dict[int, Value] = {}
        self._table_rows: dict[Tensor, Value] = {}
        self._ctrs: dict[tuple[Tensor, Ctr], Value] = {}

    def add_scores(self, scores: Value) -> Value:
        """`scores` [rows, dimensions], plus the stage's bias and leaves."""
        graph = self._graph
        trees = [tree for tree in self._stage.trees if tree.splits]
        bias = self._stage.bias + sum(tree.leaf_values[0] for tree in self._stage.trees if not tree.splits)
        scores += graph.constant(bias)
        if not trees:
            return scores
        numbers = {split: n for n, split in enumerate(dict.fromkeys(each for tree in trees for each in tree.splits))}
        bits = self._bits(list(numbers))
        find_leaves = (
            self._oblivious_leaves if all(tree.divided is None for tree in trees) else self._non_symmetric_leaves
        )
        leaves = find_leaves(trees, numbers, bits)
        values = graph.constant(np.concatenate([tree.leaf_values for tree in trees])).take(leaves)
        return scores + values.apply("ReduceSum", graph.constant(np.zeros(1, np.int64)), keepdims=0)

    def _oblivious_leaves(self, trees: list[Tree], numbers: Mapping[Split, int], bits: Value) -> Value:
        """Each row's leaf in each oblivious tree, [trees, rows], numbered through all the trees."""
        graph = self._graph
        leaves = graph.constant(np.cumsum([[0], *([len(tree.leaf_values)] for tree in trees[:-1])], 0, np.int32))
        for depth in range(max(len(tree.splits) for tree in trees)):
            # A tree that has ended reads any split, and gives it no weight.
            splits = [numbers[tree.splits[depth]] if depth < len(tree.splits) else 0 for tree in trees]
            weights = [[2**depth if depth < len(tree.splits) else 0] for tree in trees]
            level = bits.take(graph.constant(np.array(splits, np.int32)))
            leaves += level * graph.constant(np.array(weights, np.int32))
        return leaves

    def _non_symmetric_leaves(self, trees: list[Tree], numbers: Mapping[Split, int], bits: Value) -> Value:
        """Each row's leaf in each non-symmetric tree, [trees, rows], numbered through all the trees.

        All leaves are numbered before all splits, and lead back to themselves.
        """
        graph, leaf_count = self._graph, sum(len(tree.leaf_values) for tree in trees)
        tests, following = [0] * leaf_count, [np.arange(leaf_count).repeat(2)]
        roots, first_leaf, depth = [], 0, 0
        for splits, divided in (tree.as_non_symmetric() for tree in trees):
            roots.append(len(tests))
            children = children_of(np.array(divided, np.int64)).ravel().astype(np.int64)
            following.append(children + np.where(children < len(splits), len(tests), first_leaf - len(splits)))
            tests += [numbers[split] for split in splits]
            first_leaf, depth = first_leaf + len(splits) + 1, max(depth, tree_depth(divided))
        test_of, child_of = (graph.constant(np.array(each, np.int32)) for each in (tests, np.concatenate(following)))
        nodes = graph.constant(np.array(roots, np.int32)[:, np.newaxis])
        nodes = child_of.take(nodes * 2 + bits.take(graph.constant(np.array(tests, np.int32)[roots])))
        for _ in range(depth - 1):
            nodes = child_of.take(nodes * 2 + bits.apply("GatherElements", test_of.take(nodes), axis=0))
        return nodes

    def _bits(self, splits: list[Split]) -> Value:
        """Whether each split is true, int32 [splits, rows]. With rows last, gathering one copies one run of memory."""
        features, borders = zip(*map(self._comparison, splits), strict=True)
        numbers = {feature: number for number, feature in enumerate(dict.fromkeys(features))}
        matrix = self._graph.node("Concat", list(numbers), np.float32, axis=1).apply("Transpose")
        values = matrix.take(self._graph.constant(np.array([numbers[feature] for feature in features], np.int32)))
        return values.exceeds(self._graph.constant(np.array(borders, np.float32)[:, np.newaxis])).cast(np.int32)

    def _comparison(self, split: Split) -> tuple[Value, float]:
        """A float32 feature, and the border above which the split is true."""
        if isinstance(split, FloatSplit):
            return self._numeric(split.feature), split.border
        if isinstance(split, OneHotSplit):
            return self._code(split.feature).apply("Equal", split.code, dtype=np.bool_).cast(np.float32), 0.5
        return self._ctr(split), split.border

    def _numeric(self, number: int) -> Value:
        feature = self._stage.space.numeric[number]
        x = self._cross(feature.cross) if feature.cross else self._inputs[feature.column]
        x = x if feature.part is None else _date_part(x, feature.part)
        x = (x - feature.offset if feature.offset else x).cast(np.float32)
        missing = self._graph.number(np.inf if feature.missing_is_largest else -np.inf, np.float32)
        clamped = x.apply("Clip", -LARGEST_VALUE, LARGEST_VALUE)
        return x.apply("IsNaN", dtype=np.bool_).apply("Where", missing, clamped, dtype=np.float32)

    def _cross(self, cross: Cross) -> Value:
        """`Cross.compute` as ONNX nodes."""
        first, second = (
            self._inputs[each.column] if each.is_plain else (self._inputs[each.column] - each.mean) / each.deviation
            for each in cross.operands
        )
        if cross.operation == "/":
            # This makes 0.0 of -0.0. So would adding 0.0, but runtimes optimise that away.
            zero = self._graph.number(0.0, np.float64)
            second = zero - (zero - second)
        return first.apply(_OPERATORS[cross.operation], second)

    def _code(self, number: int) -> Value:
        if number not in self._codes:
            feature = self._stage.space.categorical[number]
            column, texts = self._inputs[feature.column], feature.levels.texts.to_pylist()
            self._codes[number] = column + HASH_OFFSET if feature.hashed else self._graph.locate(column, texts)
        return self._codes[number]

    def _ctr(self, split: CtrSplit) -> Value:
        key = split.tensor, split.ctr
        if key not in self._ctrs:
            values = self._graph.constant(self._stage.ctr_tables[split.tensor].values(split.ctr))
            self._ctrs[key] = values.take(self._table_row(split.tensor))
        return self._ctrs[key]

    def _table_row(self, tensor: Tensor) -> Value:
        """The position of each row's key in the tensor's CTR table."""
        if tensor not in self._table_rows:
            key = self._graph.number(0, np.int64)
            steps = key_steps(tensor, self._stage.space)
            for step, known in zip(steps, self._stage.ctr_tables[tensor].keys, strict=True):
                for part, radix in step.parts:
                    key = key * radix + self._key_part(part)
                key = self._graph.locate(key, known.view(np.int64).tolist())  # A hashed key wraps around.
            self._table_rows[tensor] = key
        return self._table_rows[tensor]

    def _key_part(self, part: KeyPart) -> Value:
        if isinstance(part, FloatSplit | OneHotSplit):
            feature, border = self._comparison(part)
            return feature.exceeds(border).cast(np.int64)
        return self._code(part)


def _date_part(seconds: Value, part: DatePart) -> Value:
    """`features.dates.date_part` as ONNX nodes."""
    if part == "elapsed":
        return seconds
    days, time_of_day = divmod(seconds, SECONDS_PER_DAY)
    if part == "hour":
        return time_of_day / 3600
    if part == "weekday":
        return divmod(days + 3, 7)[1]
    year, month, day = _calendar_date(days)
    if part == "day_of_year":
        past = year - 1
        return days + (_DAYS_FROM_YEAR_1 + 1) - (past * 365 + past // 4 - past // 100 + past // 400)
    return {"year": year, "month": month, "day": day}[part]


def _calendar_date(days: Value) -> tuple[Value, Value, Value]:
    """The year, month and day of a number of days since 1970.

    Years are counted from March, which puts leap days last. Then a century lasts 146097 / 4 days, a year within it 1461
    / 4, and a month 153 / 5, each rounded down.
    """
    centuries, quarter_days = divmod((days + _DAYS_FROM_MARCH_OF_YEAR_0) * 4 + 3, 146_097)
    years, quarter_days = divmod(quarter_days // 4 * 4 + 3, 1461)
    months, fifths_of_days = divmod(quarter_days // 4 * 5 + 2, 153)
    new_year, months_from_january = divmod(months + 2, 12)
    return centuries * 100 + years + new_year, months_from_january + 1, fifths_of_days // 5 + 1
