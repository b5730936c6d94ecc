"""A run's second step: put its job's model through the gate, and move the alias if it passes."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.context import Context
from app.core.errors import Conflict
from app.core.versions import lock_name
from app.jobs.tables import Job
from app.models import aliases
from app.models.tables import ModelVersion
from app.schedules import runs
from app.schedules.comparison import NotComparable, compare
from app.schedules.gate import Decision, decide
from app.schedules.request import Promotion
from app.schedules.schemas import Scores
from app.schedules.set_aside import describe_batches
from app.schedules.tables import Batch, Run


def apply_gate(context: Context, run: Run) -> None:
    rules = Promotion.model_validate(run.promotion)
    with context.database.write() as session:
        job, challenger = _job_and_model(session, run)
        runs.fenced_update(session, run, model_id=challenger.id, features=challenger.details["features"])
        champion = aliases.current(session, challenger.name, rules.alias)
    decision = _decision(context, run, job, rules, challenger, champion)

    with context.database.write() as session:
        runs.fenced_update(session, run, lease_expires_at=None)
        lock_name(session, ModelVersion, challenger.name)
        if _id_of(aliases.current(session, challenger.name, rules.alias)) != _id_of(champion):
            return  # Someone moved the alias meanwhile. The next claim judges against what it holds now.
        _, challenger = _job_and_model(session, run)
        challenger.gate = "promoted" if decision.promoted else "rejected"
        if decision.promoted:
            reason = f"Promoted by schedule {run.schedule_id}. {decision.reason}"
            aliases.move(session, challenger.name, rules.alias, challenger, reason)
        batches = session.scalars(select(Batch).filter_by(schedule_id=run.schedule_id, run_id=run.id)).all()
        reason, scores = f"{decision.reason} {describe_batches(batches)}".rstrip(), decision.scores.model_dump()
        runs.finish(session, run, challenger.gate, reason, champion_id=_id_of(champion), scores=scores)


def _job_and_model(session: Session, run: Run) -> tuple[Job, ModelVersion]:
    job = session.get(Job, run.job_id)
    if job is None:
        raise Conflict("The job was deleted before its model was judged.")
    if job.status != "succeeded":
        raise Conflict(f"The job failed: {job.error['message']}" if job.error else "The job was cancelled.")
    if model := session.get(ModelVersion, job.model_id):
        return job, model
    raise Conflict("The challenger was deleted before it was judged.")


def _decision(
    context: Context, run: Run, job: Job, rules: Promotion, challenger: ModelVersion, champion: ModelVersion | None
) -> Decision:
    assert run.judged_dataset_id, "it is set before the job is queued"
    try:
        comparison, warnings = compare(context, run.judged_dataset_id, job, rules, challenger, champion)
    except NotComparable as error:
        return Decision(False, str(error), Scores())
    decision = decide(comparison, rules)
    decision.scores.warnings = warnings
    return decision


def _id_of(model: ModelVersion | None) -> str | None:
    return model.id if model else None
