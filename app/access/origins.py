"""Telling where a request comes from, so that a page on another site cannot act through a user's browser."""

import re
from ipaddress import ip_address

from starlette.requests import Request

from app.access.roles import Forbidden

_HOST = re.compile(r"(?:\[(?P<bracketed>[^]]+)\]|(?P<plain>[^:]+))(?::\d+)?")


def is_loopback(host: str) -> bool:
    """Whether the host is `localhost` or a loopback address.

    Names are not looked up: whoever owns one can point it at the loopback address.
    """
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_this_machine(request: Request) -> None:
    """Refuse a request from another machine or site. It is the only guard of a service with no keys."""
    named = _HOST.fullmatch(request.headers.get("host", ""))
    reached = request.scope["server"][0]
    if not (named and is_loopback(named["bracketed"] or named["plain"]) and is_loopback(reached)):
        raise Forbidden(
            "With no API keys, the service answers only when its Host is localhost or a loopback address. "
            "Make a key with `boostyard keys create`."
        )
    # A proxy on this machine may rewrite Host. Uvicorn takes the client's address from its X-Forwarded-For.
    if request.client and not is_loopback(request.client.host):
        raise Forbidden(
            "With no API keys, the service answers only its own machine, and a proxy has forwarded this request from "
            "another. Make a key with `boostyard keys create`."
        )
    require_own_page(request)


def require_own_page(request: Request) -> None:
    """Refuse a request that a page on another site made.

    A browser names the page's origin whenever it could change something or read the reply.
    """
    origin = request.headers.get("origin")
    # Sec-Fetch-Site still tells the truth behind a proxy that rewrites Host, but plain HTTP does not carry it.
    if origin is None or request.headers.get("sec-fetch-site") == "same-origin":
        return
    if origin.partition("://")[2].lower() != request.headers.get("host", "").lower():
        raise Forbidden("The request's Origin is another site. Such a request needs `Authorization: Bearer KEY`.")
