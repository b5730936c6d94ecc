"""A service whose checks of monitors run only when the test says so."""

from datetime import UTC, datetime

import pytest

from app.webhooks.tables import Webhook
from tests.support.stepped_service import stepped_service
from tests.support.traffic import EVENTS, Served
from tests.support.weeks import customers


@pytest.fixture(scope="module")
def service(settings, tmp_path_factory):
    with stepped_service(settings, tmp_path_factory.mktemp("monitoring")) as service:
        with service.context.database.write() as session:
            session.add(Webhook(id="whk_0", created_at=datetime.now(UTC), url="unused", events=EVENTS, secret=""))
        yield service


@pytest.fixture
def served(service):
    served = Served(service, customers(0, 1500))
    served.model = service.train_by_hand(served.name)
    return served
