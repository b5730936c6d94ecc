import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpu_core.tables.read_options import ReadOptions
from gpu_core.tables.reading import open_table
from tests.support.deployment import expect, new_name
from tests.support.reviews import as_csv, as_json_lines, as_parquet, reviews


def column(dataset, name):
    return next(each for each in dataset["columns"] if each["name"] == name)


def retype(service, dataset, status=201, **types):
    return expect(status, service.http.post(f"/v1/datasets/{dataset['id']}/retype", json={"column_types": types}))


def test_sentences_and_vectors_are_the_same_dataset_in_every_format(service):
    table = reviews()
    spellings = (lambda cell: str(np.array(cell)), lambda cell: f"[{','.join(map(str, cell))}]")
    files = [as_parquet(table), as_json_lines(table), as_csv(table), *(as_csv(table, write) for write in spellings)]
    datasets = [service.upload(file) for file in files]
    assert len({dataset["digest"] for dataset in datasets}) == 1
    for dataset in datasets:
        note, vector = column(dataset, "note"), column(dataset, "vector")
        assert (note["type"], note["missing"]) == ("text", 1)
        assert "119 different sentences" in note["reason"]
        assert (vector["type"], vector["missing"], vector["vector_length"]) == ("embedding", 1, 3)
        assert service.table(dataset).to_pydict() == table
    shapes = expect(200, service.http.get(f"/v1/datasets/{datasets[0]['id']}/distributions"))["items"]
    assert [each["low"] for each in shapes[0]["bins"]] == [8, 9]


@pytest.mark.parametrize(
    ("cell", "kind"),
    [
        (lambda row: f"这部电影的情节非常精彩{row}", "text"),
        (lambda row: f"Фильм номер {row} был очень хорош", "text"),
        (lambda row: f"Married and living in house {row % 12}", "categorical"),
        (lambda row: f"https://example.org/a/long/path/to/page-{row}", "categorical"),
        (lambda row: f"Ada Lovelace{row}", "categorical"),
        (lambda row: f"[{row}, {row + 10}]", "categorical"),
    ],
    ids=["chinese", "russian", "long labels", "links", "names", "ranges"],
)
def test_only_varied_sentences_are_text(service, cell, kind):
    assert column(service.upload(as_csv({"x": list(map(cell, range(60))), "y": [0] * 60})), "x")["type"] == kind


@pytest.mark.parametrize("cell", ["1;2.5", "1 2.5", "{1,2.5}", "[ 1.   2.5]", "[1E0,\n+2.50]"])
def test_a_column_named_an_embedding_takes_other_spellings(service, cell):
    dataset = service.upload(as_csv({"v": [cell, "[]", "NA"], "y": [0, 1, 0]}), column_types={"v": "embedding"})
    assert service.table(dataset)["v"].to_pylist() == [[1, 2.5], None, None]


@pytest.mark.parametrize("cell", ["0,5;0,25", "[1. 2. ... 8. 9.]", "[1, 2", "7"])
def test_a_cell_that_is_no_vector_is_refused_by_row(service, cell):
    refusal = service.upload(as_csv({"v": ["[1, 2]", cell], "y": [0, 1]}), 422, column_types={"v": "embedding"})
    assert (refusal["errors"][0]["row"], refusal["errors"][0]["value"]) == (2, cell)


@pytest.mark.parametrize("kind", [pa.list_(pa.int8()), pa.large_list(pa.float32()), pa.list_(pa.float16(), 2)])
def test_any_list_of_numbers_is_an_embedding(service, kind):
    dataset = service.upload(as_parquet({"v": pa.array([[1, 2], [3, 4]]).cast(kind)}))
    assert expect(200, service.http.get(f"/v1/datasets/{dataset['id']}/rows"))["items"] == [
        {"v": [1, 2]},
        {"v": [3, 4]},
    ]


def test_types_hold_through_appends_versions_and_retyping(service):
    name, few = new_name(), {"note": ["007", "NA"], "vector": [[1, 2, 3], None], "y": [0, 1]}
    first = service.upload(as_parquet(reviews()), name=name)
    assert retype(service, first, note="categorical")["digest"] != first["digest"]
    assert column(service.upload(as_csv(reviews()), name=name), "note")["type"] == "categorical"
    again = service.upload(as_parquet(reviews()), name=name)
    assert retype(service, again, note="text")["digest"] == first["digest"]

    appended = service.upload(as_csv(few), name=name, append=True)
    assert [each["type"] for each in appended["columns"]] == ["text", "embedding", "numeric"]
    assert service.table(appended).slice(120).to_pydict() == few
    assert column(retype(service, appended, y="categorical"), "note")["type"] == "text"
    assert "holds lists" in retype(service, appended, 422, vector="text")["detail"]

    refusal = service.upload(as_csv(few), 422, name=name, append=True, column_types={"note": "categorical"})
    assert "'note' is text in the dataset" in refusal["detail"]
    refusal = service.upload(as_csv(few | {"vector": [None, [1, 2]]}), 422, name=name, append=True)
    assert (refusal["errors"][0]["column"], refusal["errors"][0]["row"]) == ("vector", 2)


def test_long_vectors_are_read_from_parquet_in_short_batches(service, tmp_path):
    numbers = np.random.default_rng(0).random(5000 * 512)
    pq.write_table(pa.table({"v": pa.FixedSizeListArray.from_arrays(numbers, 512)}), path := tmp_path / "wide.parquet")
    with open_table(path, ReadOptions(), scratch=service.context.storage.scratch) as table:
        sizes = [batch.nbytes for batch in table.batches()]
    assert max(sizes) < 10e6 < numbers.nbytes <= sum(sizes)
