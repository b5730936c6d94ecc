from fastapi import APIRouter

from app.dependencies import AppContext, Paging
from app.paging import Page
from app.workers import service
from app.workers.schemas import WorkerRead

router = APIRouter(prefix="/workers", tags=["workers"])


@router.get("")
def list_workers(context: AppContext, page: Paging) -> Page[WorkerRead]:
    """The workers that are alive, and what each is training."""
    return service.list_live(context, page)
