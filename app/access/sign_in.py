"""The dashboard's cookie. It holds the key where no script can read it, and downloads and streams carry it too."""

from fastapi import FastAPI, Request, Response

from app.access.guard import COOKIE, bearer_key


def add_sign_in(app: FastAPI) -> None:
    app.add_route("/sign-in", _sign_in, ["POST"], include_in_schema=False)
    app.add_route("/sign-in", _sign_out, ["DELETE"], include_in_schema=False)


async def _sign_in(request: Request) -> Response:
    """The guard has checked the key. A form on another site cannot send the header that it comes in."""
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
