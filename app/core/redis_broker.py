"""The broker of a service with Redis: Celery's queues for wake-ups, and a channel for notices of change."""

import logging
import os
import ssl
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from celery import Celery
from kombu.exceptions import OperationalError
from redis import RedisError

from boostyard.pipeline.devices import Device

WAKE_TASK = "boostyard.wake"
# Kombu would accept any certificate. `ssl_*` options in the URL replace these, and redis-py then verifies by default.
_VERIFIED_TLS = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
_FAILURES = (OperationalError, RedisError, OSError)
_RETRY_SECONDS = 2

log = logging.getLogger(__name__)


class RedisBroker:
    """Sends through Redis. A failure is logged and not raised, since polling makes up for a lost message."""

    def __init__(self, url: str) -> None:
        _drop_celery_variables()
        self.celery = Celery("boostyard", set_as_current=False, fixups=[])
        self.celery.conf.update(
            task_ignore_result=True,
            task_publish_retry=False,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
            broker_connection_max_retries=None,
            broker_url=url,
            broker_use_ssl=_VERIFIED_TLS if url.startswith("rediss://") else False,
            broker_transport_options={"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0},
            # A busy worker leaves the message to an idle one.
            worker_prefetch_multiplier=1,
            worker_disable_prefetch=True,
        )
        # All the databases of a server share its channels.
        self._channel_prefix = f"boostyard.{self.celery.connection_for_write().virtual_host}."

    def wake(self, devices: Iterable[Device]) -> None:
        try:
            for device in devices:
                self.celery.send_task(WAKE_TASK, queue=device, ignore_result=True)
        except OperationalError as error:
            log.warning("The broker took no wake-up, so a sweep will send it again: %s", error)

    def notify(self, topic: str) -> None:
        try:
            with self.celery.pool.acquire(block=True) as connection:
                connection.default_channel.client.publish(self._channel_prefix + topic, "")
        except _FAILURES as error:
            log.warning("The broker took no notice, so other processes will find out by polling: %s", error)

    @contextmanager
    def listening(self, topic: str, on_notice: Callable[[], None]) -> Iterator[None]:
        """Call `on_notice` from a thread for each notice while the block runs. It reconnects after an outage."""
        stopped = Event()

        def listen() -> None:
            has_warned = False
            while not stopped.is_set():
                try:
                    with self.celery.connection_for_read() as link, link.default_channel.client.pubsub() as notices:
                        notices.subscribe(self._channel_prefix + topic)
                        while not stopped.is_set():
                            if notices.get_message(timeout=_RETRY_SECONDS):
                                has_warned = False
                                on_notice()
                except _FAILURES as error:
                    if not has_warned:
                        log.warning("The broker brings no notices, so this process only polls for now: %s", error)
                    has_warned = True
                    stopped.wait(_RETRY_SECONDS)

        Thread(target=listen, daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def check(self) -> None:
        """Raise OperationalError unless the broker answers."""
        with self.celery.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)


def _drop_celery_variables() -> None:
    """Remove another application's `CELERY_*` from the environment, where they would outrank our settings."""
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
