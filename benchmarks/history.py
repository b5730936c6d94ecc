"""Listing and claiming jobs, with a short history and a long one."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from sqlalchemy import insert, select, text

from app.core import schema
from app.core.context import Context
from app.core.paging import PageRequest
from app.core.settings import Settings
from app.datasets.tables import Dataset
from app.jobs.lifecycle import Sweeper, expire_leases, remove_spent_snapshots
from app.jobs.service import list_jobs
from app.jobs.tables import Job, Status
from benchmarks.arguments import add_count
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from boostyard.pipeline.names import new_id
from workers.job_store import JobStore

SHORT_HISTORY = 100
_PAGE = PageRequest(limit=20, after=None)


def add_arguments(parser: ArgumentParser) -> None:
    add_count(parser, "--jobs", 100_000, "in the long history")
    add_count(parser, "--repeats", 200, "of each operation")
    parser.add_argument("--postgres", nargs=2, metavar="URL", help="two empty databases to fill, in place of SQLite")


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}")
    short_url, long_url = arguments.postgres or (None, None)
    with _database(short_url) as short, _database(long_url) as long:
        fill(short, SHORT_HISTORY, arguments.repeats)
        fill(long, arguments.jobs, arguments.repeats)
        title = "Postgres" if arguments.postgres else "SQLite"
        rows = [[title, f"{SHORT_HISTORY} jobs, ms", f"{arguments.jobs} jobs, ms", "Ratio"]]
        for (name, few), many in zip(operations(short).items(), operations(long).values(), strict=True):
            # They take turns, so that a slow moment is shared.
            pairs = [(_seconds(few), _seconds(many)) for _ in range(arguments.repeats)]
            before, after = (median(times) for times in zip(*pairs, strict=True))
            rows.append([name, f"{1000 * before:.2f}", f"{1000 * after:.2f}", f"{after / before:.2f}"])
    print(f"\n{markdown(rows)}")


def fill(context: Context, finished: int, queued: int) -> None:
    """Add jobs. The oldest 30 failed, and are the only ones on the dataset `old`: a filter's worst case."""
    with context.database.write() as session:
        if session.scalar(select(Job.id).limit(1)):
            raise SystemExit("The database already holds jobs; give an empty one.")
        moment = datetime.now(UTC)
        empty = {"created_at": moment, "version": 1, "rows": 0, "columns": [], "warnings": [], "digest": ""}
        old, new = (Dataset(id=new_id("ds"), name=name, **empty) for name in ("old", "new"))
        session.add_all([old, new])
        shared = {"request": {"target": "y"}, "resolved_params": {"iterations": 1}, "warnings": [], "model_name": "m"}
        shared |= {"created_at": moment, "woken_at": moment}
        groups: list[tuple[Dataset, Status, int]] = [
            (old, "failed", 30),
            (new, "succeeded", finished - 30),
            (new, "queued", queued),
        ]
        for dataset, status, count in groups:
            jobs = [{"id": new_id("job"), "dataset_id": dataset.id, "status": status, **shared} for _ in range(count)]
            session.execute(insert(Job), jobs)
        if session.get_bind().dialect.name == "postgresql":
            session.execute(text("ANALYZE"))  # Autovacuum would have, as the history grew.


def operations(context: Context) -> dict[str, Callable[[], object]]:
    listing = partial(list_jobs, context, _PAGE, status=None, dataset=None, search=None)
    return {
        "List": listing,
        "List, a common status": partial(listing, status="succeeded"),
        "List, a rare status": partial(listing, status="failed"),
        "List, a busy dataset": partial(listing, dataset="new"),
        "List, an old dataset": partial(listing, dataset="old"),
        "Sweep": partial(_sweep, context),
        "Claim": JobStore(context, "cpu").claim,
    }


def _sweep(context: Context) -> None:
    Sweeper(context).sweep()
    with context.database.write() as session:  # A new sweeper leaves the leases alone.
        expire_leases(session, datetime.now(UTC))
    remove_spent_snapshots(context)


@contextmanager
def _database(url: str | None) -> Iterator[Context]:
    with TemporaryDirectory(prefix="boostyard-history-") as folder:
        context = Context.open(Settings(data_dir=Path(folder), database_url=url, broker_url=None, storage_url=None))
        schema.migrate(context)
        yield context


def _seconds(call: Callable[[], object]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start
