"""Making, reading and deleting webhooks."""

import base64
import json
import secrets

from sqlalchemy import Text, cast, func, select
from sqlalchemy.orm import Session

from app.core import audit
from app.core.context import Context
from app.core.database import now
from app.core.errors import NotFound
from app.core.paging import Page, PageRequest, newest_first
from app.webhooks.delivery import allowed_url
from app.webhooks.schemas import DeliveryRead, WebhookCreate, WebhookCreated, WebhookRead
from app.webhooks.tables import Delivery, DeliveryStatus, Webhook
from boostyard.pipeline.names import looks_like_id, new_id


def create(context: Context, request: WebhookCreate) -> WebhookCreated:
    url = allowed_url(request.url, context.settings.webhook_hosts)
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    with context.database.write() as session:
        webhook = Webhook(id=new_id("whk"), created_at=now(session), url=str(url), events=request.events, secret=secret)
        session.add(webhook)
        audit.record(session, "webhook.created", webhook.id)
        return WebhookCreated(**dict(_present(session, webhook)), secret=secret)


def get(context: Context, webhook_id: str) -> WebhookRead:
    with context.database.read() as session:
        return _present(session, _find(session, webhook_id))


def list_webhooks(context: Context, page: PageRequest) -> Page[WebhookRead]:
    with context.database.read() as session:
        rows, cursor = newest_first(session, Webhook, page)
        return Page(items=[_present(session, row) for row in rows], next=cursor)


def list_deliveries(
    context: Context, webhook_id: str, page: PageRequest, status: DeliveryStatus | None
) -> Page[DeliveryRead]:
    with context.database.read() as session:
        ours = Delivery.webhook_id == _find(session, webhook_id).id
        rows, cursor = newest_first(session, Delivery, page, ours, *([Delivery.status == status] if status else []))
    items = [DeliveryRead.model_validate(vars(row) | {"event": json.loads(row.body)}) for row in rows]
    return Page(items=items, next=cursor)


def delete(context: Context, webhook_id: str) -> None:
    with context.database.write(urgent=True) as session:
        session.delete(_find(session, webhook_id))
        audit.record(session, "webhook.deleted", webhook_id)


def _present(session: Session, webhook: Webhook) -> WebhookRead:
    tried = (Delivery.webhook_id == webhook.id, cast(Delivery.attempts, Text) != "[]")
    attempts = session.scalar(select(Delivery.attempts).where(*tried).order_by(Delivery.id.desc()).limit(1))
    retrying = session.scalar(select(func.count()).where(*tried, Delivery.status == "pending"))
    last_attempt = attempts[-1] if attempts else None
    return WebhookRead.model_validate(vars(webhook) | {"last_attempt": last_attempt, "retrying": retrying})


def _find(session: Session, webhook_id: str) -> Webhook:
    if looks_like_id(webhook_id) and (webhook := session.get(Webhook, webhook_id)):
        return webhook
    raise NotFound(f"There is no webhook {webhook_id!r}.")
