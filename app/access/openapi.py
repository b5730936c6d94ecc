"""What the guard asks of each route, written into the OpenAPI document."""

from fastapi import FastAPI

from app.access.roles import role_needed
from app.http.problems import documented


def describe_access(app: FastAPI) -> None:
    """Call it once every route is added."""
    document = app.openapi()
    scheme = {"type": "http", "scheme": "bearer", "description": "An API key. Not needed until the first is made."}
    document["components"]["securitySchemes"] = {"key": scheme}
    refusals = {str(status): reply for status, reply in documented(401, 403, 503).items()}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if role := role_needed(method.upper(), path):
                operation["security"] = [{"key": [role]}]
                operation["responses"] = refusals | operation["responses"]
