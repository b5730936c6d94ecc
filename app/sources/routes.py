"""The routes under `/v1/sources`."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.core.paging import Page
from app.datasets.schemas import DatasetRead
from app.http.dependencies import AppContext
from app.http.problems import documented
from app.sources import service
from app.sources.service import PullRequest, SourceRead

router = APIRouter(prefix="/sources", tags=["sources"])


@router.get("")
def list_sources(
    context: AppContext,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    after: Annotated[str, Query(description="The last page's `next`.")] = "",
) -> Page[SourceRead]:
    """The sources that the operator has configured, by name."""
    return service.list_sources(context.settings, after, limit)


@router.post("/{name}/pull", responses=documented(404, 502))
def pull_source(context: AppContext, name: str, body: PullRequest) -> DatasetRead:
    """Store the source's rows as the dataset's next version. If they are unchanged, the latest version is given."""
    return DatasetRead.model_validate(service.pull(context, name, body.dataset))
