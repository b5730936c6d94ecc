"""What the service answers. States and kinds are plain text, so that a newer service may add to them."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

Label = bool | int | float | str
Metrics = dict[str, float | None]


class Reply(BaseModel):
    # A field that a newer service adds is kept as an attribute.
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Column(Reply):
    name: str
    type: str
    reason: str | None
    missing: int
    distinct: int | None
    distinct_is_estimate: bool
    vector_length: int | None
    is_yes_no: bool
    decimal_mark: str | None
    date_order: str | None
    first_year: int | None


class Dataset(Reply):
    """One version of a stored table. It can be passed wherever data is taken."""

    id: str
    name: str
    version: int
    rows: int
    columns: list[Column]
    format: str | None
    read_options: dict[str, Any]
    warnings: list[str]
    digest: str
    created_at: datetime
    created_by: str | None


class Part(Reply):
    """The rows that one upload, pull or append gave to a dataset."""

    version: int
    first_row: int
    rows: int
    appended: bool


class Progress(Reply):
    iteration: int
    iterations: int
    elapsed_seconds: float
    remaining_seconds: float | None
    remaining_is_upper_bound: bool


class JobError(Reply):
    code: str
    message: str


class Job(Reply):
    """A job as it was when it was read. `status` is queued, running, succeeded, failed or cancelled."""

    id: str
    status: str
    attempt: int
    resumed_from: int | None
    device: str | None
    progress: Progress
    dataset_id: str
    eval_dataset_id: str | None
    pairs_dataset_id: str | None
    init_model_id: str | None
    study_id: str | None = None
    fold: dict[str, int] | None = None
    target: str | list[str]
    model_name: str
    tags: dict[str, str] = {}
    description: str = ""
    request: dict[str, Any]
    resolved_params: dict[str, Any]
    best_iteration: int | None
    stop_reason: str | None
    model_id: str | None
    error: JobError | None
    warnings: list[str]
    created_at: datetime
    created_by: str | None
    started_at: datetime | None
    finished_at: datetime | None


class StudyProgress(Reply):
    jobs_done: int
    jobs: int
    elapsed_seconds: float
    remaining_seconds: float | None
    remaining_is_upper_bound: bool


class StudyJob(Reply):
    """One of a study's jobs. `number` is its fold's or trial's, and `params` are the options that the study chose."""

    job_id: str
    role: str
    number: int
    status: str
    pruned: bool
    params: dict[str, Any]
    score: float | None
    tree_count: int | None
    seconds: float
    error: JobError | None


class Study(Reply):
    """A study as it was when it was read. In a list, the fields from `request` on are None."""

    id: str
    kind: str
    status: str
    progress: StudyProgress
    dataset_id: str
    target: str | list[str]
    metric: str
    larger_is_better: bool
    score: float | None
    model_id: str | None
    error: JobError | None
    created_at: datetime
    created_by: str | None
    started_at: datetime | None
    finished_at: datetime | None
    # A notebook would print every curve.
    request: dict[str, Any] | None = Field(None, repr=False)
    settings: dict[str, Any] | None = Field(None, repr=False)
    jobs: list[StudyJob] | None = Field(None, repr=False)
    result: dict[str, Any] | None = Field(None, repr=False)
    warnings: list[str] | None = None


class ModelDetails(Reply):
    id: str
    name: str
    version: int
    aliases: list[str]
    tags: dict[str, str] = {}
    description: str = ""
    gate: str | None  # for a schedule's model: pending, promoted or rejected
    job_id: str | None
    dataset_id: str | None
    target: str | list[str]
    loss_function: str
    output: str  # what the raw scores stand for
    output_names: list[str] | None  # where a row's prediction has several entries
    tree_count: int
    features: list[str]
    column_types: dict[str, str]
    baseline: list[str]
    refit: bool  # whether it was trained again on every row, after its eval metrics were taken
    classes: list[Label] | None
    positive_label: Label | None
    threshold: float | None = None  # the probability above which a row is positive; None stands for 0.5
    max_interval: float | None = None  # the highest level of `predict_interval`; None if it has no intervals
    metrics: dict[str, dict[str, float | None]]
    params: dict[str, Any]
    fingerprint: str
    created_at: datetime
    created_by: str | None


class Evaluation(Reply):
    """A part that does not fit the model's loss is None."""

    model_id: str
    dataset_id: str
    rows: int
    training_rows: int | None  # of the dataset's rows; None if there is no telling
    metrics: dict[str, float | None]
    metric_details: dict[str, dict[str, Any]] = {}  # each metric's unit, direction, constant's score and skill
    constant_prediction: Label | list[int | float] | None = None
    confusion_matrix: dict[str, Any] | None = None
    roc: list[dict[str, Any]] | None = None
    calibration: list[dict[str, Any]] | None = None
    coverage: list[dict[str, Any]] | None = None
    residual_quantiles: list[dict[str, Any]] | None = None
    warnings: list[str]


class Run(Reply):
    """One run of a schedule. `outcome` is pending, promoted, rejected, skipped or failed."""

    id: str
    schedule_id: str
    outcome: str
    reason: str | None
    scheduled_for: datetime | None
    drifting_since: datetime | None = None  # the start of the drift that it answers, if that started it
    dataset_id: str | None
    job_id: str | None
    model_id: str | None
    champion_id: str | None
    metric: str | None
    rows: int | None
    challenger_score: float | None
    champion_score: float | None
    constant_score: float | None
    gain: float | None
    gain_interval: tuple[float, float] | None
    set_aside: list[str]  # the ids of the batches that this run set aside
    left_out_rows: int  # of those batches and earlier ones
    warnings: list[str]
    created_at: datetime
    finished_at: datetime | None


class Batch(Reply):
    """Rows whose labels a run found suspect. `status` is set_aside, accepted or gone."""

    id: str
    run_id: str
    dataset: str
    rows: int
    reason: str
    status: str
    created_at: datetime


class Schedule(Reply):
    id: str
    name: str
    cron: str
    timezone: str
    description: str
    paused: bool
    next_run_at: datetime | None
    source: str | None
    on_drift: dict[str, float] | None = None
    keep_versions: int | None
    job: dict[str, Any]
    promotion: dict[str, Any]
    revision: str | None = None  # to pass to `change_schedule` as `expected_revision`
    last_run: Run | None
    run_counts: dict[str, int] = {}  # by outcome
    warnings: list[str]
    created_at: datetime


class Key(Reply):
    """An API key. `key` is the secret, which only the result of `create_key` holds."""

    id: str
    name: str | None
    role: str
    created_at: datetime
    created_by: str | None
    revoked_at: datetime | None
    seeded: bool = False  # It came from BOOSTYARD_ADMIN_KEY.
    is_own: bool = False  # The client uses it.
    key: str | None = Field(None, repr=False)
    warnings: list[str] = []


class AuditEntry(Reply):
    """One change, and who made it."""

    id: str
    created_at: datetime
    actor: str | None
    actor_id: str | None
    action: str
    subject: str
    subject_id: str


class Source(Reply):
    name: str
    kind: str


class Attempt(Reply):
    at: datetime
    status_code: int | None
    error: str | None


class Webhook(Reply):
    """Only the result of `create_webhook` holds the `secret`."""

    id: str
    url: str
    events: list[str]
    last_attempt: Attempt | None = None  # at the newest message that has been tried
    retrying: int = 0  # the messages that have failed so far, and will be sent again
    created_at: datetime
    secret: str | None = Field(None, repr=False)


class Delivery(Reply):
    """One message to a webhook."""

    id: str
    event: dict[str, Any]
    status: str
    attempts: list[Attempt]
    next_attempt_at: datetime | None
    created_at: datetime
    finished_at: datetime | None


class MonitorSettings(Reply):
    log: bool
    id_column: str | None
    keep_days: int


class Drift(Reply):
    """An alarm: traffic that differs from the training rows. The column to act on is first."""

    since: datetime
    version: int
    columns: list[str]
    reasons: list[str]


class Degradation(Reply):
    """An alarm: labelled rows that are clearly worse than the holdout."""

    since: datetime
    version: int
    metric: str
    value: float
    holdout: float
    labelled_rows: int


class ColumnDrift(Reply):
    """One column's served values against its training values. `change` is missing, novel or distribution."""

    name: str
    drifted: bool
    change: str | None
    reason: str | None
    distance: float
    impact: float
    always_moves: bool
    bins: list[dict[str, Any]] = Field(repr=False)


class ScoreDrift(Reply):
    drifted: bool
    reason: str | None
    output: str
    mean: float
    training_mean: float | None
    bins: list[dict[str, Any]] = Field(repr=False)


class Period(Reply):
    """The traffic of an hour or a day."""

    start: datetime
    rows: int
    labelled_rows: int
    metrics: Metrics


class VersionTraffic(Reply):
    version: int
    model_id: str | None
    rows: int
    labelled_rows: int
    metrics: Metrics
    holdout_metrics: Metrics


class MonitorReport(MonitorSettings):
    """A model name's settings, the alarms that are on now, and the rows that it served in a window."""

    name: str
    drift: Drift | None
    degradation: Degradation | None
    last_served_at: datetime | None
    last_labelled_at: datetime | None
    since: datetime
    until: datetime
    rows: int
    lost_rows: int
    logged_rows: int
    labelled_rows: int
    unmatched_labels: int
    version: int | None  # the one that `score`, `columns`, `holdout_metrics` and `estimated_metrics` are about
    score: ScoreDrift | None
    columns: list[ColumnDrift]  # drifted ones first, and then by impact
    metric: str | None
    larger_is_better: bool | None
    metrics: Metrics
    holdout_metrics: Metrics
    estimated_metrics: Metrics
    periods: list[Period] = Field(repr=False)
    versions: list[VersionTraffic]
    warnings: list[str]


class LabelUpload(Reply):
    """`matched` and `unmatched` are None if the reply came before the matching."""

    id: str
    labels: int
    matched: int | None
    unmatched: int | None
    warnings: list[str]


class CandidateReport(Reply):
    """How another model does on the logged rows, beside what was served."""

    model_id: str
    since: datetime
    until: datetime
    rows: int
    mean_difference: float | None
    changed_labels: float | None  # for classifiers, the share of rows that get another label
    labelled_rows: int
    training_rows: int  # labelled rows that are left out, since the candidate trained on them
    metric: str | None
    larger_is_better: bool | None
    metrics: Metrics
    served_metrics: Metrics
    warnings: list[str]
