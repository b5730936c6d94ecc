"""Liveness, readiness and the Prometheus endpoint."""

import logging
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from sqlalchemy import select

from app.core.context import Context
from app.core.errors import Unavailable
from app.http.dependencies import AppContext
from app.http.problems import documented
from boostyard.pipeline.storage import is_disk_full

router = APIRouter(tags=["health"])

_PATIENCE_SECONDS = 4

log = logging.getLogger(__name__)


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def check_alive() -> Health:
    """Answers while the process runs."""
    return Health()


@router.get("/readyz", responses=documented(503))
def check_ready(context: AppContext) -> Health:
    """Answers 503, naming the part, unless the database, the broker and the storage all work."""
    _require_ready(context)
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def read_prometheus_metrics(request: Request) -> Response:
    """Requests, jobs and workers, in Prometheus's text format."""
    return Response(request.app.state.metrics.render(), media_type=CONTENT_TYPE_LATEST)


def _require_ready(context: Context) -> None:
    """Raise Unavailable unless the database, the broker and the storage all answer."""

    def check_database() -> None:
        with context.database.read() as session:
            session.execute(select(1))
        context.database.reserve.refill()

    checks = {"database": check_database, "broker": context.queue.check, "storage": context.storage.check}
    # Side by side and not waited for, so that a part that hangs is named while the prober still listens.
    threads = ThreadPoolExecutor(len(checks))
    outcomes = {part: threads.submit(check) for part, check in checks.items()}
    threads.shutdown(wait=False)
    wait(outcomes.values(), _PATIENCE_SECONDS)
    failing, advice = [], "The service's log has the cause."
    for part, outcome in outcomes.items():
        if cause := outcome.exception() if outcome.done() else f"no answer in {_PATIENCE_SECONDS} s":
            log.warning("The %s is not ready: %s", part, cause)
            failing.append(part)
            if isinstance(cause, BaseException) and is_disk_full(cause):
                advice = "The disk is full. Delete datasets or models, or add space."
    if failing:
        raise Unavailable(f"Not ready: {', '.join(failing)}. {advice}")
