from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from app.health import service
from app.health.schemas import Health
from app.http.dependencies import AppContext
from app.http.problems import documented

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def check_alive() -> Health:
    """Answers while the process runs."""
    return Health()


@router.get("/readyz", responses=documented(503))
def check_ready(context: AppContext) -> Health:
    """Answers 503, naming the part, unless the database, the broker and the storage all work."""
    service.check_ready(context)
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def read_prometheus_metrics(request: Request) -> Response:
    """Requests, jobs and workers, in Prometheus's text format."""
    return Response(request.app.state.metrics.render(), media_type=CONTENT_TYPE_LATEST)
