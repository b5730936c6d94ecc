"""Schemas of bodies that FastAPI never sees: problem documents, and JSON on routes that also take a file."""

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema


def add_schemas(app: FastAPI, *models: type[BaseModel]) -> None:
    """Call it once every route is added. FastAPI keeps the document that is changed here."""
    _, found = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    app.openapi()["components"]["schemas"].update(found["$defs"])
