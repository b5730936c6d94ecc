"""Tags and descriptions, over HTTP, from the client and from the command line."""

import uuid

from boostyard import Client
from tests.support.deployment import expect, new_name


def test_a_model_inherits_its_jobs_tags_and_each_is_found_by_them(api, churn):
    commit, name = uuid.uuid4().hex, new_name()
    job = api.train(churn, model_name=name, tags={"commit": commit, "ticket": "Ä-1"}, description=f"{name} 100% über")
    model = expect(200, api.get(f"/v1/models/{job['model_id']}"))
    assert (model["tags"], model["description"]) == (job["tags"], job["description"]) != ({}, "")
    for kind, expected in (("jobs", job), ("models", model)):
        shown = f"{name} · {expected['id'][-6:]}"
        for search in (commit[:12].upper(), f"commit={commit}", f"{name} 100% ÜBER", shown, f"über {commit}"):
            assert [item["id"] for item in api.items(f"/v1/{kind}", search=search)] == [expected["id"]]
        assert not api.items(f"/v1/{kind}", search=f"{name} 1%r")
    copy = expect(201, api.post(f"/v1/models/{name}/threshold", json={"threshold": 0.3}))
    assert copy["tags"] == model["tags"]


def test_an_edit_keeps_the_other_tags_and_changes_one_thing_alone(api, churn):
    old, new = uuid.uuid4().hex, uuid.uuid4().hex
    with Client(str(api.base_url)) as client:
        dataset = client.dataset(churn["id"])
        tags = {"old": old, "team": "risk"}
        model = client.train(dataset, "churned", model_name=new_name(), tags=tags, iterations=2, progress=False).details
        changed = client.tag_model(model.id, {"old": None, "new": new}, "Second thoughts").details
        assert (changed.tags, changed.description) == ({"team": "risk", "new": new}, "Second thoughts")
        assert client.tag_model(model.id, {"team": "fraud"}).details.description == "Second thoughts"
        assert [each.details.id for each in client.models(search=new)] == [model.id]
        assert not list(client.models(search=old))
        assert client.tag_job(model.job_id, {"new": ""}).tags == tags | {"new": ""}
        assert [job.id for job in client.jobs(search=old)] == [model.job_id]
        assert next(client.audit(model.id)).action == "model.tagged"


def test_bad_tags_are_refused_and_change_nothing(api, trained):
    path = f"/v1/jobs/{trained['id']}"
    for tags in (["a"], {"a": 1}, {"a=b": "c"}, {"a": "b" * 1001}, dict.fromkeys(map(str, range(51)), "")):
        assert "tags" in expect(422, api.patch(path, json={"tags": tags}))["detail"]
    assert api.job(trained)["tags"] == {}
