"""Emptying the outbox. Every API process does it, and a lease keeps two from sending the same message."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import delete, select

from app.core.context import Context
from app.core.database import now
from app.core.periodic import every
from app.webhooks.schemas import Attempt
from app.webhooks.sending import Message, send
from app.webhooks.tables import DELIVERY_LEASE, Delivery, Webhook

MOST_ATTEMPTS = 9
KEPT_FOR = timedelta(days=30)
_BACK_OFF = 4
_AT_ONCE = 32
_POLL_SECONDS = 0.5
_PRUNE_SECONDS = 600


@contextmanager
def delivering(context: Context) -> Iterator[None]:
    with every(_POLL_SECONDS, lambda: deliver_due(context)), every(_PRUNE_SECONDS, lambda: prune(context)):
        yield


def deliver_due(context: Context) -> None:
    """Send side by side, so that a silent receiver does not use up the others' leases."""

    async def deliver(delivery: Delivery, message: Message) -> None:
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


def _claim(context: Context) -> list[tuple[Delivery, Message]]:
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
            (delivery, Message(delivery.id, webhook.url, webhook.secret, delivery.body))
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
