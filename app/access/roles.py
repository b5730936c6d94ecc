"""The role that each request needs. It follows from the method and path, so a new route is guarded from the start."""

import re
from typing import get_args

from starlette.requests import Request

from app.core.errors import ServiceError
from app.keys.tables import Role

_LADDER = get_args(Role)

# The first pattern that matches "METHOD path" decides, and None is open to all. Anything else needs `write`.
_RULES: dict[re.Pattern[str], Role | None] = {
    re.compile(r"GET /(healthz|readyz|docs|openapi\.json|sign-in|static/.*|static-offline-docs/.*)"): None,
    re.compile(r"\w+ /v1/keys.*", re.DOTALL): "admin",
    re.compile(r"\w+ /v1/webhooks.*", re.DOTALL): "write",  # Their URLs often hold a token.
    re.compile(r"GET /v1/models/[^/]+/monitor/rows"): "write",  # They are what callers sent.
    re.compile(r"POST /v1/models/[^/]+/(predict|explain)"): "predict",
    re.compile(r"GET /v1/models/[^/]+"): "predict",  # A client learns the columns and classes here.
    re.compile(r"POST /v1/models/[^/]+/(evaluate|preview)"): "read",
    re.compile(r"(POST|DELETE) /sign-in"): "read",
    re.compile(r"GET .*"): "read",
}


class Unauthorized(ServiceError):
    status = 401


class Forbidden(ServiceError):
    status = 403


def role_needed(method: str, path: str) -> Role | None:
    line = f"{'GET' if method == 'HEAD' else method} {path}"
    return next((role for pattern, role in _RULES.items() if pattern.fullmatch(line)), "write")


def require(request: Request, needed: Role) -> None:
    """Raise Forbidden unless the caller has the role.

    The guard calls this for every request; a route calls it again if its body asks for more.
    """
    held = request.state.role
    if _LADDER.index(held) < _LADDER.index(needed):
        raise Forbidden(f"This request needs a key with the `{needed}` role, and this key has the `{held}` role.")
