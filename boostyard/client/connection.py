"""Requests to the service: addresses, bodies, retries and errors."""

import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
from pydantic_core import to_json

from boostyard.client.errors import BoostyardError, Problem

UNAVAILABLE = (502, 503, 504)

_CONNECT_SECONDS = 10
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 5
_PAGE_SIZE = 200
# The service closes an idle connection after 5 seconds, and a request sent on it at that moment would be reset.
_LIMITS = httpx.Limits(max_connections=100, max_keepalive_connections=20, keepalive_expiry=2)


def route(*segments: str) -> str:
    for segment in segments:
        # Escaping cannot protect these: the service decodes a path before it chooses the route.
        if "/" in segment or not segment.strip("."):
            raise BoostyardError(f"{segment!r} is not a name or an id.")
    return "/v1/" + "/".join(quote(segment, safe="@") for segment in segments)


def idempotency_key() -> dict[str, str]:
    """The header with which a request that creates something can be sent again."""
    return {"Idempotency-Key": str(uuid.uuid4())}


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, str | int | float | None] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    json: Mapping[str, object] | None = None
    file: Path | None = None  # The whole body.
    form_file: Path | None = None  # Sent with its name.
    form_fields: Mapping[str, str] = field(default_factory=dict)
    repeatable: bool = True  # Whether arriving twice has the effect, and the reply, of arriving once.


class Connection:
    def __init__(self, url: str, api_key: str, timeout: float | None, retries: int) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise BoostyardError(f"The service's URL must start with http:// or https://, but it is {url!r}.")
        try:
            self._http = httpx.Client(
                base_url=url, timeout=httpx.Timeout(timeout, connect=_CONNECT_SECONDS), limits=_LIMITS
            )
        except httpx.InvalidURL as error:
            raise BoostyardError(f"The service's URL is not valid: {error}") from None
        if api_key:
            # The HTTP library's own complaint would quote the key.
            if not (api_key.isascii() and api_key.isprintable()):
                raise BoostyardError("The API key holds characters that no key has. Copy it again.")
            if self._http.auth:
                raise BoostyardError("Give an API key or a URL with a password, not both: they use the same header.")
            self._http.headers["Authorization"] = f"Bearer {api_key}"
        self._retries = retries
        # This one goes into messages, so it has no password.
        self.url = str(self._http.base_url.copy_with(username=None, password=None)).rstrip("/")

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: str | int | float | None) -> Any:
        return self.json(Request("GET", path, query))

    def items(self, path: str, **query: str | None) -> Iterator[Any]:
        """Every item of a list. A page is fetched when it is reached."""
        while True:
            page = self.get(path, limit=_PAGE_SIZE, **query)
            yield from page["items"]
            if page["next"] is None:
                return
            query["after"] = page["next"]

    def json(self, request: Request) -> Any:
        response = self.send(request)
        if not response.headers.get("content-type", "").startswith("application/json"):
            raise BoostyardError(f"{self.url} did not answer with JSON. Is it a Boostyard service?")
        return response.json()

    def send(self, request: Request, save_as: Path | None = None) -> httpx.Response:
        """The reply, read whole or written to `save_as`. What fails in a way that may pass is tried again."""
        attempt = 0
        while True:
            is_last = attempt >= self._retries
            try:
                response = self._send_once(request, save_as)
            except httpx.InvalidURL as error:
                raise BoostyardError(f"The request does not fit in an address: {error}.") from None
            except httpx.RequestError as error:
                never_left = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                if is_last or not (never_left or request.repeatable):
                    raise self._no_reply(error, never_left) from error
            else:
                if response.is_success:
                    return response
                if is_last or not (request.repeatable and response.status_code in UNAVAILABLE):
                    raise self._refusal(response)
            time.sleep(min(_FIRST_PAUSE_SECONDS * 2**attempt, _LONGEST_PAUSE_SECONDS))
            attempt += 1

    def _send_once(self, request: Request, save_as: Path | None) -> httpx.Response:
        with ExitStack() as stack:
            headers, body = dict(request.headers), dict[str, Any]()
            if request.json is not None:
                headers["Content-Type"] = "application/json"
                body["content"] = to_json(request.json, fallback=_plain)
            elif request.file:
                headers["Content-Type"] = "application/octet-stream"
                body["content"] = stack.enter_context(request.file.open("rb"))
            elif request.form_file:
                body["files"] = {"file": stack.enter_context(request.form_file.open("rb"))}
                body["data"] = request.form_fields
            query = {name: value for name, value in request.query.items() if value is not None}
            stream = self._http.stream(request.method, request.path, params=query, headers=headers, **body)
            response = stack.enter_context(stream)
            if save_as and response.is_success:
                with save_as.open("wb") as file:
                    file.writelines(response.iter_bytes())
            else:
                response.read()
            return response

    def _no_reply(self, error: httpx.RequestError, never_left: bool) -> BoostyardError:
        if never_left:
            return BoostyardError(f"Cannot reach {self.url} ({error}). Check the URL, or run `boostyard serve`.")
        return BoostyardError(f"No reply came from {self.url} ({error}). The request may have been carried out.")

    def _refusal(self, response: httpx.Response) -> BoostyardError:
        status = response.status_code
        if not response.headers.get("content-type", "").startswith("application/problem+json"):
            return BoostyardError(f"{self.url} answered {status} {response.reason_phrase}.", status)
        document = response.json()
        return BoostyardError(document["detail"], status, [Problem(**item) for item in document["errors"]])


def _plain(value: Any) -> object:
    """NumPy's scalars and arrays, and pandas' lists of columns, as the Python values that JSON has."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")
    return value.tolist()
