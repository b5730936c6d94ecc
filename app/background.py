"""The threads that every API process and every worker runs, so that work moves on while any one of them is alive."""

from collections.abc import Iterator
from contextlib import contextmanager

from app.cleanup.retention import prune_versions
from app.core.context import Context
from app.jobs.lifecycle import sweeping
from app.schedules.scheduler import scheduling
from app.studies.lifecycle import advancing_studies


@contextmanager
def background_work(context: Context) -> Iterator[None]:
    """Recover lost jobs, fire and advance schedules' runs, and advance studies, while the block runs."""
    with (
        context.queue.listening(),
        sweeping(context),
        scheduling(context, after_step=prune_versions),
        advancing_studies(context),
    ):
        yield
