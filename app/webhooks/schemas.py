"""The requests and replies of `/v1/webhooks`."""

from datetime import datetime
from typing import Any, get_args

from pydantic import BaseModel, Field

from app.webhooks.tables import DeliveryStatus, EventType
from boostyard.pipeline.validation import RequestBody


class WebhookCreate(RequestBody):
    url: str = Field(max_length=2000, description="On a host that the operator allows.")
    events: list[EventType] = Field(default=list(get_args(EventType)), min_length=1)


class Attempt(BaseModel):
    at: datetime
    status_code: int | None = Field(description="Null if no reply came.")
    error: str | None = Field(description="Null if the receiver accepted the message.")


class WebhookRead(BaseModel):
    id: str
    url: str
    events: list[EventType]
    last_attempt: Attempt | None = Field(description="At the newest message that has been tried.")
    retrying: int = Field(description="The messages that have failed so far, and will be sent again.")
    created_at: datetime


class WebhookCreated(WebhookRead):
    secret: str = Field(description="It signs every message, and is shown only this once.")


class DeliveryRead(BaseModel):
    id: str = Field(description="The `webhook-id` header of every attempt.")
    event: dict[str, Any] = Field(description="The message's body.")
    status: DeliveryStatus
    attempts: list[Attempt]
    next_attempt_at: datetime | None
    created_at: datetime
    finished_at: datetime | None
