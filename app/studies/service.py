"""Reading, cancelling and deleting studies."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement
from sqlalchemy import delete as delete_rows
from sqlalchemy.orm import Session

from app.core import audit, removals
from app.core.context import Context
from app.core.database import now
from app.core.errors import Conflict, NotFound
from app.core.paging import Page, PageRequest, newest_first
from app.jobs.tables import UNFINISHED, Job, Status
from app.studies import lifecycle
from app.studies.base import children_of, progress_of, spec_of, study_folder
from app.studies.schemas import Kind, StudyJob, StudyRead, StudySummary
from app.studies.tables import Study
from boostyard.pipeline.jobs.stored import job_folder
from boostyard.pipeline.names import looks_like_id


def get(context: Context, study_id: str) -> StudyRead:
    with context.database.read() as session:
        study = find(session, study_id)
        children = children_of(session, study.id)
        return StudyRead.model_validate(_fields(session, study, children) | {"jobs": list(map(_present, children))})


def list_studies(context: Context, page: PageRequest, status: Status | None, kind: Kind | None) -> Page[StudySummary]:
    filters: list[ColumnElement[bool]] = [Study.status == status] if status else []
    filters += [Study.kind == kind] if kind else []
    with context.database.read() as session:
        studies, cursor = newest_first(session, Study, page, *filters)
        fields = [
            _fields(session, study, children_of(session, study.id) if study.status in UNFINISHED else ())
            for study in studies
        ]
    return Page(items=list(map(StudySummary.model_validate, fields)), next=cursor)


def cancel(context: Context, study_id: str) -> StudyRead:
    with context.database.write(urgent=True) as session:
        study = find(session, study_id)
        if study.status in UNFINISHED:
            audit.record(session, "study.cancelled", study.id)
        lifecycle.end(session, Study.id == study.id, "cancelled")
        session.refresh(study)
        if study.status != "cancelled":
            raise Conflict(f"Study {study_id} has already {study.status}; only an unfinished study can be cancelled.")
    return get(context, study_id)


def delete(context: Context, study_id: str) -> None:
    with removals.deleting(context) as session:
        study = find(session, study_id)
        if study.status in UNFINISHED:
            raise Conflict(f"Study {study_id} is {study.status}; cancel it before deleting it.")
        session.delete(study)
        job_ids = session.scalars(delete_rows(Job).filter_by(study_id=study.id).returning(Job.id)).all()
        removals.add(session, study_folder(study.id), *map(job_folder, job_ids))
        audit.record(session, "study.deleted", study.id)


def find(session: Session, study_id: str) -> Study:
    if looks_like_id(study_id) and (study := session.get(Study, study_id)):
        return study
    raise NotFound(f"There is no study {study_id!r}.")


def _fields(session: Session, study: Study, children: Sequence[Job]) -> dict[str, Any]:
    return vars(study) | {
        "progress": progress_of(study, children, now(session)),
        "dataset_id": study.job["dataset"],
        "target": study.job["target"],
        "metric": study.metric,
    }


def _present(job: Job) -> StudyJob:
    part, findings = spec_of(job), job.findings or {}
    return StudyJob.model_validate(
        {
            "job_id": job.id,
            "role": part.role,
            "number": part.number,
            "status": job.status,
            "pruned": job.stop_reason == "pruned",
            "params": part.params,
            "score": findings.get("score"),
            "tree_count": findings.get("tree_count"),
            "seconds": job.elapsed_seconds,
            "error": job.error,
        }
    )
