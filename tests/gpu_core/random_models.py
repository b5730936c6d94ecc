"""Models made of random trees, and a slow, obvious way to score them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpu_core.features.quantization import quantize_features
from gpu_core.features.quantized import QuantizedFeatures
from gpu_core.model.ctr_tables import CtrTargets, build_ctr_tables
from gpu_core.model.ensemble import Stage
from gpu_core.model.trees import Ctr, CtrSplit, FloatSplit, OneHotSplit, Split, Tensor, Tree
from gpu_core.objectives.labels import Labels
from gpu_core.options.ctr_descriptions import CtrType
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.options.schema import Options
from gpu_core.tables.rows import InputColumn, Rows, kind_of
from gpu_core.trained_model import Model


def columns_of(table: pa.Table) -> tuple[InputColumn, ...]:
    return tuple(InputColumn(name, kind_of(table[name].type) or "numeric") for name in sorted(table.column_names))


def quantize(
    learn: pa.Table, eval: pa.Table | None = None, columns: tuple[InputColumn, ...] = (), **options: Any
) -> QuantizedFeatures:
    resolved = ResolvedOptions.model_construct(**dict(Options()) | options)
    return quantize_features(columns or columns_of(learn), Rows(learn), None if eval is None else Rows(eval), resolved)


def random_table(seed: int, row_count: int, unseen: int = 0) -> pa.Table:
    rng = np.random.default_rng(seed)

    def words(count: int) -> pa.Array:
        return pa.array([f"w{k}" for k in rng.integers(0, count + unseen, row_count)], mask=rng.random(row_count) < 0.1)

    def numbers(missing: float) -> pa.Array:
        return pa.array(rng.normal(size=row_count).astype(np.float32), mask=rng.random(row_count) < missing)

    return pa.table(
        {"a": words(3), "b": words(12), "c": words(150), "d": words(400), "x": numbers(0.2), "y": numbers(0.1 * unseen)}
    )


@dataclass(frozen=True)
class RandomStage:
    learn: pa.Table
    features: QuantizedFeatures
    targets: CtrTargets
    trees: list[Tree]
    bias: NDArray[np.float64]
    nan_mode: str

    @classmethod
    def grow(cls, learn: pa.Table, depths: list[int], dimensions: int = 1, nan_mode: str = "Min") -> "RandomStage":
        rng = np.random.default_rng(len(depths))
        features = quantize(learn, nan_mode=nan_mode, simple_ctr=("FeatureFreq",))  # which needs every level
        targets = CtrTargets(rng.integers(0, 3, len(learn), np.int32), 3, rng.integers(0, 2**40, len(learn)), 2.0**-40)
        trees = [
            Tree(
                tuple(_random_split(rng, features) for _ in range(depth)),
                rng.normal(size=(2**depth, dimensions)),
                rng.random(2**depth),
            )
            for depth in depths
        ]
        return cls(learn, features, targets, trees, rng.normal(size=dimensions), nan_mode)

    def stage(self) -> Stage:
        tables = build_ctr_tables(self.trees, self.features, self.targets)
        return Stage(self.features.space, self.trees, tables, self.bias)

    def model(self) -> Model:
        loss, labels = ("RMSE", None) if len(self.bias) == 1 else ("MultiClass", Labels(tuple(range(len(self.bias)))))
        output = "multiclass" if labels else "value"
        return Model([self.stage()], columns_of(self.learn), loss, output, labels, "target", (), {}, {}, {})

    def slow_scores(self, table: pa.Table) -> NDArray[np.float64]:
        scores = np.tile(self.bias, (len(table), 1))
        for tree in self.trees:
            leaves = np.zeros(len(table), int)
            for depth, split in enumerate(tree.splits):
                leaves += np.array(self._bits(split, table)) * 2**depth
            scores += tree.leaf_values[leaves]
        return scores[:, 0] if len(self.bias) == 1 else scores

    def _texts(self, feature: int, table: pa.Table) -> list[str]:
        return [text or "" for text in table[self.features.space.categorical[feature].column].to_pylist()]

    def _bits(self, split: Split, table: pa.Table) -> list[bool]:
        if isinstance(split, FloatSplit):
            name = self.features.space.numeric[split.feature].column
            missing = self.nan_mode == "Max" and self.learn[name].null_count > 0
            return [missing if x is None else x > split.border for x in table[name].to_pylist()]
        if isinstance(split, OneHotSplit):
            level = sorted(set(self._texts(split.feature, self.learn)))[split.code]
            return [text == level for text in self._texts(split.feature, table)]
        history = defaultdict(list)
        for row, key in enumerate(self._keys(split.tensor, self.learn)):
            history[key].append(row)
        keys, commonest = self._keys(split.tensor, table), max(map(len, history.values()))
        bits = {key: self._ctr(split.ctr, history.get(key, []), commonest) > split.border for key in set(keys)}
        return [bits[key] for key in keys]

    def _keys(self, tensor: Tensor, table: pa.Table) -> list[tuple[object, ...]]:
        texts = [self._texts(feature, table) for feature in tensor.categories]
        bits = [self._bits(split, table) for split in tensor.float_splits + tensor.one_hot_splits]
        return list(zip(*texts, *bits, strict=True))

    def _ctr(self, ctr: Ctr, rows: list[int], commonest: int) -> float:
        classes = [int(self.targets.classes[row]) for row in rows]
        good, total = {
            "Borders": (sum(number > ctr.target_class for number in classes), len(rows)),
            "Buckets": (classes.count(ctr.target_class), len(rows)),
            "FloatTargetMeanValue": (sum(int(self.targets.values[row]) for row in rows) * self.targets.unit, len(rows)),
            "FeatureFreq": (len(rows), len(self.learn)),
            "Counter": (len(rows), commonest),
        }[ctr.type]
        f = np.float32
        return float(((f(good) + f(ctr.prior)) / (f(total) + f(ctr.prior_weight)) + f(ctr.shift)) * f(ctr.scale))


def _random_split(rng: np.random.Generator, features: QuantizedFeatures) -> Split:
    categorical = features.space.categorical

    def float_split() -> FloatSplit:
        feature = int(rng.integers(len(features.borders)))
        borders = features.borders[feature]
        return FloatSplit(feature, float(rng.choice([borders[0], borders[-1], *rng.choice(borders, 4)])))

    def one_hot_split() -> OneHotSplit:
        feature = int(rng.integers(2))
        return OneHotSplit(feature, int(rng.integers(categorical[feature].cardinality)))

    if rng.random() < 0.4:
        return float_split() if rng.random() < 0.6 else one_hot_split()
    tensor = Tensor(
        tuple(sorted(rng.choice(len(categorical), rng.integers(1, 4), replace=False).tolist())),
        tuple(sorted({float_split() for _ in range(rng.integers(3))})),
        tuple(sorted({one_hot_split() for _ in range(rng.integers(2))})),
    )
    kind = get_args(CtrType)[rng.integers(5)]
    scale = 1500.0 if kind == "FeatureFreq" else 15.0
    ctr = Ctr(kind, int(rng.integers(2)), float(rng.choice([0, 0.5, 1])), 1.0, float(rng.choice([0, 0.2])), scale)
    # Many CTRs land exactly on a whole border, where only the stated float32 arithmetic gives the right side.
    return CtrSplit(tensor, ctr, float(rng.integers(1, 14)))
