"""Which URLs a webhook may have. They are judged as text, so a refused host is never even looked up."""

from collections.abc import Collection

import httpx

from gpu_core.errors import InvalidInput, Problem


def allowed_url(text: str, hosts: Collection[str]) -> httpx.URL:
    """Parsed by the library that will connect, so that the two cannot disagree about the host."""
    try:
        url = httpx.URL(text)
        address = url.netloc.decode()  # It leaves out the scheme's own port.
    except (httpx.InvalidURL, UnicodeError) as error:
        raise InvalidInput(Problem(f"`url` is not a valid URL: {error}.", "url")) from error
    if url.scheme not in ("http", "https") or not address:
        raise InvalidInput(Problem("`url` must begin with https:// or http://, and a host.", "url"))
    if url.userinfo:
        raise InvalidInput(Problem("`url` may hold no user or password; the signature proves the sender.", "url"))
    with_port = address if url.port is not None else f"{address}:{443 if url.scheme == 'https' else 80}"
    if address not in hosts and with_port not in hosts:
        message = f"Webhooks may not go to {address}. The operator can add it to BOOSTYARD_WEBHOOK_HOSTS."
        raise InvalidInput(Problem(message, "url"))
    return url
