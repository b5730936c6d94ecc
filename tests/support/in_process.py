"""The API in this process. Its models are trained here too, since a worker would cost each test seconds."""

import json
from dataclasses import replace

from fastapi.testclient import TestClient

from app.core import schema
from app.core.context import Context
from app.core.settings import Settings
from app.main import create_app
from boostyard.pipeline.datasets.stored import open_dataset
from boostyard.pipeline.jobs.planning import open_plan
from boostyard.pipeline.jobs.request import JobCreate, JobInputs
from gpu_core.training.run import run_training
from tests.support.deployment import expect, new_name


class Service:
    def __init__(self, folder):
        self.folder = folder
        self.context = Context.open(Settings(data_dir=folder))
        schema.migrate(self.context)
        self.http = TestClient(create_app(self.context), "http://127.0.0.1", client=("127.0.0.1", 1))

    def upload(self, content, status=201, **query):
        if "column_types" in query:
            query["column_types"] = json.dumps(query["column_types"])
        return expect(status, self.http.post("/v1/datasets", content=content, params=query))

    def table(self, dataset):
        with open_dataset(self.context.storage, dataset["id"]) as stored:
            return stored.slice(0, stored.num_rows)

    def check_job(self, dataset, status=200, **fields):
        body = {"dataset": dataset["id"], "target": "y", **fields}
        return expect(status, self.http.post("/v1/jobs?dry_run=true", json=body))

    def train(self, dataset, target="y", **params):
        with self.plan(dataset, target, **params) as plan:
            result = run_training(plan)
        return replace(result, warnings=plan.warnings + result.warnings)

    def plan(self, dataset, target="y", eval_dataset=None, **params):
        """As a worker makes it."""
        params = {"iterations": 10, "depth": 3, "learning_rate": 0.5, **params}
        request = JobCreate(dataset=dataset["id"], target=target, eval_fraction=0, params=params)
        return open_plan(
            self.context.storage, request, JobInputs(dataset["id"], eval_dataset and eval_dataset["id"], None)
        )

    def serve(self, model):
        """The path of its `predict` route."""
        model.save(path := self.folder / "trained")
        imported = expect(201, self.http.post("/v1/models", content=path.read_bytes(), params={"name": new_name()}))
        return f"/v1/models/{imported['id']}/predict"

    def predict(self, route, rows, status=200, **query):
        """`rows` is a file's content, or a list of dicts."""
        body = {"json": {"rows": rows}} if isinstance(rows, list) else {"content": rows}
        return expect(status, self.http.post(route, params={"raw": True, **query}, **body))
