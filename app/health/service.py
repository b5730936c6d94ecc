"""Whether the parts that the API depends on are answering."""

import logging

import kombu.exceptions
import sqlalchemy.exc
from sqlalchemy import select

from app.context import Context
from app.errors import Unavailable

log = logging.getLogger(__name__)


def check_ready(context: Context) -> None:
    def check_database() -> None:
        with context.database.read() as session:
            session.execute(select(1))

    failing = []
    for part, check in {
        "database": check_database,
        "broker": context.queue.check,
        "storage": context.storage.check,
    }.items():
        try:
            check()
        except (sqlalchemy.exc.OperationalError, kombu.exceptions.OperationalError, OSError) as error:
            log.warning("The %s is not ready: %s", part, error)
            failing.append(part)
    if failing:
        raise Unavailable(f"Not ready: {', '.join(failing)}. The service's log has the cause.")
