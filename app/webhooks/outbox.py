"""The outbox. An event is written in the transaction that decides it, so none is lost or tells of a rollback."""

from collections.abc import Mapping

from pydantic_core import to_json
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.database import now
from app.webhooks.tables import Delivery, Webhook
from boostyard.pipeline.names import new_id


def publish(session: Session, event_type: str, data: Mapping[str, object]) -> None:
    """Queue the event for every webhook that asked for its type. Nothing is sent here."""
    moment = now(session)
    body = to_json({"type": event_type, "timestamp": moment, "data": data}, inf_nan_mode="null").decode()
    # Locked, or a webhook deleted just now would break the foreign key, and the caller's transaction with it.
    webhooks = session.scalars(select(Webhook).with_for_update(read=True, key_share=True)).all()
    session.add_all(
        Delivery(id=new_id("msg"), created_at=moment, webhook_id=webhook.id, body=body, next_attempt_at=moment)
        for webhook in webhooks
        if event_type in webhook.events
    )
