"""What FastAPI cannot see for itself: problem documents, JSON on routes that also take a file, and body limits."""

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from app.problems import documented


def add_schemas(app: FastAPI, *models: type[BaseModel]) -> None:
    """Call it once every route is added. FastAPI keeps the document that is changed here."""
    _, found = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    app.openapi()["components"]["schemas"].update(found["$defs"])


def add_body_errors(app: FastAPI) -> None:
    """Any body may be cut short or too long."""
    for operations in app.openapi()["paths"].values():
        for operation in operations.values():
            if "requestBody" in operation:
                operation["responses"] |= {str(status): reply for status, reply in documented(400, 413).items()}
