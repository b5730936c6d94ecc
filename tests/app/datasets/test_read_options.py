"""The read options on each route that takes them."""

from datetime import date

import pytest

from app.http.read_fields import FORM_PROPERTIES
from boostyard.client.files import TableFile, read_fields
from tests.support.deployment import expect, new_name
from tests.support.saving import as_text, as_xlsx


@pytest.mark.parametrize(
    ("options", "content", "table"),
    [
        ({"separator": "~"}, "a~b\n1~x,y\n", {"a": [1], "b": ["x,y"]}),
        ({"encoding": "shift_jis"}, "a,b\n1,東京\n".encode("shift_jis"), {"a": [1], "b": ["東京"]}),
        ({"sheet": "Data"}, as_xlsx({"a": [1]}, sheets_before=["Notes"]), {"a": [1]}),
        ({"header": 2}, "x,y\na,b\n1,2\n", {"a": [1], "b": [2]}),
        ({"header": 0}, "x,y\na,b\n", {"0": ["x", "a"], "1": ["y", "b"]}),
        ({"decimal_mark": ","}, "a;b\n1.234;1,234\n", {"a": [1234], "b": [1.234]}),
        ({"date_order": "MDY"}, "a,b\n03/04/2024,1\n", {"a": [date(2024, 3, 4)], "b": [1]}),
        ({"missing_values": ["n/k", "a,b"]}, 'a,b\n1,"a,b"\nn/k,x\n', {"a": [1, None], "b": [None, "x"]}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_an_option_is_honoured_in_a_query_and_in_a_form_and_is_reported(service, options, content, table):
    fields = read_fields(TableFile("", **options))
    in_form = expect(201, service.http.post("/v1/datasets", files={"file": (new_name(), content)}, data=fields))
    for dataset in (service.upload(content, **fields), in_form):
        assert service.table(dataset).to_pydict() == table
        assert options.items() <= dataset["read_options"].items()


def test_a_column_description_may_be_a_file_of_the_form(service):
    files = {"file": (new_name(), "1\t2\n0\t3\n"), "column_description": "\ufeff0\tLabel\ty\r\n1\tCateg\tcode\r\n"}
    dataset = expect(201, service.http.post("/v1/datasets", files=files))
    assert service.table(dataset).to_pydict() == {"y": [1, 0], "code": ["2", "3"]}


def test_the_client_and_every_route_have_all_the_options(service):
    assert set(TableFile.__dataclass_fields__) - {"path"} == set(FORM_PROPERTIES)
    paths = service.http.get("/openapi.json").json()["paths"]
    for path in ("/v1/datasets", "/v1/models/{reference}/predict", "/v1/models/{reference}/explain"):
        assert set(FORM_PROPERTIES) <= {parameter["name"] for parameter in paths[path]["post"]["parameters"]}


def test_every_bad_option_is_named_at_once(service):
    fields = {"seperator": ";", "name": "1st", "encoding": "none", "header": "x"}
    reply = expect(422, service.http.post("/v1/datasets", files={"file": "a\n1\n"}, data=fields))
    assert [error["field"] for error in reply["errors"]] == list(fields)
    assert "Did you mean 'separator'" in reply["detail"]


def test_options_are_refused_for_json_rows(service):
    route = service.serve(service.train(service.upload(as_text({"x": [1, 2, 3], "y": [0.5, 1, 2]}))).model)
    assert service.predict(route, [{"x": 1}], 422, separator=";")["errors"][0]["field"] == "separator"


def test_scoring_the_wrong_sheet_names_it_and_the_option(service):
    features = {f"x{number}": [1, 2, 3] for number in range(10)}
    route = service.serve(service.train(service.upload(as_text(features | {"y": [0.5, 1, 2]}))).model)
    reply = service.predict(route, as_xlsx(features, sheets_before=["Notes"]), 422)
    assert "The sheet 'Notes' was read; `sheet` can name another." in reply["detail"]


def test_a_retry_with_other_options_is_a_conflict(service):
    request = {"content": "a,b\n03/04/2024,1\n", "headers": {"Idempotency-Key": new_name()}}
    expect(201, service.http.post("/v1/datasets?date_order=DMY", **request))
    expect(409, service.http.post("/v1/datasets?date_order=MDY", **request))


def test_retyping_takes_a_spelling_which_an_append_inherits(service):
    name = new_name()
    service.upload("day,n\n03/04/2024,1\n", name=name, column_types={"day": "categorical"})
    path, body = f"/v1/datasets/{name}/retype", {"column_types": {"day": "datetime"}}
    assert "date_order" in expect(422, service.http.post(path, json=body))["detail"]
    expect(201, service.http.post(path, json=body | {"date_order": "DMY"}))
    appended = service.upload("day;n\n05/06/2024;2\n", name=name, append=True)
    assert service.table(appended)["day"].to_pylist() == [date(2024, 4, 3), date(2024, 6, 5)]
