"""A version as a list of parts: what an append stores and reads, and what is left once parts or versions go."""

from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from app.cleanup import housekeeping
from app.core import removals
from app.datasets import creation
from app.datasets.tables import Dataset
from boostyard.pipeline.datasets.stored import open_dataset
from gpu_core.tables.read_options import ReadOptions
from tests.app.datasets.test_datasets import parquet
from tests.support.deployment import expect, new_name
from tests.support.stepped_service import age_removals


def grown(service, first, *appended):
    """Each version of a new dataset."""
    name = new_name()
    return [service.upload(first, name=name), *(service.upload(rows, name=name, append=True) for rows in appended)]


def append(service, dataset, content, status=201, **query):
    return service.upload(content, status, name=dataset["name"], append=True, **query)


def parts(service, dataset):
    items = expect(200, service.http.get(f"/v1/datasets/{dataset['id']}/parts"))["items"]
    return [(part["version"], part["first_row"], part["rows"], part["appended"]) for part in items]


def remove_part(service, dataset, version, status=201):
    return expect(status, service.http.delete(f"/v1/datasets/{dataset['id']}/parts/{version}"))


def retype(service, dataset, status=201, **types):
    return expect(status, service.http.post(f"/v1/datasets/{dataset['id']}/retype", json={"column_types": types}))


def delete(service, dataset):
    expect(204, service.http.delete(f"/v1/datasets/{dataset['id']}"))


def values(service, dataset, column="n"):
    return service.table(dataset)[column].to_pylist()


def folder(service, dataset):
    return service.folder / "files/datasets" / dataset["id"]


def counts(dataset):
    return dataset["digest"], [(each["type"], each["missing"], each["distinct"]) for each in dataset["columns"]]


def test_parts_are_listed_in_order_a_page_at_a_time(service):
    first, _, last = grown(service, "n\n1\n2\n", "n\n3\n", "n\n4\n5\n")
    assert parts(service, first) == [(1, 1, 2, False)]
    assert parts(service, last) == [(1, 1, 2, False), (2, 3, 1, True), (3, 4, 2, True)]
    page = expect(200, service.http.get(f"/v1/datasets/{last['id']}/parts?after=1&limit=1"))
    assert ([part["version"] for part in page["items"]], page["next"]) == ([2], "2")


def test_append_stores_only_its_own_rows(service):
    random = np.random.default_rng(0)
    first, second, third = grown(service, parquet(n=random.random(20_000)), "n\n1\n", "n\n2\n")
    sizes = [sum(file.stat().st_size for file in folder(service, each).iterdir()) for each in (first, second)]
    assert sizes[1] < sizes[0] / 100
    assert values(service, third)[-2:] == [1, 2]


def test_append_reads_no_earlier_rows(service):
    versions = grown(service, "n,text\n1,a\n", "n,text\n2,b\n", "n,text\n2,c\n")
    for version in versions:
        [file] = folder(service, version).glob("*.parquet")
        file.unlink()
    last = append(service, versions[0], "n,text\n3,a\n")
    assert [column["distinct"] for column in last["columns"]] == [3, 3]


def test_counts_and_digest_are_those_of_the_whole_table(service):
    header = "n,day,paid,late\n"
    weeks = ["1,2024-01-31,true,\n2,,true,\n", "2.0,2024-01-31T00:00,,a\n", "2.5,2024-02-01T10:30,false,a\n"]
    *_, last = grown(service, *(header + week for week in weeks))
    assert counts(last) == counts(service.upload(header + "".join(weeks)))
    assert [(column["missing"], column["distinct"]) for column in last["columns"]] == [(0, 3), (1, 2), (1, 2), (2, 1)]


def test_estimate_of_distinct_values_does_not_depend_on_the_parts(service):
    numbers = np.arange(240_000) % 150_000
    *_, last = grown(service, *(parquet(n=week) for week in np.split(numbers, 3)))
    assert last["columns"][0]["distinct_is_estimate"]
    assert counts(last) == counts(service.upload(parquet(n=numbers)))


def test_every_run_of_rows_is_read_across_parts(service, monkeypatch):
    monkeypatch.setattr("boostyard.pipeline.datasets.stored.OPEN_FILES", 2)
    *_, last = grown(service, "n\n0\n1\n", "n\n2\n", "n\n3\n4\n5\n", "n\n6.5\n")
    expected = [0, 1, 2, 3, 4, 5, 6.5]
    with open_dataset(service.context.storage, last["id"]) as table:
        for start in range(7):
            for stop in range(start + 1, 8):
                assert table.column_run("n", start, stop).to_pylist() == expected[start:stop]
                assert table.slice(start, stop - start)["n"].to_pylist() == expected[start:stop]


def test_parts_give_the_model_and_the_predictions_of_one_file(service):
    rows = [f"{n % 7 + (n > 40) / 2:g},{'abc'[n % 3]},{n % 5}\n" for n in range(60)]
    whole = service.upload("x,kind,y\n" + "".join(rows))
    *_, last = grown(service, *("x,kind,y\n" + "".join(rows[start : start + 20]) for start in (0, 20, 40)))
    replies = [
        service.http.post(service.serve(service.train(each).model), json={"dataset": each["id"]})
        for each in (whole, last)
    ]
    of_whole, of_parts = (expect(200, reply)["predictions"] for reply in replies)
    assert of_whole == of_parts
    assert len(set(of_parts)) > 1


def test_value_that_a_wider_type_would_change_is_refused(service):
    [first] = grown(service, parquet(n=[2**53 + 1]))
    assert "cannot hold both" in append(service, first, "n\n0.5\n", 422)["detail"]


@pytest.mark.parametrize(
    ("content", "version"),
    [("n,t\n1,a\n2,b\n", 1), ("t;n\r\nd;4\r\nc;3.0\r\n", 2), (parquet(n=pa.array([3, 4], pa.int8()), t=["c", "d"]), 2)],
    ids=["the upload", "other order and spelling", "other format"],
)
def test_same_rows_are_refused_unless_they_are_meant(service, content, version):
    *_, last = grown(service, "n,t\n1,a\n2,b\n", "n,t\n3,c\n4,d\n", "n,t\n5.5,e\n")
    assert f"came with {last['name']}@{version}." in append(service, last, content, 409)["detail"]
    again = append(service, last, content, allow_duplicate=True)
    assert (again["version"], again["rows"]) == (4, 7)


@pytest.mark.parametrize("content", ["n,t\n1,b\n2,a\n", "n,t\n1,a\n", "n,t\n1,a\n2,b\n2,b\n"])
def test_rows_that_only_resemble_a_part_are_appended(service, content):
    *_, last = grown(service, "n,t\n1,a\n2,b\n", content)
    assert last["version"] == 2


def test_allow_duplicate_needs_append(service):
    assert service.upload("n\n1\n", 422, allow_duplicate=True)["errors"][0]["field"] == "allow_duplicate"


def test_removing_a_part_keeps_the_later_ones(service):
    header = "n,day\n"
    *_, spoiled = grown(service, f"{header}1,2024-01-01\n", f"{header}2.5,2024-01-08T10:00\n", f"{header}3,\n")
    mended = remove_part(service, spoiled, 2)
    assert service.table(mended).to_pydict() == {"n": [1, 3], "day": [date(2024, 1, 1), None]}
    assert counts(mended) == counts(service.upload(f"{header}1,2024-01-01\n3,\n"))
    assert values(service, spoiled) == [1, 2.5, 3]
    back = append(service, mended, f"{header}2.5,2024-01-08T10:00\n")
    assert parts(service, back) == [(1, 1, 1, False), (3, 2, 1, True), (5, 3, 1, True)]


def test_removal_that_cannot_be_done_says_why(service):
    _, second, third = grown(service, "n\n1\n", "n\n2\n", "n\n3\n")
    assert "no part that version 7 added" in remove_part(service, third, 7, 404)["detail"]
    assert f"{third['name']}@3" in remove_part(service, second, 2, 409)["detail"]
    only = remove_part(service, remove_part(service, third, 1), 2)
    assert "only part" in remove_part(service, only, 3, 409)["detail"]


def test_retyping_keeps_the_parts(service):
    *_, last = grown(service, "n\n1\n", "n\n2\n3\n", "n\n4\n")
    retyped = retype(service, last, n="categorical")
    assert parts(service, retyped) == parts(service, last)
    assert f"{last['name']}@2." in append(service, retyped, "n\n2\n3\n", 409)["detail"]
    assert values(service, remove_part(service, retyped, 2)) == ["1", "4"]


def test_old_version_is_retyped_only_while_it_has_the_latest_rows(service):
    [first] = grown(service, "n,m\n1,1\n")
    retype(service, first, n="categorical")
    assert values(service, retype(service, first, m="categorical")) == [1]
    append(service, first, "n,m\n2,2\n")
    assert f"{first['name']}@4" in retype(service, first, 409, n="categorical")["detail"]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 2, 0, 3), (2, 0, 3, 1)])
def test_files_stay_as_long_as_a_version_reads_them(service, order):
    versions = grown(service, "n\n1\n", "n\n2\n", "n\n3\n")
    versions.append(remove_part(service, versions[-1], 2))
    left = {0: [1], 1: [1, 2], 2: [1, 2, 3], 3: [1, 3]}
    for gone in order:
        delete(service, versions[gone])
        del left[gone]
        age_removals(service.context)
        removals.remove_due(service.context)
        needed = set(left) | {n - 1 for rows in left.values() for n in rows}
        assert {place for place, each in enumerate(versions) if folder(service, each).exists()} == needed
        assert not housekeeping.find_orphans(service.context)
        assert {place: values(service, versions[place]) for place in left} == left


def test_append_follows_the_version_that_is_left_after_a_deletion(service):
    _, second, third = grown(service, "n\n1\n", "n\n2\n", "n\n3\n")
    delete(service, third)
    last = append(service, second, "n\n3\n")
    assert counts(last) == counts(third)
    assert parts(service, last)[-1] == (4, 3, 1, True)


def test_append_that_another_process_overtakes_starts_again(service, monkeypatch):
    [first] = grown(service, "n\n1\n")
    draft = creation.appended

    def overtaken(*arguments):
        monkeypatch.undo()
        service.upload("n\n7\n8\n", name=first["name"])
        return draft(*arguments)

    before = set(folder(service, first).parent.iterdir())
    monkeypatch.setattr(creation, "appended", overtaken)
    last = append(service, first, "n\n2\n")
    assert (last["version"], values(service, last)) == (3, [7, 8, 2])
    assert len(set(folder(service, first).parent.iterdir()) - before) == 2


def test_pull_of_the_same_rows_makes_no_version_whatever_digest_is_on_record(service):
    *_, last = grown(service, "n\n1\n", "n\n2\n")
    with service.context.database.write() as session:
        session.get(Dataset, last["id"]).digest = "of an earlier release"
    with open_dataset(service.context.storage, last["id"]) as stored:
        pulled = creation.unless_unchanged(service.context, last["name"], stored.as_open_table(ReadOptions(), 10), {})
    assert pulled.id == last["id"]


def test_identity_columns_are_kept_while_all_are_present(service):
    def identity_columns(dataset):
        with open_dataset(service.context.storage, dataset["id"]) as table:
            return table.identity_columns()

    name = new_name()
    service.upload("a,b\n1,2\n", name=name)
    wider = service.upload("new,b,a\n0,2,1\n", name=name)
    later = [wider, append(service, wider, "a,b,new\n3,4,5\n")]
    later += [retype(service, later[-1], new="categorical")]
    later += [remove_part(service, later[-1], 3)]
    assert [identity_columns(version) for version in later] == [["a", "b"]] * 4
    assert identity_columns(service.upload("new,a\n0,1\n", name=name)) == ["new", "a"]
