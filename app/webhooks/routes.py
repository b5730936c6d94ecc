"""The routes under `/v1/webhooks`."""

from fastapi import APIRouter, Response

from app.core.paging import Page
from app.http.dependencies import AppContext, Paging
from app.http.problems import documented
from app.webhooks import service
from app.webhooks.schemas import DeliveryRead, WebhookCreate, WebhookCreated, WebhookRead
from app.webhooks.tables import DeliveryStatus

router = APIRouter(prefix="/webhooks", tags=["webhooks"])


@router.post("", status_code=201)
def create_webhook(context: AppContext, body: WebhookCreate, response: Response) -> WebhookCreated:
    """Have outcomes posted to a URL, signed as Standard Webhooks specifies. Only this reply holds the secret."""
    webhook = service.create(context, body)
    response.headers["Location"] = f"/v1/webhooks/{webhook.id}"
    return webhook


@router.get("")
def list_webhooks(context: AppContext, page: Paging) -> Page[WebhookRead]:
    """Every webhook, newest first."""
    return service.list_webhooks(context, page)


@router.get("/{webhook_id}", responses=documented(404))
def get_webhook(context: AppContext, webhook_id: str) -> WebhookRead:
    """A webhook, without its secret."""
    return service.get(context, webhook_id)


@router.get("/{webhook_id}/deliveries", responses=documented(404))
def list_deliveries(
    context: AppContext, webhook_id: str, page: Paging, status: DeliveryStatus | None = None
) -> Page[DeliveryRead]:
    """The webhook's messages, newest first, each with its attempts."""
    return service.list_deliveries(context, webhook_id, page, status)


@router.delete("/{webhook_id}", status_code=204, responses=documented(404))
def delete_webhook(context: AppContext, webhook_id: str) -> None:
    """Delete a webhook, with its log and whatever it has not yet been sent."""
    service.delete(context, webhook_id)
