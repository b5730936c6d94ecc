"""One signed POST, which a receiver can make neither slow nor large, nor turn towards another host."""

import asyncio
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

import httpx
import standardwebhooks

from app.core.settings import Settings
from app.webhooks.hosts import allowed_url
from app.webhooks.schemas import Attempt
from gpu_core.errors import InvalidInput


@dataclass(frozen=True)
class Message:
    id: str
    url: str
    secret: str
    body: str


async def send(message: Message, settings: Settings) -> Attempt:
    moment = datetime.now(UTC)
    try:
        # Checked again, because the operator may have withdrawn the host since the webhook was made.
        url = allowed_url(message.url, settings.webhook_hosts)
        # One deadline for it all: httpx's own timeouts start again with every byte that arrives.
        async with asyncio.timeout(settings.webhook_timeout_seconds):
            status = await _post(url, message, moment)
    except InvalidInput as error:
        return Attempt(at=moment, status_code=None, error=str(error))
    except TimeoutError:
        return Attempt(at=moment, status_code=None, error=f"No reply within {settings.webhook_timeout_seconds:g} s.")
    except (httpx.HTTPError, ssl.SSLError) as error:
        return Attempt(at=moment, status_code=None, error=f"{type(error).__name__}: {str(error)[:200]}")
    refusal = None if httpx.codes.is_success(status) else f"The receiver answered {status}, where 2xx accepts."
    return Attempt(at=moment, status_code=status, error=refusal)


async def _post(url: httpx.URL, message: Message, moment: datetime) -> int:
    headers = {
        "content-type": "application/json",
        "webhook-id": message.id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(message.secret).sign(message.id, moment, message.body),
    }
    async with (
        httpx.AsyncClient(verify=_certificates(), trust_env=False, follow_redirects=False, timeout=None) as client,
        client.stream("POST", url, content=message.body, headers=headers) as reply,
    ):
        return reply.status_code  # The body is never read.


@cache
def _certificates() -> ssl.SSLContext:
    """The system's, so that a company's own authority is trusted. Loading them is slow."""
    return ssl.create_default_context()
