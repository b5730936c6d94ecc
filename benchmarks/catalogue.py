"""The real datasets. Their files are not in the repository; docs/how-to/run-benchmarks.md says how to lay them out."""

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
    order: str = ""  # the columns that put the rows in order of time, if there are any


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
        order="month day sched_dep_time",
    ),
    "letter": Dataset("letter", "MultiClass", "", "Letter Recognition, UCI Machine Learning Repository (Slate, 1991)"),
}
RANKING = {"mq2008": Dataset("relevance", "YetiRank", "", "LETOR 4.0 MQ2008 (Qin and Liu)", "query_id")}
# Each is shuffled, cut to 40,000 rows at most, and split 3:1.
ORDINARY = {
    "abalone": Dataset("x8", "RMSE", "x0", "Abalone, UCI Machine Learning Repository"),
    "computer_prices": Dataset(
        "price", "RMSE", "cd multi premium", "`Computers` in the R package Ecdat", order="trend"
    ),
    "cpu_activity": Dataset("x21", "RMSE", "", "comp-activ, from the Delve collection"),
    "credit": Dataset("Status", "Logloss", "Home Marital Records Job", "`credit_data` in the R package modeldata"),
    "email_spam": Dataset("spam", "Logloss", "winner number", "`email` in the R package openintro"),
    "happiness": Dataset(
        "happy",
        "MultiClass",
        "workstat divorce widowed reg16 income region attend owngun",
        "`happiness` in the R package wooldridge",
    ),
    "hospital_stays": Dataset("hospvis", "Logloss", "", "`rwm5yr` in the R package COUNT"),
    "lending_club": Dataset(
        "Class",
        "Logloss",
        "term sub_grade addr_state verification_status emp_length",
        "`lending_club` in the R package modeldata",
    ),
    "movielens": Dataset(
        "rating", "RMSE", "movieId genres userId", "`movielens` in the R package dslabs", order="timestamp"
    ),
    "protein": Dataset(
        "RMSD", "RMSE", "", "Physicochemical Properties of Protein Tertiary Structure, UCI Machine Learning Repository"
    ),
    "satellite": Dataset("x36", "MultiClass", "", "Statlog (Landsat Satellite), UCI Machine Learning Repository"),
    "telco_churn": Dataset(
        "churn",
        "Logloss",
        "multiple_lines internet_service online_security online_backup device_protection tech_support "
        "streaming_tv streaming_movies contract payment_method",
        "`wa_churn` in the R package modeldata",
    ),
    "texas_housing": Dataset("median", "RMSE", "city", "`txhousing` in the R package ggplot2", order="date"),
    "wives_insurance": Dataset(
        "whi", "Logloss", "hhi hhi2 education race hispanic region", "`HI` in the R package Ecdat"
    ),
    "young_wages": Dataset(
        "ln_wage", "RMSE", "idcode ind_code occ_code", "`nlswork` in the R package sampleSelection", order="year"
    ),
}
# No default was chosen on these.
UNTUNED = ("computer_prices", "credit", "happiness", "lending_club", "protein", "telco_churn", "wives_insurance")
ALL_DATASETS = CATALOGUE | RANKING | ORDINARY


def real_case(folder: Path, name: str, trees: int | None) -> Case:
    dataset = ALL_DATASETS[name]
    train, test = folder / f"{name}.train.parquet", folder / f"{name}.test.parquet"
    for file in (train, test):
        if not file.is_file():
            raise SystemExit(
                f"{file} is missing. It is made from: {dataset.published}. See docs/how-to/run-benchmarks.md."
            )
    title = name if trees is None else f"{name}, {trees} trees"
    categorical = tuple(dataset.categorical.split())
    return Case(title, train, test, dataset.target, dataset.loss, categorical, trees, group_id=dataset.group_id)
