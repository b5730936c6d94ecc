"""Which broker the service talks to, and how it knows that it is the right one."""

from pathlib import Path
from threading import Event

import pytest
import redis
from kombu.exceptions import OperationalError

from app.core import redis_broker
from app.core.queue import Queue
from app.core.settings import Settings
from tests.support.certificates import Authority
from tests.support.deployment import Deployment, churn_csv, expect
from tests.support.servers import free_port, redis_server


@pytest.fixture
def authority(tmp_path: Path) -> Authority:
    return Authority(tmp_path)


@pytest.mark.parametrize("query", ["", "?ssl_check_hostname=true"])
def test_redis_with_an_unknown_authority_is_refused(authority: Authority, query: str) -> None:
    with (
        redis_server(free_port(), authority.server_file()) as url,
        pytest.raises(OperationalError, match="certificate verify failed"),
    ):
        Queue(Settings(broker_url=f"{url}/0{query}")).check()


@pytest.mark.parametrize("trusted_by", ["url", "environment"])
def test_redis_with_a_private_authority_must_also_have_the_right_name(
    authority: Authority, trusted_by: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    query = f"?ssl_ca_certs={authority.file}" if trusted_by == "url" else ""
    if trusted_by == "environment":
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    with redis_server(free_port(), authority.server_file()) as url:
        Queue(Settings(broker_url=f"{url}/0{query}")).check()
    with (
        redis_server(free_port(), authority.server_file("another.test")) as url,
        pytest.raises(OperationalError, match="IP address mismatch"),
    ):
        Queue(Settings(broker_url=f"{url}/0{query}")).check()


@pytest.mark.parametrize("variable", ["CELERY_BROKER_URL", "CELERY_BROKER_WRITE_URL"])
def test_wake_up_goes_to_our_broker_whatever_celerys_variables_say(
    variable: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    with redis_server(free_port()) as url, redis.Redis.from_url(f"{url}/0") as ours:
        monkeypatch.setenv(variable, f"{url}/1")
        Queue(Settings(broker_url=f"{url}/0")).wake(["cpu"])
        assert ours.llen("cpu") == 1


def test_announcement_through_redis_reaches_a_listener_that_began_in_an_outage(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(redis_broker, "_RETRY_SECONDS", 0.05)
    port, heard = free_port(), Event()
    listener, speaker = (Queue(Settings(broker_url=f"redis://127.0.0.1:{port}/0")) for _ in range(2))
    with listener.listening(), listener.subscribed(heard.set):
        speaker.announce()
        with redis_server(port):
            assert any(speaker.announce() or heard.wait(0.05) for _ in range(1200))


@pytest.mark.slow
def test_job_trains_over_tls_beside_another_applications_celery(authority: Authority, tmp_path: Path) -> None:
    with redis_server(free_port(), authority.server_file()) as ours, redis_server(free_port()) as theirs:
        variables = dict.fromkeys(("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_RESULT_BACKEND"), theirs)
        variables |= {"CELERY_CONFIG_MODULE": "their_settings", "CELERY_LOADER": "their.Loader"}
        variables |= {"BOOSTYARD_BROKER_URL": f"{ours}/0", "SSL_CERT_FILE": str(authority.file)}
        with Deployment(tmp_path, variables) as deployment:
            api = deployment.listen("serve", "--device=cpu")
            expect(200, api.get("/readyz"))
            api.train(api.upload(churn_csv()))
        with redis.Redis.from_url(theirs) as other:
            assert other.keys() == []
