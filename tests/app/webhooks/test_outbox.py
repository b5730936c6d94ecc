"""The rules of the outbox, on both databases, with the clock moved by hand."""

import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from app.core import schema
from app.core.context import Context
from app.core.database import now
from app.core.paging import PageRequest
from app.core.settings import Settings
from app.jobs.lifecycle import expire_leases
from app.jobs.tables import Job
from app.webhooks import service
from app.webhooks.delivery import KEPT_FOR, MOST_ATTEMPTS, deliver_due, prune
from app.webhooks.outbox import publish
from app.webhooks.schemas import DeliveryRead, WebhookCreate
from app.webhooks.tables import Delivery
from boostyard.pipeline.names import new_id
from boostyard.pipeline.training.messages import Crash, Failure
from tests.app.core.test_database import LONG_AGO, add_job
from tests.support.receiver import Receiver, receiving
from tests.support.servers import FreshSettings
from workers.job_store import JobStore


@pytest.fixture
def receiver() -> Iterator[Receiver]:
    with receiving() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def migrated(settings: FreshSettings, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Context]:
    folder = tmp_path_factory.mktemp("outbox")
    context = Context.open(Settings(data_dir=folder, database_url=settings().get("BOOSTYARD_DATABASE_URL")))
    schema.migrate(context)
    yield context
    context.database.engine.dispose()


@pytest.fixture
def context(migrated: Context, receiver: Receiver) -> Iterator[Context]:
    yield configured(migrated, webhook_hosts={receiver.host})
    for webhook in service.list_webhooks(migrated, PageRequest(100, None)).items:
        service.delete(migrated, webhook.id)


def configured(context: Context, **settings: object) -> Context:
    return replace(context, settings=context.settings.model_copy(update=settings))


def subscribe(context: Context, url: str, events: int = 1) -> str:
    webhook = service.create(context, WebhookCreate(url=url))
    with context.database.write() as session:
        for _ in range(events):
            publish(session, "run.skipped", {"id": new_id("run")})
    return webhook.id


def log(context: Context, webhook_id: str) -> list[DeliveryRead]:
    return service.list_deliveries(context, webhook_id, PageRequest(100, None), None).items


def make_due(context: Context) -> None:
    with context.database.write() as session:
        session.execute(update(Delivery).filter_by(status="pending").values(next_attempt_at=LONG_AGO))


def test_event_is_rolled_back_with_its_outcome(context: Context, receiver: Receiver) -> None:
    webhook = subscribe(context, receiver.url, events=0)
    with context.database.write() as session:
        publish(session, "run.failed", {})
        session.flush()
        session.rollback()
    assert log(context, webhook) == []


def test_each_way_of_failing_gives_one_event(context: Context, receiver: Receiver) -> None:
    webhook, store = subscribe(context, receiver.url, events=0), JobStore(context, "cpu")
    refused = add_job(context)
    job = store.claim()
    assert job
    for _ in range(2):
        store.fail(job, [], Failure("invalid_input", "No."))
    crashing = add_job(context)
    for job in iter(store.claim, None):
        store.requeue(job, [], Crash("it was killed"))
    abandoned = add_job(context)
    while store.claim():
        with context.database.write() as session:
            session.execute(update(Job).values(lease_expires_at=LONG_AGO))
            expire_leases(session, now(session))
    events = [delivery.event for delivery in reversed(log(context, webhook))]
    assert [(event["type"], event["data"]["id"], event["data"]["error"]["code"]) for event in events] == [
        ("job.failed", refused, "invalid_input"),
        ("job.failed", crashing, "crashed"),
        ("job.failed", abandoned, "crashed"),
    ]


def test_racing_senders_send_each_message_once(context: Context, receiver: Receiver) -> None:
    webhook = subscribe(context, receiver.url, events=70)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(deliver_due, [context] * 8))
    sent = sorted(message.headers["webhook-id"] for message in receiver.received)
    assert len(sent) == 70
    assert sent == sorted(delivery.id for delivery in log(context, webhook) if delivery.status == "delivered")


def test_message_of_a_stalled_sender_is_taken_over_only_when_its_lease_ends(
    context: Context, receiver: Receiver
) -> None:
    webhook = subscribe(context, f"{receiver.url}/held")
    patient = configured(context, webhook_timeout_seconds=60)
    with ThreadPoolExecutor(2) as pool:
        stalled = pool.submit(deliver_due, patient)
        receiver.wait_for("/held")
        deliver_due(context)
        assert len(receiver.received) == 1
        make_due(context)
        successor = pool.submit(deliver_due, patient)
        receiver.wait_for("/held", 2)
        receiver.released.set()
        stalled.result(), successor.result()
    [delivery] = log(context, webhook)
    assert (delivery.status, len(delivery.attempts)) == ("delivered", 1)


def test_retries_wait_ever_longer_and_then_give_up(context: Context, receiver: Receiver) -> None:
    webhook, slow = subscribe(context, f"{receiver.url}/broken"), configured(context, webhook_retry_seconds=3600)
    hours = []
    for _ in range(MOST_ATTEMPTS + 1):
        make_due(context)
        deliver_due(slow)
        deliver_due(slow)  # Too early.
        [delivery] = log(context, webhook)
        if delivery.next_attempt_at:
            hours.append(round((delivery.next_attempt_at - delivery.attempts[-1].at) / timedelta(hours=1)))
    assert hours == [4**retry for retry in range(MOST_ATTEMPTS - 1)]
    assert (delivery.status, len(receiver.received)) == ("failed", MOST_ATTEMPTS)


def test_webhook_says_that_it_is_failing_once_an_attempt_has(context: Context, receiver: Receiver) -> None:
    webhook = subscribe(context, f"{receiver.url}/broken", events=2)
    untried = service.get(context, webhook)
    assert (untried.last_attempt, untried.retrying) == (None, 0)
    deliver_due(context)
    tried = service.get(context, webhook)
    assert (tried.last_attempt, tried.retrying) == (log(context, webhook)[0].attempts[0], 2)


def test_receiver_that_is_down_is_logged_and_tried_again(context: Context) -> None:
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{deaf.getsockname()[1]}"
        context = configured(context, webhook_hosts={host})
        webhook = subscribe(context, f"http://{host}")
        deliver_due(context)
    [delivery] = log(context, webhook)
    assert (delivery.status, delivery.attempts[0].status_code) == ("pending", None)
    assert "ConnectError" in str(delivery.attempts[0].error)


def test_withdrawn_host_gets_no_connection(context: Context, receiver: Receiver) -> None:
    webhook = subscribe(context, receiver.url)
    deliver_due(configured(context, webhook_hosts=set()))
    [delivery] = log(context, webhook)
    assert "BOOSTYARD_WEBHOOK_HOSTS" in str(delivery.attempts[0].error)
    assert receiver.connections == 0


def test_redirect_and_proxy_are_not_followed(
    context: Context, receiver: Receiver, monkeypatch: pytest.MonkeyPatch
) -> None:
    webhook = subscribe(context, f"{receiver.url}/redirect")
    with receiving() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        deliver_due(context)
    [delivery] = log(context, webhook)
    assert (delivery.status, delivery.attempts[0].status_code) == ("pending", 307)
    assert ([message.path for message in receiver.received], proxy.connections) == (["/redirect"], 0)


def test_reply_that_never_ends_holds_no_sender(context: Context, receiver: Receiver) -> None:
    endless = subscribe(context, f"{receiver.url}/endless")
    deliver_due(context)
    assert log(context, endless)[0].status == "delivered"
    dripping = subscribe(context, f"{receiver.url}/dripping")
    deliver_due(configured(context, webhook_timeout_seconds=0.2))
    assert log(context, dripping)[0].attempts[0].error == "No reply within 0.2 s."


def test_only_old_finished_deliveries_are_pruned(context: Context, receiver: Receiver) -> None:
    webhook = subscribe(context, receiver.url, events=2)
    deliver_due(context)
    recent, old = log(context, webhook)
    with context.database.write() as session:
        publish(session, "run.failed", {})
        session.execute(update(Delivery).values(created_at=LONG_AGO))
        expired = datetime.now(UTC) - KEPT_FOR - timedelta(hours=1)
        session.execute(update(Delivery).filter_by(id=old.id).values(finished_at=expired))
    prune(context)
    pending, kept = log(context, webhook)
    assert (pending.status, kept.id) == ("pending", recent.id)
