"""Sending the outbox's messages. Every API process does it, and a lease keeps two from sending the same one."""

import asyncio
import ssl
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

import httpx
import standardwebhooks
from sqlalchemy import delete, select

from app.core.context import Context
from app.core.database import now
from app.core.periodic import every
from app.core.settings import Settings
from app.webhooks.schemas import Attempt
from app.webhooks.tables import DELIVERY_LEASE, Delivery, Webhook
from gpu_core.errors import InvalidInput, Problem

MOST_ATTEMPTS = 9
KEPT_FOR = timedelta(days=30)
_BACK_OFF = 4
_AT_ONCE = 32
_POLL_SECONDS = 0.5
_PRUNE_SECONDS = 600


def allowed_url(text: str, hosts: Collection[str]) -> httpx.URL:
    """Parse a webhook's URL, and refuse a host that the operator has not allowed.

    It is checked as text, so a refused host is never looked up, and parsed by the library that will connect, so the two
    cannot disagree about the host.
    """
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


@dataclass(frozen=True)
class WebhookMessage:
    id: str
    url: str
    secret: str
    body: str


async def send(message: WebhookMessage, settings: Settings) -> Attempt:
    """Make one signed POST, which a receiver can make neither slow nor large, nor turn towards another host."""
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
    refusal = None if httpx.codes.is_success(status) else f"The receiver answered {status}."
    return Attempt(at=moment, status_code=status, error=refusal)


async def _post(url: httpx.URL, message: WebhookMessage, moment: datetime) -> int:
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
    """The system's certificates, so that a company's own authority is trusted. Loading them is slow."""
    return ssl.create_default_context()


@contextmanager
def delivering(context: Context) -> Iterator[None]:
    with every(_POLL_SECONDS, lambda: deliver_due(context)), every(_PRUNE_SECONDS, lambda: prune(context)):
        yield


def deliver_due(context: Context) -> None:
    """Send the messages that are due, side by side, so that a silent receiver does not use up the others' leases."""

    async def deliver(delivery: Delivery, message: WebhookMessage) -> None:
        attempt = await send(message, context.settings)
        await asyncio.to_thread(_record, context, delivery, attempt)

    async def deliver_all() -> None:
        results = await asyncio.gather(*(deliver(*pair) for pair in claimed), return_exceptions=True)
        if errors := [result for result in results if result]:
            raise BaseExceptionGroup("Some deliveries will be sent again when their leases end", errors)

    if claimed := _claim(context):
        asyncio.run(deliver_all())


def prune(context: Context) -> None:
    with context.database.write() as session:
        session.execute(delete(Delivery).where(Delivery.finished_at < now(session) - KEPT_FOR))


def _claim(context: Context) -> list[tuple[Delivery, WebhookMessage]]:
    """Lease the messages that are due. If this process dies, they fall due again as the lease ends."""
    # Looking first spares an idle service SQLite's write lock.
    with context.database.read() as session:
        if not session.scalar(select(Delivery.id).where(Delivery.next_attempt_at <= now(session)).limit(1)):
            return []
    seconds = context.settings.webhook_timeout_seconds + context.settings.lease_seconds
    with context.database.write() as session:
        due = select(Delivery.id, Webhook).join_from(Delivery, Webhook).where(Delivery.next_attempt_at <= now(session))
        oldest = due.order_by(Delivery.next_attempt_at).limit(_AT_ONCE).with_for_update(of=Delivery, skip_locked=True)
        return [
            (delivery, WebhookMessage(delivery.id, webhook.url, webhook.secret, delivery.body))
            for delivery_id, webhook in session.execute(oldest).all()
            if (delivery := DELIVERY_LEASE.claim(session, seconds, Delivery.id == delivery_id))
        ]


def _record(context: Context, claimed: Delivery, attempt: Attempt) -> None:
    with context.database.write() as session:
        delivery = session.scalar(select(Delivery).where(DELIVERY_LEASE.fence(claimed)).with_for_update())
        if delivery is None:  # Its webhook was deleted, or its lease has gone to another process.
            return
        delivery.attempts = [*delivery.attempts, attempt.model_dump(mode="json")]
        if attempt.error and len(delivery.attempts) < MOST_ATTEMPTS:
            wait = context.settings.webhook_retry_seconds * _BACK_OFF ** (len(delivery.attempts) - 1)
            delivery.next_attempt_at = now(session) + timedelta(seconds=wait)
        else:
            delivery.status = "failed" if attempt.error else "delivered"
            delivery.next_attempt_at, delivery.finished_at = None, now(session)
