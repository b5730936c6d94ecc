"""What the collector removes, and above all what it does not."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from app.context import Context
from app.datasets.tables import Dataset
from app.jobs.tables import Job
from app.models.tables import ModelVersion
from app.orphans import collect
from app.schema import migrate
from app.settings import Settings
from tests.service import conftest
from tests.service.buckets import BUCKET, s3_server
from tests.service.deployment import new_name

LONG_AGO = datetime.now(UTC) - timedelta(days=10)
Open = Callable[[], Context]


@pytest.fixture
def root(tmp_path: Path) -> Path:
    return tmp_path / "files"


@pytest.fixture
def new_database(settings: conftest.Settings, root: Path) -> Iterator[Callable[..., Context]]:
    """Each call gives a context with an empty database of its own, on the same storage."""
    with ExitStack() as cleanup:

        def open_context(storage_url: str = str(root)) -> Context:
            url = settings().get("BOOSTYARD_DATABASE_URL")
            context = Context.open(
                Settings(data_dir=root.parent / new_name(), database_url=url, storage_url=storage_url)
            )
            cleanup.callback(context.database.engine.dispose)
            migrate(context)
            collect(context)  # as every process marks the storage when it starts
            return context

        yield open_context


def store(root: Path, *keys: str, at: datetime = LONG_AGO) -> set[str]:
    for key in keys:
        (root / key).parent.mkdir(parents=True, exist_ok=True)
        (root / key).touch()
        os.utime(root / key, (at.timestamp(), at.timestamp()))
    return set(keys)


def stored(context: Context) -> set[str]:
    return {file.key for kind in ("datasets", "models", "jobs", "schedules") for file in context.storage.files(kind)}


def add(context: Context, *rows: object) -> None:
    with context.database.write() as session:
        session.add_all(rows)


def model(model_id: str) -> ModelVersion:
    return ModelVersion(id=model_id, created_at=LONG_AGO, name=model_id, version=1, details={})


def job(job_id: str, status: str, created_at: datetime = LONG_AGO) -> Job:
    fields = {"request": {}, "dataset_id": "ds_1", "model_name": "m", "resolved_params": {}, "warnings": []}
    return Job(id=job_id, status=status, attempt=2, created_at=created_at, woken_at=created_at, **fields)


def test_old_files_of_no_row_go_and_all_others_stay(new_database: Open, root: Path) -> None:
    context = new_database()
    dataset = Dataset(id="ds_1", created_at=LONG_AGO, name="d", version=1, rows=0, columns=[], warnings=[], digest="")
    add(context, dataset, model("mdl_1"))
    kept = store(root, "datasets/ds_1/table", "models/mdl_1/model", "models/notes/readme", "datasets/ds_3/table")
    kept |= store(root, "datasets/ds_3/original", "models/mdl_3/model", at=datetime.now(UTC))
    store(root, "datasets/ds_2/table", "models/mdl_2/model", "jobs/job_2/attempt-1/scores", "schedules/sch_2/seen")
    store(root, "scratch/boostyard-scratch-left/file")
    os.utime(root / "scratch/boostyard-scratch-left", (0, 0))
    collect(context)
    assert stored(context) == kept
    assert not list((root / "scratch").iterdir())


def test_finished_job_keeps_only_the_attempt_that_succeeded(new_database: Open, root: Path) -> None:
    context = new_database()
    add(context, job("job_1", "succeeded"), job("job_2", "failed"), job("job_3", "queued"), job("job_4", "running"))
    kept = store(root, "jobs/job_1/attempt-2/scores", "jobs/job_3/attempt-1/snapshot", "jobs/job_4/attempt-1/snapshot")
    store(root, "jobs/job_1/attempt-1/scores", "jobs/job_1/attempt-20/scores", "jobs/job_2/attempt-2/snapshot")
    collect(context)
    assert stored(context) == kept


def test_model_that_a_long_job_has_stored_but_not_registered_stays(new_database: Open, root: Path) -> None:
    context = new_database()
    add(context, job("job_1", "running", LONG_AGO + timedelta(days=5)))
    store(root, "models/mdl_1/model")
    kept = store(root, "models/mdl_2/holdout-model", at=LONG_AGO + timedelta(days=6))
    collect(context)
    assert stored(context) == kept


def test_two_databases_on_one_storage_collect_nothing_until_a_mark_is_removed(
    new_database: Open, root: Path, caplog: pytest.LogCaptureFixture
) -> None:
    right = new_database()
    [rights_mark] = (root / "databases").iterdir()
    add(right, model("mdl_1"))
    files = store(root, "models/mdl_1/model")
    wrong = new_database()
    add(wrong, model("mdl_2"))
    files |= store(root, "models/mdl_2/model")
    for context in (wrong, right):
        collect(context)
    assert stored(right) == files

    [wrongs_mark] = set((root / "databases").iterdir()) - {rights_mark}
    assert f"remove databases/{wrongs_mark.name}." in caplog.text
    wrongs_mark.unlink()
    collect(right)
    assert stored(right) == {"models/mdl_1/model"}


def test_unmarked_files_are_adopted_only_by_a_database_that_knows_some(new_database: Open, root: Path) -> None:
    files = store(root, "models/mdl_1/model", "models/mdl_2/model")
    context = new_database()
    collect(context)
    assert stored(context) == files

    add(context, model("mdl_1"))
    shutil.rmtree(root / "databases")
    collect(context)
    assert stored(context) == {"models/mdl_1/model"}


@pytest.mark.parametrize("settings", ["embedded"], indirect=True)
def test_bucket_is_collected_by_its_own_times(
    new_database: Callable[[str], Context], tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("app.storage.gettempdir", lambda: str(tmp_path))
    with s3_server() as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        context = new_database(f"s3://{BUCKET}/{new_name()}")
        add(context, model("mdl_1"))
        for key in (files := {"models/mdl_1/model", "models/mdl_2/model"}):
            with context.storage.writing(key) as path:
                path.touch()
        collect(context)
        assert stored(context) == files

        later = datetime.now(UTC) + timedelta(days=2)
        monkeypatch.setattr("app.orphans.time", SimpleNamespace(time=later.timestamp))
        collect(context)
        assert stored(context) == {"models/mdl_1/model"}
