"""The routes that delete datasets and models."""

from fastapi import APIRouter

from app.cleanup import deletion
from app.http.dependencies import AppContext
from app.http.problems import documented

router = APIRouter()


@router.delete("/datasets/{reference}", tags=["datasets"], status_code=204, responses=documented(404, 409))
def delete_dataset(context: AppContext, reference: str) -> None:
    """Delete one version, by id or `name@3`, unless a schedule, or a queued or running job, needs it."""
    deletion.delete_dataset(context, reference)


@router.delete("/models/{reference}", tags=["models"], status_code=204, responses=documented(404, 409))
def delete_model(context: AppContext, reference: str) -> None:
    """Delete one version, by id or `name@3`, unless an alias holds it, or a schedule or unfinished job continues it."""
    deletion.delete_model(context, reference)
