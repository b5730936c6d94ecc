"""A running service that sends webhooks over TLS, and that answers from behind a proxy."""

import ssl
from collections.abc import Iterator
from pathlib import Path

import httpx
import pytest
import standardwebhooks

from tests.support.certificates import Authority
from tests.support.deployment import Api, Deployment, Json, churn_csv, expect
from tests.support.proxy import tls_proxy_to
from tests.support.receiver import Receiver, receiving
from tests.support.servers import PATIENCE_SECONDS, eventually

pytestmark = pytest.mark.slow

KEY = "a-key-for-these-tests"
BEARER = {"Authorization": f"Bearer {KEY}"}


@pytest.fixture(scope="module")
def authority(tmp_path_factory: pytest.TempPathFactory) -> Authority:
    return Authority(tmp_path_factory.mktemp("trusted"))


@pytest.fixture(scope="module")
def receivers(authority: Authority, tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, Receiver]]:
    with (
        receiving(authority.server_context()) as trusted,
        receiving(authority.server_context("another.test")) as misnamed,
        receiving(Authority(tmp_path_factory.mktemp("untrusted")).server_context()) as untrusted,
    ):
        yield {"trusted": trusted, "misnamed": misnamed, "untrusted": untrusted}


@pytest.fixture(scope="module")
def service(
    authority: Authority, receivers: dict[str, Receiver], tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Api]:
    settings = {
        "BOOSTYARD_ADMIN_KEY": KEY,
        "BOOSTYARD_WEBHOOK_HOSTS": ",".join(receiver.host for receiver in receivers.values()),
        "BOOSTYARD_WEBHOOK_TIMEOUT_SECONDS": "60",
        "SSL_CERT_FILE": str(authority.file),
    }
    with Deployment(tmp_path_factory.mktemp("https"), settings) as deployment:
        api = deployment.listen("serve", "--device=cpu")
        api.headers.update(BEARER)
        yield api


@pytest.fixture(scope="module")
def webhooks(service: Api, receivers: dict[str, Receiver]) -> dict[str, Json]:
    """One for each receiver, after a job has finished."""
    made = {name: expect(201, service.post("/v1/webhooks", json={"url": each.url})) for name, each in receivers.items()}
    service.train(service.upload(churn_csv()))
    return made


def test_webhook_is_delivered_to_a_receiver_with_a_trusted_certificate(
    webhooks: dict[str, Json], receivers: dict[str, Receiver]
) -> None:
    [message] = receivers["trusted"].wait_for("/")
    event = standardwebhooks.Webhook(webhooks["trusted"]["secret"]).verify(message.body, message.headers)
    assert event["type"] == "job.succeeded"


@pytest.mark.parametrize(("name", "cause"), [("untrusted", "local issuer"), ("misnamed", "IP address mismatch")])
def test_webhook_is_not_sent_to_any_other_and_its_log_says_why(
    service: Api, webhooks: dict[str, Json], receivers: dict[str, Receiver], name: str, cause: str
) -> None:
    path = f"/v1/webhooks/{webhooks[name]['id']}/deliveries"
    attempts = eventually(lambda: service.items(path)[0]["attempts"], "an attempt has ended")
    assert cause in attempts[0]["error"]
    assert receivers[name].received == []


@pytest.fixture
def visitor(service: Api, authority: Authority) -> Iterator[httpx.Client]:
    """A client that keeps cookies, and reaches the service through a proxy that terminates TLS."""
    trust = ssl.create_default_context(cafile=authority.file)
    with (
        tls_proxy_to(service, authority.server_context()) as url,
        httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=PATIENCE_SECONDS) as client,
    ):
        yield client


@pytest.mark.parametrize("told_by", ["Origin", "X-Forwarded-Proto"])
def test_cookie_from_behind_a_proxy_never_travels_in_plain_http(
    service: Api, visitor: httpx.Client, told_by: str
) -> None:
    origin = str(visitor.base_url).rstrip("/")
    expect(204, visitor.post("/sign-in", headers=BEARER | {told_by: origin if told_by == "Origin" else "https"}))
    expect(200, visitor.get("/v1/jobs"))
    expect(422, visitor.post("/v1/jobs", headers={"Origin": origin}))
    plain = visitor.get(service.base_url.join("/v1/jobs"))
    assert (plain.status_code, "cookie" in plain.request.headers) == (401, False)
    expect(204, visitor.delete("/sign-in", headers={"Origin": origin}))
    expect(401, visitor.get("/v1/jobs"))


def test_service_with_no_keys_refuses_what_a_proxy_forwards_from_another_machine(tmp_path: Path) -> None:
    with Deployment(tmp_path, {}) as deployment:
        assert deployment.run("migrate").returncode == 0
        api = deployment.listen("api")
        expect(200, api.get("/v1/jobs", headers={"X-Forwarded-For": "127.0.0.1"}))
        expect(403, api.get("/v1/jobs", headers={"X-Forwarded-For": "192.0.2.1"}))
