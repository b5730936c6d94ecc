"""Serving rows to a monitored model, and labelling them."""

import io
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from sqlalchemy import select

from app.cleanup.housekeeping import tidy
from app.monitoring.checks import check_due
from app.monitoring.tables import Monitor
from app.webhooks.tables import Delivery
from tests.support.deployment import expect, new_name
from tests.support.stepped_service import age_removals
from tests.support.weeks import PARAMS, customers

LOG = {"log": True, "id_column": "customer"}
EVENTS = ["drift.started", "drift.ended", "quality.degraded", "quality.recovered"]


class Served:
    """A dataset, and the requests about the models that share its name."""

    def __init__(self, service, content):
        self.service, self.api = service, service.api
        self.name = self.api.upload(content, name=new_name())["name"]
        self.path = f"/v1/models/{self.name}"

    def configure(self, **settings):
        return expect(200, self.api.put(f"{self.path}/monitor", json=settings))

    def predict(self, rows, version="latest", **query):
        body = (
            {"content": rows}
            if isinstance(rows, str)
            else {"json": {"rows": json.loads(rows.to_json(orient="records"))}}
        )
        reply = expect(200, self.api.post(f"{self.path}@{version}/predict", params=query, **body))
        return np.array(reply["probabilities"])[:, 1]

    def label(self, content, status=200, **query):
        body = {"json": {"rows": content}} if isinstance(content, list) else {"content": content}
        reply = expect(status, self.api.post(f"{self.path}/labels", params={"wait": 0, **query}, **body))
        self.check()
        return reply

    def report(self, **query):
        return expect(200, self.api.get(f"{self.path}/monitor", params=query))

    def check(self, **later):
        self.report()
        check_due(self.service.context, datetime.now(UTC) + timedelta(seconds=10, **later))

    def logged(self):
        return pq.read_table(io.BytesIO(self.api.get(f"{self.path}/monitor/rows").content)).to_pandas()

    def events(self):
        with self.service.context.database.read() as session:
            bodies = map(json.loads, session.scalars(select(Delivery.body).order_by(Delivery.id)))
            return [(body["type"], body["data"]) for body in bodies if body["data"]["name"] == self.name]

    def files(self):
        age_removals(self.service.context)
        tidy(self.service.context)
        return list(self.service.context.storage.files(self.folder))

    @property
    def folder(self):
        with self.service.context.database.read() as session:
            return session.scalars(select(Monitor).filter_by(name=self.name)).one().folder


def frame(start, stop, labels="true"):
    return pd.read_csv(io.StringIO(customers(start, stop, labels)))


def requests(start, stop):
    return frame(start, stop).drop(columns="churned")


def labels(start, stop, kind="true"):
    return frame(start, stop, kind)[["customer", "churned"]].to_csv(index=False)


def trained(service, table, **job):
    """A model of the table's `churned`, with its log on."""
    served = Served(service, table.to_csv(index=False))
    service.api.submit({"id": served.name}, **{"params": PARAMS | {"iterations": 5}, **job})
    service.supervisor.run_queued_jobs()
    served.configure(**LOG)
    return served


def send(served, table, **writing):
    expect(200, served.api.post(f"{served.path}@latest/predict", content=table.to_csv(index=False, **writing)))
