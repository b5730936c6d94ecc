"""Authentication: the middleware that every request passes before its body is read, and the dashboard's cookie."""

from collections.abc import Callable
from urllib.parse import urlencode

from fastapi import FastAPI
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.access.keyring import Keyring
from app.access.origins import require_own_page, require_this_machine
from app.access.roles import Unauthorized, require, role_needed
from app.core.actors import acting_as
from app.core.errors import ServiceError
from app.http.problems import documented, reply
from gpu_core.errors import Problem

COOKIE = "boostyard_key"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}


class Guard:
    """Middleware that checks the request's key.

    Leaves the caller's role in `request.state.role`. While there are no keys, that is `admin`.
    """

    def __init__(self, app: ASGIApp, keyring: Keyring) -> None:
        self._app = app
        self._keyring = keyring

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = Request(scope)
        if not scope["path"].startswith("/static"):
            send = _never_stored(send)
        try:
            secret = await self._admit(request)
        except ServiceError as error:
            return await _refusal(request, error)(scope, receive, send)
        if secret and scope["path"].endswith("/events"):
            send = _while(lambda: self._keyring.last_known_role(secret) is not None, send)
        with acting_as(self._keyring.actor_of(secret)):
            return await self._app(scope, receive, send)

    async def _admit(self, request: Request) -> str | None:
        """Raise unless the request may pass. Return the key that let it in, if one was needed."""
        needed = role_needed(request.method, request.scope["path"])
        bearer = bearer_key(request)
        secret = bearer or request.cookies.get(COOKIE, "")
        request.state.role = await self._keyring.role_of(secret) if needed else None
        if self._keyring.keyless:
            require_this_machine(request)
            request.state.role = "admin"
            return None
        if needed is None:
            return None
        if not secret:
            raise Unauthorized(
                "This service needs an API key. Send `Authorization: Bearer KEY`; "
                "the Python client and the command line read it from BOOSTYARD_API_KEY."
            )
        if request.state.role is None:
            raise Unauthorized("That API key is not valid: it is mistyped, revoked, or of another service.")
        if not bearer:
            require_own_page(request)  # The browser adds the cookie whoever asks.
        require(request, needed)
        return secret


def bearer_key(request: Request) -> str:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    return credentials.strip() if scheme.lower() == "bearer" else ""


def _refusal(request: Request, error: ServiceError) -> Response:
    is_visit = request.method == "GET" and request.headers.get("accept", "").startswith("text/html")
    if error.status == 401 and is_visit and not request.scope["path"].startswith("/v1/"):
        address = b"?".join(filter(None, (request.scope["raw_path"], request.scope["query_string"])))
        return RedirectResponse(f"/sign-in?{urlencode({'next': address})}", 303)
    return reply(error.status, [Problem(str(error))], _HEADERS.get(error.status))


def _never_stored(send: Send) -> Send:
    """Forbid browsers and proxies to keep the reply, which Back would otherwise show after signing out."""

    async def send_marked(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message)["Cache-Control"] = "no-store"
        await send(message)

    return send_marked


def _while(allowed: Callable[[], bool], send: Send) -> Send:
    """Wrap `send`, so that a stream ends at its first message after `allowed` turns false."""
    ended = False

    async def send_or_end(message: Message) -> None:
        nonlocal ended
        if not ended:
            ended = bool(message.get("more_body")) and not allowed()
            await send({"type": "http.response.body"} if ended else message)

    return send_or_end


def add_sign_in(app: FastAPI) -> None:
    app.add_route("/sign-in", _sign_in, ["POST"], include_in_schema=False)
    app.add_route("/sign-in", _sign_out, ["DELETE"], include_in_schema=False)


async def _sign_in(request: Request) -> Response:
    """Put the key in a cookie, where no script can read it, and downloads and streams carry it too.

    The guard has checked the key. A form on another site cannot send the header that it comes in.
    """
    response = Response(status_code=204)
    if secret := bearer_key(request):
        # The service itself sees plain HTTP. A browser names the page's scheme, and a proxy may name the request's.
        over_https = any(request.headers.get(name, "").startswith("https") for name in ("origin", "x-forwarded-proto"))
        response.set_cookie(COOKIE, secret, httponly=True, samesite="lax", secure=over_https)
    return response


async def _sign_out(request: Request) -> Response:
    response = Response(status_code=204)
    response.delete_cookie(COOKIE)
    return response


def describe_access(app: FastAPI) -> None:
    """Write each route's role and refusals into the OpenAPI document. Call it once every route is added."""
    document = app.openapi()
    scheme = {"type": "http", "scheme": "bearer", "description": "An API key. Not needed until the first is made."}
    document["components"]["securitySchemes"] = {"key": scheme}
    refusals = {str(status): reply for status, reply in documented(401, 403, 503).items()}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if role := role_needed(method.upper(), path):
                operation["security"] = [{"key": [role]}]
                operation["responses"] = refusals | operation["responses"]
