"""The periodic care of the storage: removing the files that are due to go, and reporting orphans."""

import logging
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from app import removals
from app.context import Context
from app.orphans import find_orphans
from app.periodic import every

_PERIOD_SECONDS = 60
_REPORT_SECONDS = 3600  # Looking for orphans lists the whole storage.

log = logging.getLogger(__name__)


@contextmanager
def housekeeping(context: Context) -> Iterator[None]:
    report_at = time.monotonic()

    def report_if_due() -> None:
        nonlocal report_at
        if time.monotonic() >= report_at:
            report_orphans(context)
            report_at = time.monotonic() + _REPORT_SECONDS

    removals.free_space(context)
    with every(_PERIOD_SECONDS, lambda: tidy(context)), every(_PERIOD_SECONDS, report_if_due):
        yield


def clearing_scratch(context: Context) -> AbstractContextManager[None]:
    """For a worker: with a bucket, its scratch files are on a disk that no API process sees."""
    return every(_PERIOD_SECONDS, lambda: _clear_scratch(context))


def tidy(context: Context) -> None:
    _clear_scratch(context)
    removals.free_space(context)
    removals.remove_due(context)


def report_orphans(context: Context) -> None:
    if orphans := find_orphans(context):
        log.warning(
            "The storage has %d folders that this database has never heard of, such as %s. They are kept: "
            "`boostyard orphans list` shows them.",
            len(orphans),
            orphans[-1].folder,
        )


def _clear_scratch(context: Context) -> None:
    context.storage.clear_scratch(time.time() - context.settings.orphan_seconds)
