"""The routes under `/v1/keys`."""

from fastapi import APIRouter, Request, Response

from app.core.paging import Page
from app.http.dependencies import AppContext, Paging
from app.http.problems import documented
from app.keys import service
from app.keys.schemas import KeyCreate, KeyCreated, KeyRead

router = APIRouter(prefix="/keys", tags=["keys"])


@router.post("", status_code=201)
def create_key(context: AppContext, body: KeyCreate, request: Request, response: Response) -> KeyCreated:
    """Make an API key. Only this reply holds it. From the first key on, every request needs one."""
    key = service.create(context.database, body)
    request.app.state.keyring.refresh()
    response.headers.update({"Location": f"/v1/keys/{key.id}", "Cache-Control": "no-store"})
    return key


@router.get("")
def list_keys(context: AppContext, page: Paging) -> Page[KeyRead]:
    """Every key, newest first, revoked ones included."""
    return service.list_keys(context.database, page)


@router.get("/{key_id}", responses=documented(404))
def get_key(context: AppContext, key_id: str) -> KeyRead:
    """A key's name, role and dates."""
    return service.get(context.database, key_id)


@router.delete("/{key_id}", status_code=204, responses=documented(404))
def revoke_key(context: AppContext, key_id: str, request: Request) -> None:
    """Revoke a key for good. It stays in the list."""
    service.revoke(context.database, context.storage, key_id)
    request.app.state.keyring.refresh()
