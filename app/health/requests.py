"""What every request leaves behind: an id, a measurement and a line in the log."""

import logging
import re
import secrets
import time
from urllib.parse import quote

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.core.logs import enter_request
from app.health.metrics import Metrics

_USABLE_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_JOB = re.compile(r"/v1/jobs/(job_[0-9a-f]+)\b")

log = logging.getLogger("app.requests")


class ObservedRequests:
    """It wraps the whole application, so that refusals and failures of any layer are seen too."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if _USABLE_ID.fullmatch(offered) else f"req_{secrets.token_hex(8)}"
        enter_request(request_id)

        async def observe(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
                self._record(scope, message, time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, observe)

    def _record(self, scope: Scope, reply: Message, seconds: float) -> None:
        # The route's name, never the path, of which there is no end.
        route, status = getattr(scope.get("route"), "name", "none"), reply["status"]
        self._metrics.requests.labels(route, status).observe(seconds)
        level = _level(scope, status)
        if log.isEnabledFor(level):
            fields = {"route": route, "status": status, "seconds": round(seconds, 4)}
            if job := _JOB.match(Headers(raw=reply["headers"]).get("location", scope["path"])):
                fields["job_id"] = job[1]
            path = quote(scope["path"][:200], safe="/@", errors="replace")
            log.log(level, "%s %s answered %d", scope["method"], path, status, extra={"fields": fields})


def _level(scope: Scope, status: int) -> int:
    """Polling and predicting would drown the rest."""
    if status >= 500:
        return logging.ERROR
    is_routine = status < 400 and (scope["method"] in ("GET", "HEAD") or scope["path"].endswith("/predict"))
    return logging.DEBUG if is_routine else logging.INFO
