"""The search for an oblivious tree's splits, one for each level."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import Array, ColumnGroups, ScoreRule
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shards import Shards
from gpu_core.exact import exact_exp, exact_log
from gpu_core.jit import kernel
from gpu_core.model.structure import CtrSplit, CtrType, Tensor
from gpu_core.randomness import Purpose, random_uniform, stream_key
from gpu_core.trees.candidates import Batch, Choice
from gpu_core.trees.sampling import Sampling

_UNWEIGHTED = np.empty(0)


class ObliviousSearch:
    def __init__(self, data: Dataset, shards: Shards) -> None:
        self._data = data
        self._shards = shards
        self._terms: dict[int, Array] = {}  # by the number of cells
        self._in_model: dict[Tensor, frozenset[CtrType]] = {}
        self._roots = len(data.cursor_layout(data.learn_count, data.learn_count).roots[0])

    def find_splits(self, tree: int, permutation: int, sampling: Sampling) -> list[Choice]:
        """Search on the sample that the shards have drawn. There are fewer splits than levels if none is left."""
        options, folds = self._data.options, -(-self._roots // 2)
        rule = ScoreRule(
            self._data.dimensions,
            gradient_unit=1 / sampling.scales[0],
            weight_unit=1 / sampling.scales[1],
            cosine=options.score_function.endswith("Cosine"),
            paired=self._data.ordered,
            l2=self._data.l2[permutation * folds : (permutation + 1) * folds],
        )
        choices: list[Choice] = []
        in_model = self._in_model.copy()
        for level in range(options.depth):
            splits = [choice.split for choice in choices]
            batches = (shard.columns.batches(splits, permutation, in_model) for shard in self._shards)
            noise_key = stream_key(options.random_seed, Purpose.NOISE, tree, level)
            scored = [
                (parts[0], *self._score(parts, self._roots << level, rule, sampling.noise, noise_key))
                for parts in zip(*batches, strict=True)
            ]
            choice = self._best(scored, stream_key(options.random_seed, Purpose.FEATURE_SAMPLE, tree, level))
            if choice is None:
                break
            choices.append(choice)
            _add_tables(in_model, [choice])
            for shard in self._shards if level + 1 < options.depth else ():
                shard.histograms.keep_only({batch.name for batch, _, _ in scored})
                shard.split_sample(choice, permutation)
        return choices

    def note_used(self, choices: Sequence[Choice]) -> None:
        _add_tables(self._in_model, choices)

    def _score(
        self, parts: Sequence[Batch], node_count: int, rule: ScoreRule, noise: float, key: np.uint64
    ) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """The best score and bin of each column of a batch, which every shard has a part of."""
        lead, columns = self._shards.lead, parts[0].columns
        cells = int(columns.offsets[-1])
        if cells not in self._terms:
            self._terms[cells] = lead.empty((2, cells), np.float64)
        built = (shard.histograms.build(part, node_count) for shard, part in zip(self._shards, parts, strict=True))
        first_node = 0
        for histograms in zip(*built, strict=True):
            lead.score_splits(self._shards.total_on_lead(histograms), columns, rule, first_node, self._terms[cells])
            first_node += histograms[0].shape[0]
        return lead.choose_splits(self._terms[cells], columns, rule, noise, key)

    def _best(
        self, scored: Sequence[tuple[Batch, NDArray[np.float64], NDArray[np.int32]]], key: np.uint64
    ) -> Choice | None:
        options = self._data.options
        most_keys = max((batch.most_keys for batch, _, _ in scored), default=0)
        weights = self._data.feature_weights
        unsplit = self._unsplit_score(scored[-1][0].columns) if weights and scored else 0.0
        best, winner = -np.inf, None
        for batch, scores, bins in scored:
            score, column = _best_column(
                scores,
                batch.table_sizes,
                most_keys,
                options.model_size_reg,
                weights.of(batch) if weights else _UNWEIGHTED,
                unsplit,
                batch.features,
                options.rsm,
                key,
            )
            if score > best:
                best, winner = score, (batch, column, int(bins[column]))
        return winner and winner[0].choice(*winner[1:])

    def _unsplit_score(self, columns: ColumnGroups) -> float:
        """The score of the nodes as they are, from the columns last scored: a last bin sends all rows one way."""
        terms, end = self._terms[int(columns.offsets[-1])], int(columns.offsets[columns.one_hot.argmin() + 1])
        numerator, denominator = (float(self._shards.lead.download(terms[i][end - 1 : end])[0]) for i in (0, 1))
        cosine = self._data.options.score_function.endswith("Cosine")
        return numerator / math.sqrt(denominator + 1e-100) if cosine else numerator


def without_redundancy(choices: Sequence[Choice], occupied: NDArray[np.bool_]) -> tuple[list[int], int]:
    """End the tree at the first level that leaves a split dividing no node, and drop that split.

    Returns the levels to keep, and how many that took. Doing this afterwards, from which leaves have rows,
    gives the tree that stopping on the spot would, without a pass over all rows at each level.
    """
    levels, redundant = _first_redundancy(occupied, len(choices))
    return [level for level in range(levels) if level != redundant], levels


def _add_tables(in_model: dict[Tensor, frozenset[CtrType]], choices: Sequence[Choice]) -> None:
    for split, _ in choices:
        if isinstance(split, CtrSplit):
            in_model[split.tensor] = in_model.get(split.tensor, frozenset()) | {split.ctr.type}


@kernel
def _best_column(
    scores: NDArray[np.float64],
    table_sizes: NDArray[np.int64],
    most_keys: int,
    size_reg: float,
    weights: NDArray[np.float64],
    unsplit: float,
    features: NDArray[np.uint64],
    share: float,
    key: np.uint64,
) -> tuple[float, int]:
    """The first best of the columns that `rsm` keeps, a CTR's score being cut by (1 + keys / most keys)^-reg.

    With `weights`, columns are compared by their weighted gains over `unsplit`.
    """
    best, winner = -np.inf, 0
    for column in range(len(scores)):
        score = scores[column]
        if table_sizes[column]:
            score *= exact_exp(-size_reg * exact_log(1.0 + table_sizes[column] / most_keys))
        if len(weights):
            if weights[column] == 0.0:
                continue
            # Noise and the size penalty can make a gain negative, and a low weight must not then favour it.
            score = (score - unsplit) * weights[column] if score > unsplit else (score - unsplit) / weights[column]
        if score > best and random_uniform(key, features[column]) < share:
            best, winner = score, column
    return best, winner


@kernel
def _first_redundancy(occupied: NDArray[np.bool_], depth: int) -> tuple[int, int]:
    for levels in range(1, depth + 1):
        nodes = np.zeros(1 << levels, np.bool_)
        for leaf in range(len(occupied)):
            nodes[leaf & (len(nodes) - 1)] |= occupied[leaf]
        for level in range(levels):
            divides = False
            for node in range(len(nodes)):
                divides |= nodes[node] & nodes[node ^ (1 << level)]
            if not divides:
                return levels, level
    return depth, -1
