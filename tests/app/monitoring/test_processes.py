"""Monitoring in a real service: several API processes, keys, webhooks and a clean stop."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.deployment import Deployment, expect
from tests.support.receiver import receiving
from tests.support.servers import stop
from tests.support.weeks import PARAMS, customers

pytestmark = pytest.mark.slow

MONITOR = "/v1/models/churn/monitor"


def test_processes_add_up_and_a_clean_stop_loses_no_row(settings, tmp_path):
    with (
        receiving() as receiver,
        Deployment(tmp_path, settings() | {"BOOSTYARD_WEBHOOK_HOSTS": receiver.host}) as service,
    ):
        first = service.listen("serve", "--device=cpu")
        second, second_process = service.listen("api"), service.server
        first.train(first.upload(customers(0, 1000), name="churn"), id_column="customer", params=PARAMS)
        expect(201, first.post("/v1/webhooks", json={"url": f"{receiver.url}/drift", "events": ["drift.started"]}))
        expect(200, first.put(MONITOR, json={"log": True, "id_column": "customer"}))

        def predict(customer):
            row = {"customer": customer, "age": None, "spend": 20.5, "plan": "basic"}
            expect(200, (first, second)[customer % 2].post("/v1/models/churn/predict", json={"rows": [row]}))

        with ThreadPoolExecutor(4) as clients:
            list(clients.map(predict, range(2000, 2200)))
        reply = expect(200, first.post("/v1/models/churn/labels", content=customers(2000, 2210)))
        assert (reply["matched"], reply["unmatched"]) == (200, 10)
        assert "age" in receiver.wait_for("/drift")[0].event["data"]["columns"]

        expect(200, second.post("/v1/models/churn/predict", content=customers(3000, 8000)))  # in the lane
        predict(2201)
        stop(second_process)
        report = expect(200, first.get(MONITOR))
        assert [report[key] for key in ("rows", "logged_rows", "labelled_rows", "lost_rows")] == [5201, 5201, 200, 0]
        assert len(receiver.at("/drift")) == 1

        admin = {
            "Authorization": f"Bearer {expect(201, first.post('/v1/keys', json={'name': 'a', 'role': 'admin'}))['key']}"
        }
        key = expect(201, first.post("/v1/keys", json={"name": "r", "role": "read"}, headers=admin))["key"]
        reader = {"Authorization": f"Bearer {key}"}
        expect(200, first.get(MONITOR, headers=reader))
        expect(403, first.get(f"{MONITOR}/rows", headers=reader))
        assert first.get(f"{MONITOR}/rows", headers=admin).is_success
