"""Counting and logging what is served, and how long the log is kept."""

import numpy as np
import pytest

from app.cleanup.housekeeping import find_orphans, tidy
from app.monitoring import recorder
from boostyard.pipeline.storage import StorageError
from tests.support.deployment import expect
from tests.support.stepped_service import age_removals
from tests.support.traffic import LOG, frame, labels, requests
from tests.support.weeks import customers


def test_every_form_of_request_is_counted_and_by_default_no_row_is_stored(served):
    assert (served.report()["rows"], served.report()["columns"], served.report()["log"]) == (0, [], False)
    scores = [served.predict(requests(2000 + row, 2001 + row)) for row in range(5)]
    scores += [served.predict(customers(2005, 2100)), served.predict(customers(2100, 7000))]  # a thread's, the lane's
    scores += [served.predict(requests(7000, 9000)), served.predict(requests(9000, 9010).astype(str))]
    served.predict(requests(0, 10), monitor="false")
    expect(200, served.api.post(f"{served.path}/explain", content=customers(0, 10)))
    expect(422, served.api.post(f"{served.path}/predict", content=customers(0, 10) + "10,old,1,basic,no\n"))
    report = served.report()
    assert (report["rows"], report["lost_rows"], report["logged_rows"], report["version"]) == (7010, 0, 0, 1)
    assert report["score"]["mean"] == pytest.approx(np.concatenate(scores).mean())
    assert not report["score"]["drifted"] and not any(column["drifted"] for column in report["columns"])
    assert sum(period["rows"] for period in report["periods"]) == 7010
    assert not served.files()
    assert served.report(until="2020-01-01")["rows"] == 0
    assert f'boostyard_model_served_rows_total{{model="{served.name}"}} 7010.0' in served.api.get("/metrics").text


def test_small_files_are_merged_and_old_ones_expire(served):
    served.configure(**LOG, keep_days=2)
    scores = []
    for row in range(17):
        scores += [*served.predict(requests(row, row + 1).assign(note=f"row {row}"), raw=True)]
        served.configure(**LOG, keep_days=2)  # It flushes.
    served.predict(customers(17, 20))
    served.check(days=1, hours=2)
    logged = served.logged()
    assert len(served.files()) <= 2 and not find_orphans(served.service.context)  # two if midnight came between
    assert logged.customer.tolist() == list(map(str, range(20))) and logged.note[16] == "row 16"
    assert logged.age.tolist() == frame(0, 20).age.tolist() and set(logged.boostyard_version) == {1}
    assert 1 / (1 + np.exp(-logged.boostyard_raw[:17].to_numpy())) == pytest.approx(scores)
    served.check(days=3)
    assert not served.files() and served.report()["rows"] == 0


def test_deleting_the_last_version_deletes_the_log(served):
    served.configure(**LOG)
    served.predict(requests(0, 10))
    served.label(labels(0, 10))
    context, folder = served.service.context, served.folder
    served.predict(requests(10, 20))
    expect(204, served.api.delete(f"{served.path}@1"))
    expect(404, served.api.get(f"{served.path}/monitor"))
    age_removals(context)
    tidy(context)
    assert not list(context.storage.files(folder))
    served.service.train_by_hand(served.name)
    assert (served.report()["rows"], served.report()["log"]) == (0, False)


def test_rows_wait_out_a_failing_storage_and_those_past_the_bound_are_counted_as_lost(served, monkeypatch):
    def fail(*_):
        raise StorageError(5, "It is down.")

    served.configure(**LOG)
    with monkeypatch.context() as outage:
        outage.setattr(served.service.context.storage, "put", fail)
        outage.setattr(recorder, "_MOST_UNSTORED_BYTES", 100)
        for start in (0, 100, 200):
            served.predict(requests(start, start + 100))
            assert served.report()["rows"] == start + 100
    report = served.report()
    assert (report["logged_rows"], report["lost_rows"]) == (100, 200)


def test_a_long_request_is_logged_whole_from_the_disk(served, monkeypatch):
    served.configure(**LOG)
    monkeypatch.setattr("app.monitoring.log.FILE_BYTES", 2000)
    monkeypatch.setattr("boostyard.pipeline.models.scoring._LONGEST_BATCH", 50)
    served.predict(customers(0, 500))
    assert served.logged().customer.tolist() == list(map(str, range(500))) and len(served.files()) > 2


def test_traffic_that_cannot_be_stored_is_lost_and_holds_up_no_other(served, monkeypatch):
    served.configure(**LOG)
    served.predict(requests(0, 10))
    with monkeypatch.context() as fault:
        fault.setattr("app.monitoring.log.write", lambda *_: 1 / 0)
        served.report()
    with monkeypatch.context() as fault:
        fault.setattr("app.monitoring.log.logged_rows", lambda *_: 1 / 0)
        scores = served.predict(requests(0, 10))
        report = served.report()
    assert (report["rows"], report["lost_rows"], report["logged_rows"]) == (20, 20, 0)
    assert report["score"]["mean"] == pytest.approx(scores.mean())


def test_rows_that_wait_on_the_disk_take_no_room_from_those_of_other_requests(served, monkeypatch):
    served.configure(**LOG)
    monkeypatch.setattr("app.monitoring.log.FILE_BYTES", 2000)
    monkeypatch.setattr("boostyard.pipeline.models.scoring._LONGEST_BATCH", 50)
    monkeypatch.setattr(recorder, "_MOST_UNSTORED_BYTES", 15_000)
    served.predict(customers(0, 500))
    served.predict(customers(500, 510))
    assert served.report()["logged_rows"] == 510


def test_long_cells_count_against_the_memory_for_rows_that_wait(served, monkeypatch):
    served.predict(requests(0, 1), monitor="false")
    monkeypatch.setattr(recorder, "_MOST_UNCOUNTED_BYTES", 30_000)
    for _ in range(3):
        served.predict(requests(0, 1).assign(note="long " * 4000))
    assert served.report()["lost_rows"] == 1
