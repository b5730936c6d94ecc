"""Whether the parts that the API depends on are answering."""

import logging
from concurrent.futures import ThreadPoolExecutor, wait

from sqlalchemy import select

from app.core.context import Context
from app.core.errors import Unavailable
from app.core.storage import is_disk_full

_PATIENCE_SECONDS = 4

log = logging.getLogger(__name__)


def check_ready(context: Context) -> None:
    def check_database() -> None:
        with context.database.read() as session:
            session.execute(select(1))
        context.database.reserve.refill()

    checks = {"database": check_database, "broker": context.queue.check, "storage": context.storage.check}
    # Side by side and not waited for, so that a part that hangs is named while the prober still listens.
    threads = ThreadPoolExecutor(len(checks))
    outcomes = {part: threads.submit(check) for part, check in checks.items()}
    threads.shutdown(wait=False)
    wait(outcomes.values(), _PATIENCE_SECONDS)
    failing, advice = [], "The service's log has the cause."
    for part, outcome in outcomes.items():
        if cause := outcome.exception() if outcome.done() else f"no answer in {_PATIENCE_SECONDS} s":
            log.warning("The %s is not ready: %s", part, cause)
            failing.append(part)
            if isinstance(cause, BaseException) and is_disk_full(cause):
                advice = "The disk is full. Delete datasets or models, or add space."
    if failing:
        raise Unavailable(f"Not ready: {', '.join(failing)}. {advice}")
