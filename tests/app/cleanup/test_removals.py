"""A stored file goes only on the database's own record, and only after a grace period."""

import os
from pathlib import Path

import pytest
from sqlalchemy import func, select

from app.cleanup.deletion import delete_model
from app.cleanup.housekeeping import find_orphans, report_orphans, tidy
from app.core import removals
from app.core.errors import Unavailable
from app.models import service as models
from boostyard.pipeline.jobs.stored import attempt_folder
from boostyard.pipeline.models.stored import holdout_model_key
from boostyard.pipeline.storage import StorageError
from tests.support.deployment import churn_csv, expect
from tests.support.stepped_service import age_removals, stepped_service
from workers.job_store import JobStore


@pytest.fixture(scope="module")
def shared(settings, tmp_path_factory):
    with stepped_service(settings, tmp_path_factory.mktemp("removals")) as service:
        yield service


@pytest.fixture
def service(shared):
    after_the_grace_period(shared)
    return shared


def root(service) -> Path:
    return service.context.settings.data_dir / "files"


def store(service, *keys):
    for key in keys:
        with service.context.storage.writing(key) as path:
            path.write_text("content")
        os.utime(root(service) / key, (0, 0))


def exists(service, *keys):
    return [(root(service) / key).exists() for key in keys]


def after_the_grace_period(service):
    age_removals(service.context)
    tidy(service.context)


def trained(service):
    job = service.api.submit(dataset := service.api.upload(churn_csv()))
    service.supervisor.run_queued_jobs()
    return dataset, service.api.job(job)


def test_files_that_the_database_never_heard_of_are_kept_and_reported(service, caplog):
    dataset, job = trained(service)
    strange = ["datasets/ds_2", "models/mdl_2", "jobs/job_2", "studies/std_2", "schedules/sch_2"]
    store(service, *(f"{folder}/file" for folder in strange), "models/notes/readme")
    after_the_grace_period(service)
    assert all(exists(service, *strange, "models/notes", f"datasets/{dataset['id']}", f"models/{job['model_id']}"))
    assert service.api.items(f"/v1/jobs/{job['id']}/eval-predictions")
    found = [(orphan.folder, orphan.files, orphan.size) for orphan in find_orphans(service.context)]
    assert found == [(folder, ["file"], 7) for folder in strange]
    report_orphans(service.context)
    assert "has 5 folders" in caplog.text
    for folder in strange:
        service.context.storage.delete(folder)


def test_deleted_files_outlive_the_request_and_go_after_the_grace_period(service):
    dataset, job = trained(service)
    folders = [f"datasets/{dataset['id']}", f"models/{job['model_id']}", f"jobs/{job['id']}"]
    for folder in folders:
        expect(204, service.api.delete(f"/v1/{folder}"))
    tidy(service.context)
    assert all(exists(service, *folders))
    assert not find_orphans(service.context)
    after_the_grace_period(service)
    assert not any(exists(service, *folders))
    with service.context.database.read() as session:
        assert session.scalar(select(func.count()).select_from(removals.Removal)) == 0


def test_download_that_a_deletion_overtakes_is_whole(service, monkeypatch):
    path = f"/v1/models/{trained(service)[1]['model_id']}"
    whole, load = service.api.get(f"{path}/download").content, models.load

    def overtaken(context, reference):
        loaded = load(context, reference)
        delete_model(context, reference)
        return loaded

    monkeypatch.setattr(models, "load", overtaken)
    assert service.api.get(f"{path}/download").content == whole
    expect(404, service.api.get(path))


def test_upload_that_was_never_finished_goes_and_cannot_be_kept_afterwards(service):
    with service.context.database.write() as session:
        removals.begin_writing(session, "datasets/ds_3")
    store(service, "datasets/ds_3/table.parquet")
    tidy(service.context)
    assert (exists(service, "datasets/ds_3"), find_orphans(service.context)) == ([True], [])
    after_the_grace_period(service)
    assert exists(service, "datasets/ds_3") == [False]
    with pytest.raises(Unavailable), service.context.database.write() as session:
        removals.keep(session, "datasets/ds_3")


def test_files_of_a_killed_attempt_stay_while_its_job_runs_and_go_after_it(service):
    job = service.api.submit(service.api.upload(churn_csv()))
    job_store = JobStore(service.context, "cpu")
    killed = job_store.claim()
    store(service, *(left := [holdout_model_key(killed.attempt_model_id), f"{attempt_folder(killed.id, 1)}/scores"]))
    after_the_grace_period(service)
    assert all(exists(service, *left))

    job_store.release(job_store.worker_id)
    service.supervisor.run_queued_jobs()
    after_the_grace_period(service)
    assert not any(exists(service, *left))
    assert service.api.items(f"/v1/jobs/{job['id']}/eval-predictions")
    assert service.api.get(f"/v1/models/{service.api.job(job)['model_id']}/download").status_code == 200


def test_removal_that_fails_is_tried_again_and_holds_up_no_other(service, monkeypatch):
    stuck, other = (f"datasets/{service.api.upload(churn_csv())['id']}" for _ in range(2))
    for folder in (stuck, other):
        expect(204, service.api.delete(f"/v1/{folder}"))
    delete = service.context.storage.delete

    def refusing(key):
        if key == stuck:
            raise StorageError(13, "Permission denied.")
        delete(key)

    monkeypatch.setattr(service.context.storage, "delete", refusing)
    after_the_grace_period(service)
    assert exists(service, stuck, other) == [True, False]
    monkeypatch.undo()
    tidy(service.context)
    assert exists(service, stuck) == [False]


def test_deletion_soon_after_a_write_found_no_room_frees_it_at_once(settings, tmp_path):
    with stepped_service(settings, tmp_path) as service:
        earlier, later = (f"datasets/{service.api.upload(churn_csv())['id']}" for _ in range(2))
        expect(204, service.api.delete(f"/v1/{earlier}"))
        service.context.storage.note_full()
        expect(204, service.api.delete(f"/v1/{later}"))
        assert not any(exists(service, earlier, later))


def test_old_scratch_files_go(service):
    store(service, "scratch/boostyard-scratch-left/file")
    os.utime(root(service) / "scratch/boostyard-scratch-left", (0, 0))
    tidy(service.context)
    assert not list((root(service) / "scratch").iterdir())
