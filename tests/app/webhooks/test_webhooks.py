"""Webhooks as a user meets them, from a running service."""

from collections.abc import Iterator

import pytest
import standardwebhooks

from tests.support.deployment import ENDLESS, Api, Deployment, Json, churn_csv, expect, new_name
from tests.support.receiver import Receiver, receiving
from tests.support.servers import eventually


@pytest.fixture(scope="module")
def receiver() -> Iterator[Receiver]:
    with receiving() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def service(receiver: Receiver, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Api]:
    settings = {
        "BOOSTYARD_WEBHOOK_HOSTS": receiver.host,
        "BOOSTYARD_WEBHOOK_RETRY_SECONDS": "0.01",
        "BOOSTYARD_WEBHOOK_TIMEOUT_SECONDS": "60",
    }
    with Deployment(tmp_path_factory.mktemp("webhooks"), settings) as deployment:
        yield deployment.listen("serve", "--device=cpu")


@pytest.fixture(scope="module")
def dataset(service: Api) -> Json:
    return service.upload(churn_csv(), name=new_name())


@pytest.fixture
def hooked(service: Api) -> Iterator[Api]:
    yield service
    for webhook in service.items("/v1/webhooks"):
        expect(204, service.delete(f"/v1/webhooks/{webhook['id']}"))


def subscribe(api: Api, url: str, **fields: object) -> Json:
    return expect(201, api.post("/v1/webhooks", json={"url": url, **fields}))


def delivered(api: Api, webhook: Json) -> list[Json]:
    path = f"/v1/webhooks/{webhook['id']}/deliveries"
    eventually(lambda: not api.items(path, status="pending"), "nothing is pending")
    return api.items(path, status="delivered")


def test_finished_job_sends_a_message_that_only_its_secret_verifies(
    hooked: Api, dataset: Json, receiver: Receiver
) -> None:
    webhook = subscribe(hooked, f"{receiver.url}/signed")
    other = subscribe(hooked, f"{receiver.url}/other", events=["job.failed"])
    job = hooked.train(dataset)
    [message] = receiver.wait_for("/signed")
    event = standardwebhooks.Webhook(webhook["secret"]).verify(message.body, message.headers)
    assert event["type"] == "job.succeeded"
    assert event["data"] == {key: job[key] for key in ("id", "status", "dataset_id", "model_name", "model_id", "error")}
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        standardwebhooks.Webhook(other["secret"]).verify(message.body, message.headers)
    [delivery] = delivered(hooked, webhook)
    assert (delivery["id"], delivery["event"]) == (message.headers["webhook-id"], event)
    assert hooked.items(f"/v1/webhooks/{other['id']}/deliveries") == []


def test_secret_is_shown_once(hooked: Api, receiver: Receiver) -> None:
    response = hooked.post("/v1/webhooks", json={"url": receiver.url})
    webhook = expect(201, response)
    assert webhook.pop("secret").startswith("whsec_")
    assert hooked.items("/v1/webhooks") == [webhook] == [expect(200, hooked.get(response.headers["location"]))]
    expect(204, hooked.delete(response.headers["location"]))
    expect(404, hooked.get(response.headers["location"]))


def test_refused_message_is_sent_again_under_the_same_id(hooked: Api, dataset: Json, receiver: Receiver) -> None:
    webhook = subscribe(hooked, f"{receiver.url}/flaky")
    job = hooked.submit(dataset, params=ENDLESS)
    for _ in range(2):
        assert hooked.post(f"/v1/jobs/{job['id']}/cancel").is_success
    [delivery] = delivered(hooked, webhook)
    assert delivery["event"]["type"] == "job.cancelled"
    assert [attempt["status_code"] for attempt in delivery["attempts"]] == [503, 503, 204]
    assert [message.headers["webhook-id"] for message in receiver.at("/flaky")] == [delivery["id"]] * 3
    [listed] = hooked.items("/v1/webhooks")
    assert (webhook["last_attempt"], listed["last_attempt"], listed["retrying"]) == (None, delivery["attempts"][2], 0)


def test_silent_receiver_delays_no_job(hooked: Api, dataset: Json, receiver: Receiver) -> None:
    webhook = subscribe(hooked, f"{receiver.url}/held")
    hooked.train(dataset)
    receiver.wait_for("/held")
    hooked.train(dataset)
    assert [item["attempts"] for item in hooked.items(f"/v1/webhooks/{webhook['id']}/deliveries")] == [[], []]
    receiver.released.set()
    assert len(delivered(hooked, webhook)) == 2


def test_url_off_the_operators_list_is_refused_without_a_connection(hooked: Api, receiver: Receiver) -> None:
    with receiving() as stranger:
        for url in (
            stranger.url,
            f"http://localhost:{receiver.server_port}",
            f"http://{receiver.host}@{stranger.host}",
            f"{stranger.url}#{receiver.host}",
            f"http://user:password@{receiver.host}",
            f"ftp://{receiver.host}",
            f"http://{receiver.host}x",
            receiver.host,
        ):
            [error] = expect(422, hooked.post("/v1/webhooks", json={"url": url}))["errors"]
            assert error["field"] == "url"
        assert stranger.connections == 0


def test_unknown_event_type_is_refused(hooked: Api, receiver: Receiver) -> None:
    problem = expect(422, hooked.post("/v1/webhooks", json={"url": receiver.url, "events": ["job.done"]}))
    assert "job.succeeded" in problem["detail"]


def test_no_host_is_allowed_by_default(api: Api, receiver: Receiver) -> None:
    assert "BOOSTYARD_WEBHOOK_HOSTS" in expect(422, api.post("/v1/webhooks", json={"url": receiver.url}))["detail"]
