"""The real datasets. Their files are not in the repository; docs/benchmarks.md says how to lay them out."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.trials import Case, Loss


@dataclass(frozen=True)
class Dataset:
    target: str
    loss: Loss
    categorical: str  # column names, separated by spaces
    published: str
    group_id: str | None = None


CATALOGUE = {
    "adult": Dataset(
        "income_over_50k",
        "Logloss",
        "workclass education marital_status occupation relationship race sex native_country",
        "Adult, UCI Machine Learning Repository (Becker and Kohavi, 1996)",
    ),
    "amazon": Dataset(
        "ACTION",
        "Logloss",
        "RESOURCE MGR_ID ROLE_ROLLUP_1 ROLE_ROLLUP_2 ROLE_DEPTNAME ROLE_TITLE ROLE_FAMILY_DESC ROLE_FAMILY ROLE_CODE",
        "Amazon.com Employee Access Challenge, Kaggle (2013)",
    ),
    "ames": Dataset(
        "log_price",
        "RMSE",
        "ms_subclass ms_zoning street alley lot_shape land_contour utilities lot_config land_slope neighborhood "
        "condition_1 condition_2 bldg_type house_style roof_style roof_matl exterior_1st exterior_2nd mas_vnr_type "
        "exter_qual exter_cond foundation bsmt_qual bsmt_cond bsmt_exposure bsmtfin_type_1 bsmtfin_type_2 heating "
        "heating_qc central_air electrical kitchen_qual functional fireplace_qu garage_type garage_finish garage_qual "
        "garage_cond paved_drive pool_qc fence misc_feature sale_type sale_condition",
        "`ames` in the R package openintro (De Cock, 2011)",
    ),
    "birdstrikes": Dataset(
        "multiple_struck",
        "Logloss",
        "opid atype phase_of_flt time_of_day state sky species birds_seen",
        "`birds` in the R package openintro (US Federal Aviation Administration)",
    ),
    "california": Dataset("median_house_value", "RMSE", "", "California Housing, StatLib (Pace and Barry, 1997)"),
    "diamonds": Dataset("price", "RMSE", "cut color clarity", "`diamonds` in the R package ggplot2 (Wickham)"),
    "flights": Dataset(
        "late",
        "Logloss",
        "weekday carrier flight tailnum origin dest",
        "The R package nycflights13 (Wickham; US Bureau of Transportation Statistics)",
    ),
    "letter": Dataset("letter", "MultiClass", "", "Letter Recognition, UCI Machine Learning Repository (Slate, 1991)"),
}
RANKING = {"mq2008": Dataset("relevance", "YetiRank", "", "LETOR 4.0 MQ2008 (Qin and Liu)", "query_id")}


def real_case(folder: Path, name: str, trees: int | None) -> Case:
    dataset = (CATALOGUE | RANKING)[name]
    train, test = folder / f"{name}.train.parquet", folder / f"{name}.test.parquet"
    for file in (train, test):
        if not file.is_file():
            raise SystemExit(f"{file} is missing. It is made from: {dataset.published}. See docs/benchmarks.md.")
    title = name if trees is None else f"{name}, {trees} trees"
    categorical = tuple(dataset.categorical.split())
    return Case(title, train, test, dataset.target, dataset.loss, categorical, trees, group_id=dataset.group_id)
