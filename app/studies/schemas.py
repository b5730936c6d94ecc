"""The replies of `/v1/studies`."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.core.actors import ActorName
from app.core.paging import Page
from app.jobs.schemas import DryRun, EvalPrediction, JobError
from app.jobs.tables import Status
from boostyard.pipeline.jobs.request import StudyRole
from boostyard.pipeline.models.details import Label

Kind = Literal["cross_validation", "tuning", "feature_evaluation"]
Splitting = Literal["random", "stratified", "grouped", "time"]


class StudyDryRun(BaseModel):
    kind: Kind
    job: DryRun = Field(description="Of the job that the study is about.")
    jobs: int | None = Field(description="How many it would run. Null if only `seconds` limits them.")
    settings: dict[str, Any] = Field(description="The kind's own fields, with their defaults filled in.")
    warnings: list[str]


class StudyProgress(BaseModel):
    jobs_done: int = Field(description="Those that have ended, in whatever way.")
    jobs: int = Field(description="With those still to be made. Under a budget of seconds it is an estimate.")
    elapsed_seconds: float
    remaining_seconds: float | None = Field(description="Null until a job has grown a tree.")
    remaining_is_upper_bound: bool = Field(description="Jobs may stop early, and the time left is for all their trees.")


class StudyJob(BaseModel):
    job_id: str
    role: StudyRole
    number: int = Field(description="Of its fold or trial, counted from 0. A check and a refit have their trial's.")
    status: Status
    pruned: bool = Field(description="A trial that was stopped for lagging behind. Its job counts as succeeded.")
    params: dict[str, Any] = Field(description="The options that the study chose for it.")
    score: float | None = Field(description="The study's metric on its eval rows, once it has succeeded.")
    tree_count: int | None = Field(description="The trees that gave that score.")
    seconds: float
    error: JobError | None


class Curve(BaseModel):
    """Over the folds, after each tree. The spread is the sample standard deviation, and null with one fold."""

    mean: list[float | None]
    std: list[float | None]


class CrossValidationResult(BaseModel):
    kind: Literal["cross_validation"] = "cross_validation"
    splitting: Splitting
    folds: int = Field(description="Those that have succeeded, which the rest is computed from.")
    best_tree_count: int | None = Field(description="Where the mean of the study's metric is best.")
    mean: float | None = Field(description="Of the study's metric at `best_tree_count`.")
    std: float | None
    learn: dict[str, Curve] = Field(description="By metric. A fold that stopped early counts with its last value.")
    eval: dict[str, Curve]


class TuningResult(BaseModel):
    kind: Literal["tuning"] = "tuning"
    best_trial: int | None = Field(
        description="The winner's number, or until there is one the leader's. Trial 0 has the job's own options."
    )
    best_params: dict[str, Any] = Field(description="To add to the job's `params`.")
    improved: bool | None = Field(
        None,
        description="Whether a trial beat the job's own options beyond noise. If not, the model is the job's own. Null "
        "until that is decided.",
    )
    gain: float | None = Field(
        None, description="The best challenger's over trial 0, on rows that did not choose it. Positive is better."
    )
    gain_needed: float | None = Field(None, description="What `gain` must exceed: two of its standard errors.")
    validation_score: float | None = Field(description="The best trial's. It was chosen by it, so it flatters.")
    default_validation_score: float | None = Field(description="Trial 0's, on the same rows.")
    test_score: float | None = Field(description="The winner's, on rows that the search never used.")


class FeatureSetWorth(BaseModel):
    name: str
    columns: list[str]
    change: float | None = Field(description="The metric with the set minus without it: the mean of `changes`.")
    low: float | None = Field(description="Of its 95% interval. Null if the metric is undefined on some eval rows.")
    high: float | None
    verdict: Literal["useful", "harmful", "inconclusive"]
    changes: list[float | None] = Field(description="One for each of `starts`.")


class FeatureEvaluationResult(BaseModel):
    kind: Literal["feature_evaluation"] = "feature_evaluation"
    metric: str
    larger_is_better: bool
    baseline_score: float | None = Field(description="At its best iteration. It has none of the sets' columns.")
    baseline_trees: int = Field(description="Up to that iteration.")
    offset: int
    experiment_count: int
    experiment_size: int
    starts: list[int] = Field(description="The baseline's trees before each continuation.")
    feature_sets: list[FeatureSetWorth] = Field(description="Those that are finished, in the request's order.")


Result = CrossValidationResult | TuningResult | FeatureEvaluationResult


class StudyError(BaseModel):
    code: Literal["jobs_failed", "invalid_input", "internal_error"]
    message: str


class StudySummary(BaseModel):
    id: str
    kind: Kind
    status: Status
    progress: StudyProgress
    dataset_id: str
    target: str | list[str]
    metric: str = Field(description="The job's `eval_metric`, which every score is in.")
    larger_is_better: bool
    score: float | None = Field(description="The result's `mean`, `test_score` or `baseline_score`.")
    model_id: str | None = Field(description="The tuning winner's.")
    error: StudyError | None
    created_at: datetime
    created_by: ActorName
    started_at: datetime | None
    finished_at: datetime | None


class StudyRead(StudySummary):
    request: dict[str, Any] = Field(description="The body that was submitted.")
    settings: dict[str, Any] = Field(description="The kind's own fields, with their defaults filled in.")
    jobs: list[StudyJob] = Field(description="Oldest first.")
    result: Result | None = Field(description="From the jobs that have ended so far.")
    warnings: list[str]


class FoldPrediction(EvalPrediction):
    fold: int = Field(description="The fold that held the row out, counted from 0.")


class FoldPredictions(Page[FoldPrediction]):
    classes: list[Label] | None = Field(description="The order of `probabilities`.")
