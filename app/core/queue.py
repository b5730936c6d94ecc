"""Wake-ups for workers. A message names no job: the database says what there is to do, so losing or repeating one
is harmless."""

import logging
import os
import ssl
from collections.abc import Iterable
from typing import get_args

from celery import Celery
from kombu.exceptions import OperationalError
from kombu.transport.sqlalchemy import Transport
from sqlalchemy import text

from app.core.database import Database, create_sqlite_file
from app.core.machine import Device
from app.core.settings import Settings

WAKE_TASK = "boostyard.wake"
# Kombu would accept any certificate. `ssl_*` options in the URL replace these, and redis-py then verifies by default.
_VERIFIED_TLS = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}

log = logging.getLogger(__name__)


class Queue:
    """The Celery broker: Redis, or with no settings a SQLite file."""

    def __init__(self, settings: Settings) -> None:
        _drop_celery_variables()
        self._embedded = settings.embedded_broker
        self.celery = Celery("boostyard", set_as_current=False, fixups=[])
        self.celery.conf.update(
            task_ignore_result=True,
            task_publish_retry=False,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
            broker_connection_max_retries=None,
        )
        if self._embedded:
            Transport.polling_interval = 0.15  # The transport's options cannot carry it: they go to `create_engine`.
            self._messages = Database(self._embedded)
            self.celery.conf.update(
                broker_url=f"sqla+{self._embedded}",
                broker_transport_options={"connect_args": {"timeout": 30}, "max_retries": 0},
                # This transport acknowledges up to 2 s late, and any limit would hold the next message back meanwhile.
                worker_prefetch_multiplier=0,
            )
        else:
            self.celery.conf.update(
                broker_url=settings.broker_url,
                broker_use_ssl=_VERIFIED_TLS if str(settings.broker_url).startswith("rediss://") else False,
                broker_transport_options={"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0},
                # A busy worker leaves the message to an idle one.
                worker_prefetch_multiplier=1,
                worker_disable_prefetch=True,
            )

    def create(self) -> None:
        """Make the embedded queue's tables, which two processes that first use the file together would collide on."""
        if self._embedded:
            create_sqlite_file(self._embedded)
            with self.celery.connection_for_write() as connection:
                for device in get_args(Device):
                    connection.default_channel.queue_declare(device)

    def wake(self, devices: Iterable[Device]) -> None:
        """Send a wake-up to each device's queue.

        Call it after the commit. A broker that is down delays the job until a sweep, and does not refuse it.
        """
        try:
            for device in devices:
                self.celery.send_task(WAKE_TASK, queue=device, ignore_result=True)
        except OperationalError as error:
            log.warning("The broker took no wake-up, so a sweep will send it again: %s", error)

    def check(self) -> None:
        """Raise OperationalError unless the broker answers."""
        with self.celery.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)

    def forget_delivered(self) -> None:
        """Delete the embedded queue's delivered messages, which its transport only hides."""
        if self._embedded:
            with self._messages.write() as session:
                session.execute(text("DELETE FROM kombu_message WHERE visible = 0"))


def _drop_celery_variables() -> None:
    """Remove another application's `CELERY_*` from the environment, where they would outrank our settings."""
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
