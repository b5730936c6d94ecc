"""The client's methods for keys, carried out on the service's own database."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.access.keyring import REFRESH_SECONDS
from app.core import schema
from app.core.actors import OPERATOR, acting_as
from app.core.context import Context
from app.core.errors import ServiceError
from app.core.paging import PageRequest
from app.core.settings import Settings
from app.keys import service
from app.keys.schemas import KeyCreate
from boostyard.cli.terminal import CommandError, note
from boostyard.client import Key
from boostyard.launcher import explained
from gpu_core.errors import InvalidInput


class LocalKeys:
    """Makes, lists and revokes keys. A change returns only once running services have had time to see it."""

    def __init__(self, context: Context) -> None:
        self._database, self._storage = context.database, context.storage

    def create_key(self, role: str, name: str | None = None) -> Key:
        key = service.create(self._database, KeyCreate.model_validate({"role": role, "name": name}))
        time.sleep(REFRESH_SECONDS)
        return Key(**dict(key))

    def keys(self) -> Iterator[Key]:
        cursor = None
        while True:
            page = service.list_keys(self._database, PageRequest(200, cursor))
            yield from (Key(**dict(key)) for key in page.items)
            if not (cursor := page.next):
                return

    def revoke_key(self, key_id: str) -> None:
        service.revoke(self._database, self._storage, key_id)
        time.sleep(REFRESH_SECONDS)


@contextmanager
def local_keys(data_dir: Path | None, *, may_create: bool) -> Iterator[LocalKeys]:
    try:
        with explained(), acting_as(OPERATOR):
            context = Context.open(Settings(data_dir=data_dir) if data_dir else Settings())
            if not schema.is_migrated(context):
                _create_database(context, may_create)
            yield LocalKeys(context)
    except (ServiceError, InvalidInput) as error:
        raise CommandError(str(error)) from None


def _create_database(context: Context, allowed: bool) -> None:
    """Create the database if that is allowed, since a first key may come before the first `serve`."""
    settings = context.settings
    if settings.database_url or Path(str(settings.database.database)).exists():
        raise CommandError("The database does not have this version's schema. Run `boostyard migrate` first.")
    advice = "For a service that exists, give its --data-dir or its --url."
    if not allowed:
        raise CommandError(f"There is no database in {settings.data_dir}. {advice}")
    schema.migrate(context)
    note(f"Started a new database in {settings.data_dir}. {advice}")
