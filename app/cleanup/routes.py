"""The routes that delete datasets, models, jobs and studies, and that say beforehand what a deletion would do."""

from fastapi import APIRouter

from app.cleanup import deletion
from app.cleanup.dependents import Dependents, dependents_of
from app.core.paging import Page
from app.core.versions import resolve
from app.datasets.tables import Dataset
from app.http.dependencies import AppContext
from app.http.problems import documented
from app.jobs import service as jobs
from app.models.tables import ModelVersion
from app.studies import service as studies

router = APIRouter()


@router.delete("/datasets/{reference}", tags=["datasets"], status_code=204, responses=documented(404, 409))
def delete_dataset(context: AppContext, reference: str) -> None:
    """Delete one version, by id or `name@3`, unless a schedule, or a queued or running job, needs it."""
    deletion.delete_dataset(context, reference)


@router.delete("/models/{reference}", tags=["models"], status_code=204, responses=documented(404, 409))
def delete_model(context: AppContext, reference: str) -> None:
    """Delete one version, by id or `name@3`, unless an alias holds it, or a schedule or unfinished job continues it."""
    deletion.delete_model(context, reference)


@router.delete("/jobs/{job_id}", tags=["jobs"], status_code=204, responses=documented(404, 409))
def delete_job(context: AppContext, job_id: str) -> None:
    """Delete a job that has ended, with its metrics and eval predictions. Its model stays."""
    deletion.delete_job(context, job_id)


@router.delete("/studies/{study_id}", tags=["studies"], status_code=204, responses=documented(404, 409))
def delete_study(context: AppContext, study_id: str) -> None:
    """Delete a study that has ended, with its jobs and predictions. Its model stays."""
    deletion.delete_study(context, study_id)


@router.get("/datasets/{reference}/dependents", tags=["datasets"], responses=documented(404))
def list_dataset_dependents(context: AppContext, reference: str) -> Page[Dependents]:
    """What stops this version's deletion, and what the deletion would affect."""
    with context.database.read() as session:
        return Page(items=dependents_of(session, resolve(session, Dataset, reference)), next=None)


@router.get("/models/{reference}/dependents", tags=["models"], responses=documented(404))
def list_model_dependents(context: AppContext, reference: str) -> Page[Dependents]:
    """What stops this version's deletion, and what the deletion would affect."""
    with context.database.read() as session:
        return Page(items=dependents_of(session, resolve(session, ModelVersion, reference)), next=None)


@router.get("/jobs/{job_id}/dependents", tags=["jobs"], responses=documented(404))
def list_job_dependents(context: AppContext, job_id: str) -> Page[Dependents]:
    """What the job's deletion would affect."""
    with context.database.read() as session:
        return Page(items=dependents_of(session, jobs.find(session, job_id)), next=None)


@router.get("/studies/{study_id}/dependents", tags=["studies"], responses=documented(404))
def list_study_dependents(context: AppContext, study_id: str) -> Page[Dependents]:
    """What the study's deletion would affect."""
    with context.database.read() as session:
        return Page(items=dependents_of(session, studies.find(session, study_id)), next=None)
