"""The scorer: a stage compiled once into flat arrays, so that prediction makes no call for each tree or tensor.

Every split becomes a comparison of a byte. A numeric feature or a CTR gets a column of bins for each 255 of the borders
that trees use, and a one-hot split gets a column of its own. A CTR's bin is worked out here for every key, so scoring a
row only looks it up.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpu_core.features.categories import Categories
from gpu_core.features.crosses import Operand, Operation, operate
from gpu_core.features.estimator import EstimatedFeature, EstimatorInput, FeatureEstimator
from gpu_core.features.space import BORDERS_PER_BYTE, FeatureSpace, NumericFeature, read_only
from gpu_core.model.ctr_tables import CtrTable, KeyPart, index_keys, key_steps
from gpu_core.model.scoring_kernels import (
    FlatCtrs,
    FlatFloats,
    FlatNonSymmetricTrees,
    FlatObliviousTrees,
    add_non_symmetric_values,
    add_oblivious_values,
    children_of,
    write_ctr_bins,
    write_float_bins,
    write_leaves,
    write_one_hot_bins,
)
from gpu_core.model.trees import (
    Ctr,
    CtrSplit,
    FloatSplit,
    OneHotSplit,
    Split,
    Tensor,
    Tree,
    used_categories,
    used_splits,
)
from gpu_core.model.vector_steps import STRIP_ROWS, SUMMED_DIMENSIONS, SUMMED_ROWS

BorderSplit = TypeVar("BorderSplit", FloatSplit, CtrSplit)

# A block is long enough to reuse a CTR table while it is in the cache, and its bins are short enough to stay there.
_BLOCK_ROWS = 2048
_TREES_AT_ONCE = 16  # Their leaf values stay in the cache while a block's rows pass.
# A bin for every possible key takes a byte for each CTR, and the slots that it replaces take four.
_MOST_DIRECT_CTRS = 4

_BinColumn = tuple[int, NDArray[np.float32]]  # a column of bins: its number, and its borders


@dataclass(frozen=True)
class Inputs:
    """The rows to score, by column name, as `InputReader` reads them."""

    row_count: int
    numbers: dict[str, NDArray[np.float64]]  # numeric, datetime and baseline columns
    categories: dict[str, Categories]
    estimator_inputs: dict[str, EstimatorInput] = field(default_factory=dict)  # text and embedding columns
    hashes: dict[str, NDArray[np.uint32]] = field(default_factory=dict)  # the codes of hashed categories

    def take(self, rows: slice) -> "Inputs":
        return Inputs(
            len(range(self.row_count)[rows]),
            {name: numbers[rows] for name, numbers in self.numbers.items()},
            {name: values[rows] for name, values in self.categories.items()},
            {name: values[rows] for name, values in self.estimator_inputs.items()},
            {name: codes[rows] for name, codes in self.hashes.items()},
        )


class Scorer:
    """Adds the leaf values of a stage's trees to raw scores. It never changes once built, so threads may share it."""

    def __init__(self, space: FeatureSpace, trees: Sequence[Tree], tables: Mapping[Tensor, CtrTable]) -> None:
        self._space = space
        self._column_count = 0
        self._places: dict[Split, tuple[int, int]] = {}  # A split is `bins[column] > bin`.
        splits = used_splits(trees)
        self._code_rows = {feature: row for row, feature in enumerate(used_categories(splits))}
        # Of the categorical columns that the trees read.
        self._categorical = [space.categorical[number] for number in self._code_rows]
        self.levels = {each.column: each.levels for each in self._categorical if not each.hashed}
        self.hashed = {each.column: each.hashed for each in self._categorical if each.hashed}

        by_feature: dict[int, list[FloatSplit]] = {}
        by_tensor: dict[Tensor, dict[Ctr, list[CtrSplit]]] = {}
        one_hot_tests = []
        for split in splits:
            if isinstance(split, FloatSplit):
                by_feature.setdefault(split.feature, []).append(split)
            elif isinstance(split, OneHotSplit):
                one_hot_tests.append((self._add_column([split]), self._code_rows[split.feature], split.code))
            else:
                by_tensor.setdefault(split.tensor, {}).setdefault(split.ctr, []).append(split)
        self._one_hot_tests = _index_table(one_hot_tests, 3)
        numeric = [(space.numeric[feature], self._add_columns(group)) for feature, group in by_feature.items()]
        plain = [(each, own) for each, own in numeric if not (each.cross or isinstance(each, EstimatedFeature))]
        self._numeric, self._floats = [feature for feature, _ in plain], _flatten_floats(plain)
        self._crossed = _CrossedColumns(numeric) if any(feature.cross for feature, _ in numeric) else None
        self._estimated = _EstimatedColumns.by_estimator(numeric)
        # Narrow keys are several times as quick to compute.
        by_key_type: dict[DTypeLike, dict[Tensor, dict[Ctr, list[CtrSplit]]]] = {}
        for tensor, by_ctr in by_tensor.items():
            is_narrow = all(step.span <= 2**32 for step in key_steps(tensor, space))
            by_key_type.setdefault(np.uint32 if is_narrow else np.uint64, {})[tensor] = by_ctr
        self._ctrs = [(self._flatten_ctrs(group, tables), key_type) for key_type, group in by_key_type.items()]
        oblivious = all(tree.divided is None for tree in trees)
        self._oblivious = self._flatten_oblivious(trees if oblivious else ())
        self._leaf_type = np.uint8 if all(len(tree.splits) <= 8 for tree in trees) else np.uint16
        self.non_symmetric = None if oblivious else self._flatten_non_symmetric(trees)

    def add_scores(self, inputs: Inputs, scores: NDArray[np.float64]) -> None:
        """Add the trees' values for these rows to `scores` [rows, dimensions]."""
        for block, bins in self._bins(inputs, _BLOCK_ROWS):
            if self.non_symmetric is not None:
                add_non_symmetric_values(self.non_symmetric, bins, scores[block])
            elif len(self._oblivious.trees) > 1:
                self._add_oblivious(bins, scores[block])

    def find_bins(self, inputs: Inputs) -> NDArray[np.uint8]:
        """The bins that splits compare, [columns, rows], for a block of rows."""
        ((_, bins),) = self._bins(inputs, inputs.row_count)
        return bins

    def find_leaves(self, inputs: Inputs) -> NDArray[np.uint16]:
        """Each row's leaf in each oblivious tree, [trees, rows], for a block of rows."""
        tree_count, row_count = len(self._oblivious.trees) - 1, _rounded_up(inputs.row_count, STRIP_ROWS)
        leaves = np.empty((tree_count, row_count // STRIP_ROWS, STRIP_ROWS), np.uint16)
        write_leaves(self._oblivious, self.find_bins(inputs), leaves)
        return leaves.reshape(tree_count, row_count)[:, : inputs.row_count]

    def _add_oblivious(self, bins: NDArray[np.uint8], scores: NDArray[np.float64]) -> None:
        rows, dimensions = scores.shape
        width = 1 if dimensions == 1 else _rounded_up(dimensions, SUMMED_DIMENSIONS)
        padded = np.zeros((_rounded_up(rows, SUMMED_ROWS), width))
        padded[:rows, :dimensions] = scores
        leaves = np.empty((_TREES_AT_ONCE, STRIP_ROWS), self._leaf_type)
        add_oblivious_values(self._oblivious, bins, leaves, padded.ravel() if dimensions == 1 else padded)
        scores[:] = padded[:rows, :dimensions]

    def _bins(self, inputs: Inputs, block_rows: int) -> Iterator[tuple[slice, NDArray[np.uint8]]]:
        codes = np.empty((len(self._categorical), inputs.row_count), np.uint32)
        for row, feature in enumerate(self._categorical):
            name = feature.column
            codes[row] = inputs.hashes[name] if feature.hashed else feature.levels.encode(inputs.categories[name])
        xs = [feature.select(inputs.numbers[feature.column]) for feature in self._numeric]

        for start in range(0, inputs.row_count, block_rows):
            block = slice(start, start + block_rows)
            block_codes = np.ascontiguousarray(codes[:, block])
            rows = block_codes.shape[1]
            size = self._column_count * rows
            bins = np.empty(size + STRIP_ROWS, np.uint8)[:size].reshape(-1, rows)  # The last strip reads past its end.
            if xs:
                write_float_bins(self._floats, read_only(np.array([x[block] for x in xs], np.float64)), bins)
            if self._crossed:
                self._crossed.write_bins(inputs.numbers, block, bins)
            for estimated in self._estimated:
                estimated.write_bins(inputs.estimator_inputs[estimated.column][block], bins)
            if len(self._one_hot_tests):
                write_one_hot_bins(self._one_hot_tests, block_codes, bins)
            for ctrs, key_type in self._ctrs:
                write_ctr_bins(ctrs, block_codes, bins, np.empty(rows, key_type))
            yield block, bins

    def _add_column(self, ascending: Sequence[Split]) -> int:
        column = self._column_count
        self._column_count += 1
        self._places.update((split, (column, bin)) for bin, split in enumerate(ascending))
        return column

    def _add_columns(self, splits: list[BorderSplit]) -> list[_BinColumn]:
        """Give columns to the splits of one feature or CTR, and return each column with its borders."""
        ascending = sorted(splits, key=lambda split: split.border)
        groups = [ascending[start : start + BORDERS_PER_BYTE] for start in range(0, len(splits), BORDERS_PER_BYTE)]
        return [(self._add_column(group), np.array([split.border for split in group], np.float32)) for group in groups]

    def _flatten_ctrs(
        self, by_tensor: Mapping[Tensor, Mapping[Ctr, list[CtrSplit]]], tables: Mapping[Tensor, CtrTable]
    ) -> FlatCtrs:
        steps: list[tuple[int, ...]] = []
        parts: list[tuple[int, ...]] = []
        outputs: list[tuple[int, int]] = []
        known, slots, key_bins = _ArrayBuilder(np.uint64), _ArrayBuilder(np.uint32), _ArrayBuilder(np.uint8)
        for tensor, by_ctr in by_tensor.items():
            table = tables[tensor]
            for number, (step, keys) in enumerate(zip(key_steps(tensor, self._space), table.keys, strict=True)):
                index = index_keys(keys, step.span)
                steps.append((len(parts), len(outputs), known.size, slots.size, index.shift, number > 0))
                parts += [self._flatten_part(part, radix) for part, radix in step.parts]
                is_direct = not index.shift and len(table.keys) == 1 and len(by_ctr) <= _MOST_DIRECT_CTRS
                if not is_direct:
                    slots.add(index.slots)
                if index.shift:
                    known.add(keys)
            for ctr, splits in by_ctr.items():
                values = table.values(ctr)
                values[np.isnan(values)] = -np.inf  # NaN is above no border, but NumPy sorts it last.
                for column, borders in self._add_columns(splits):
                    outputs.append((column, key_bins.size))
                    found = np.searchsorted(borders, values)
                    key_bins.add(found[index.slots] if is_direct else found)
        steps.append((len(parts), len(outputs), known.size, slots.size, 0, 0))
        return FlatCtrs(
            _index_table(steps, 6),
            _index_table(parts, 4),
            _index_table(outputs, 2),
            known.join(),
            slots.join(),
            key_bins.join(),
        )

    def _flatten_part(self, part: KeyPart, radix: int) -> tuple[int, ...]:
        if isinstance(part, FloatSplit | OneHotSplit):
            return (radix, *self._places[part], True)
        return radix, self._code_rows[part], 0, False

    def _flatten_oblivious(self, trees: Sequence[Tree]) -> FlatObliviousTrees:
        starts, splits = [(0, 0)], []
        for tree in trees:
            splits += [self._places[split] for split in reversed(tree.splits)]
            starts.append((len(splits), starts[-1][1] + len(tree.leaf_values)))
        dimensions = trees[0].leaf_values.shape[1] if trees else 1
        values = np.concatenate([*(tree.leaf_values for tree in trees), np.zeros((SUMMED_DIMENSIONS, dimensions))])
        values = np.ascontiguousarray(values.ravel() if dimensions == 1 else values)
        return FlatObliviousTrees(_index_table(starts, 2), _index_table(splits, 2), values)

    def _flatten_non_symmetric(self, trees: Sequence[Tree]) -> FlatNonSymmetricTrees:
        shapes = [tree.as_non_symmetric() for tree in trees]
        return FlatNonSymmetricTrees(
            np.cumsum([0, *(len(splits) for splits, _ in shapes)]),
            np.array([self._places[split] for splits, _ in shapes for split in splits], np.uint32).reshape(-1, 2),
            np.concatenate([children_of(np.array(divided, np.int64)) for _, divided in shapes]),
            np.concatenate([tree.leaf_values for tree in trees]),
        )


def _flatten_floats(numeric: Sequence[tuple[NumericFeature, list[_BinColumn]]]) -> FlatFloats:
    columns, offsets, borders = list[tuple[int, ...]](), [], _ArrayBuilder(np.float32)
    for row, (feature, own) in enumerate(numeric):
        for column, ascending in own:
            columns.append((borders.size, column, row, feature.missing_is_largest))
            offsets.append(feature.offset)
            borders.add(ascending)
    return FlatFloats(
        _index_table([*columns, (borders.size, 0, 0, 0)], 4), np.array(offsets, np.float64), borders.join()
    )


class _CrossedColumns:
    """The columns of bins that crosses fill. A few calls compute them all, which keeps a single row quick."""

    def __init__(self, numeric: Iterable[tuple[NumericFeature, list[_BinColumn]]]) -> None:
        operands: dict[Operand, int] = {}
        pairs: dict[Operation, list[list[int]]] = {}
        crosses: dict[Operation, list[tuple[NumericFeature, list[_BinColumn]]]] = {}
        for feature, columns in numeric:
            if cross := feature.cross:
                pair = [operands.setdefault(operand, len(operands)) for operand in cross.operands]
                pairs.setdefault(cross.operation, []).append(pair)
                crosses.setdefault(cross.operation, []).append((feature, columns))
        self._names = [operand.column for operand in operands]
        self._means = np.array([[operand.mean] for operand in operands])
        self._deviations = np.array([[operand.deviation] for operand in operands])
        self._groups = [(each, np.array(pairs[each]).T, _flatten_floats(crosses[each])) for each in pairs]

    def write_bins(self, numbers: Mapping[str, NDArray[np.float64]], block: slice, bins: NDArray[np.uint8]) -> None:
        """Fill these columns of `bins` [columns, rows], from a block of the input's `numbers`."""
        with np.errstate(all="ignore"):
            operands = (np.array([numbers[name][block] for name in self._names]) - self._means) / self._deviations
            for operation, (firsts, seconds), floats in self._groups:
                write_float_bins(floats, read_only(operate(operands[firsts], operation, operands[seconds])), bins)


class _EstimatedColumns:
    """The columns of bins that one feature estimator fills."""

    def __init__(self, estimator: FeatureEstimator[Any], columns: list[tuple[EstimatedFeature, _BinColumn]]) -> None:
        self.column = estimator.column.name
        self._estimator = estimator
        # A bag of words has hundreds of columns of one border each, and one comparison fills them all.
        single = [(feature.output, number, borders) for feature, (number, borders) in columns if len(borders) == 1]
        self._outputs, self._numbers = (np.array([each[field] for each in single], np.intp) for field in (0, 1))
        self._borders = np.array([borders for _, _, borders in single], np.float32).reshape(-1, 1)
        self._others = [(feature, column) for feature, column in columns if len(column[1]) > 1]

    @classmethod
    def by_estimator(cls, numeric: Iterable[tuple[NumericFeature, list[_BinColumn]]]) -> list["_EstimatedColumns"]:
        grouped: dict[FeatureEstimator[Any], list[tuple[EstimatedFeature, _BinColumn]]] = {}
        for feature, columns in numeric:
            if isinstance(feature, EstimatedFeature):
                grouped.setdefault(feature.estimator, []).extend((feature, column) for column in columns)
        return [cls(*group) for group in grouped.items()]

    def write_bins(self, values: EstimatorInput, bins: NDArray[np.uint8]) -> None:
        """Fill these columns of `bins` [columns, rows]."""
        outputs = self._estimator.compute(values)
        bins[self._numbers] = outputs[self._outputs].astype(np.float32) > self._borders
        for feature, (number, borders) in self._others:
            feature.write_bins(outputs[feature.output].astype(np.float64), borders, bins[number])


class _ArrayBuilder:
    """Collects arrays to be concatenated, and counts their length so far."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._pieces = [np.empty(0, dtype)]
        self.size = 0

    def add(self, piece: NDArray[Any]) -> None:
        self._pieces.append(np.asarray(piece, self._pieces[0].dtype))
        self.size += len(piece)

    def join(self) -> NDArray[Any]:
        return np.concatenate(self._pieces)


def _index_table(rows: Iterable[tuple[int, ...]], width: int) -> NDArray[np.uint64]:
    return np.array(rows, np.uint64).reshape(-1, width)


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step
