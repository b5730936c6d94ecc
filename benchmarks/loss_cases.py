"""Which real dataset each loss and grow policy is measured on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


@dataclass(frozen=True)
class LossCase:
    dataset: str
    targets: tuple[str, ...]
    loss: str = "RMSE"
    measure: str = "loss"
    options: Mapping[str, object] = field(default_factory=dict)
    group_id: str | None = None
    recode: Callable[[pa.ChunkedArray], pa.ChunkedArray] = lambda target: target  # applied to the last target

    def read(self, folder: Path, part: str) -> pa.Table:
        file, name = folder / f"{self.dataset}.{part}.parquet", self.targets[-1]
        if not file.is_file():
            raise SystemExit(f"{file} is missing. See docs/how-to/run-benchmarks.md.")
        table = pq.read_table(file)
        return table.set_column(table.column_names.index(name), name, self.recode(table[name]))


# In hundreds of thousands of dollars: on dollars, CatBoost's defaults for several of these losses do not converge.
_HOUSES = LossCase("california", ("median_house_value",), recode=lambda dollars: pc.divide(dollars, 1e5))
_PRICES = LossCase("diamonds", ("price",))
_INCOME = LossCase("adult", ("income_over_50k",), "Logloss")
_LETTERS = LossCase(
    "letter", ("letter",), recode=lambda letters: pc.index_in(letters, pa.array("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
)
_QUERIES = LossCase("mq2008", ("relevance",), measure="NDCG:top=10", group_id="query_id")

_ON_HOUSES = (
    *("RMSE", "MAE", "Quantile:alpha=0.9", "MultiQuantile:alpha=0.1,0.5,0.9"),
    *("Huber:delta=1", "Expectile:alpha=0.8", "Lq:q=3", "LogCosh"),
)
_BY_LOSS = (
    *(replace(_HOUSES, loss=loss) for loss in _ON_HOUSES),
    replace(_PRICES, loss="MAPE"),
    LossCase("california", ("households",), "Poisson", "deviance", recode=lambda n: pc.round(pc.divide(n, 100))),
    replace(_HOUSES, loss="Tweedie:variance_power=1.5", measure="deviance"),
    replace(_HOUSES, loss="RMSEWithUncertainty", measure="exp(loss)"),
    replace(_HOUSES, loss="MultiRMSE", targets=("median_income", "median_house_value")),
    _INCOME,
    replace(_INCOME, loss="CrossEntropy"),
    LossCase(
        "adult", ("income_over_50k", "sex"), "MultiLogloss", recode=lambda sex: pc.equal(sex, "Male").cast("int8")
    ),
    *(replace(_LETTERS, loss=loss) for loss in ("MultiClass", "MultiClassOneVsAll")),
    *(
        replace(_QUERIES, loss=loss)
        for loss in ("QueryRMSE", "QuerySoftMax", "PairLogit", "PairLogitPairwise", "YetiRank")
    ),
)
CASES: Mapping[str, LossCase] = {
    **{case.loss.partition(":")[0]: case for case in _BY_LOSS},
    **{policy: replace(_HOUSES, options={"grow_policy": policy}) for policy in ("Depthwise", "Lossguide")},
    **{f"{policy}-CTR": replace(_INCOME, options={"grow_policy": policy}) for policy in ("Depthwise", "Lossguide")},
    "monotone": replace(_HOUSES, options={"monotone_constraints": {"median_income": 1, "population": -1}}),
    "wide-borders": replace(_HOUSES, options={"border_count": 1024}),
}
