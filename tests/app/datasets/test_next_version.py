"""Which dataset an upload joins, and what is said when its columns do not fit that one's."""

from tests.support.deployment import expect, new_name

FIRST = "a,b,c\n1,2,3\n4,5,7\n"
OTHER = "x,y\n1,2\n3,5\n"


def listed(service, status=200, **query):
    return expect(status, service.http.get("/v1/datasets", params=query))


def test_a_version_that_loses_columns_names_them(service):
    name = service.upload(FIRST, name=new_name())["name"]
    assert service.upload("a,b,c,d\n1,2,3,4\n4,5,7,8\n", name=name)["warnings"] == []
    smaller = service.upload("b,d\n2,4\n5,8\n", name=name, allow_unrelated=False)
    assert smaller["warnings"] == [f"This version lacks columns that {name}@2 has: 'a', 'c'."]


def test_a_long_list_of_lost_columns_is_cut(service):
    header, row = ",".join(f"c{number}" for number in range(14)), ",".join(map(str, range(14)))
    name = service.upload(f"{header}\n{row}\n", name=new_name())["name"]
    assert service.upload("c0,d\n2,4\n5,8\n", name=name)["warnings"][0].endswith("'c10' and 3 more.")


def test_an_unrelated_table_is_accepted_with_a_warning_or_refused_on_request(service):
    name = service.upload(FIRST, name=new_name(), allow_unrelated=False)["name"]
    [problem] = service.upload(OTHER, 422, name=name, allow_unrelated=False)["errors"]
    assert problem["field"] == "allow_unrelated"
    accepted = service.upload(OTHER, name=name)
    assert accepted["version"] == 2
    assert f"none of the columns of {name}@1" in accepted["warnings"][0]


def test_a_files_name_finds_the_dataset_that_it_would_join(service):
    filename = f"Ventes été {new_name()} (2).csv"
    assert listed(service, filename=filename)["items"] == []
    dataset = expect(201, service.http.post("/v1/datasets", files={"file": (filename, FIRST)}))
    assert listed(service, filename=filename)["items"] == [dataset]
    assert "not both" in listed(service, 422, filename=filename, name="other")["detail"]
