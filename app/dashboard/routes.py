"""Each page has its own address and a shell that loads its script."""

import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from fastapi.templating import Jinja2Templates

_FOLDER = Path(__file__).parent
_PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))
_TEMPLATES = Jinja2Templates(_FOLDER / "templates")

# The address, the script in static/pages/, and the section of the menu. Fixed addresses come before patterns.
_PAGES = (
    ("/", "home", ""),
    ("/datasets", "datasets", "Datasets"),
    ("/datasets/{ref}", "dataset", "Datasets"),
    ("/jobs", "jobs", "Jobs"),
    ("/jobs/new", "new-job", "Jobs"),
    ("/jobs/compare", "compare-jobs", "Jobs"),
    ("/jobs/{ref}", "job", "Jobs"),
    ("/studies", "studies", "Studies"),
    ("/studies/new", "new-study", "Studies"),
    ("/studies/{ref}", "study", "Studies"),
    ("/models", "models", "Models"),
    ("/models/{ref}", "model", "Models"),
    ("/schedules", "schedules", "Schedules"),
    ("/schedules/new", "new-schedule", "Schedules"),
    ("/schedules/{ref}", "schedule", "Schedules"),
    ("/webhooks", "webhooks", "Schedules"),
    ("/workers", "workers", "Workers"),
    ("/audit", "audit", "Audit"),
    ("/keys", "keys", "Keys"),
    ("/sign-in", "sign-in", ""),
)
_SECTIONS = tuple(dict.fromkeys(section for _, _, section in _PAGES if section))

# The hash is that of an empty <style>, which plotly.js adds and then fills through the CSSOM.
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data: blob:; "
    "style-src 'self' 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


def add_dashboard(app: FastAPI) -> None:
    for address, script, section in _PAGES:
        app.add_route(address, _shell(script, section), include_in_schema=False)
    app.add_route("/static/plotly.js", lambda request: FileResponse(_PLOTLY), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_FOLDER / "static"))


def _shell(script: str, section: str) -> Callable[[Request], Response]:
    def respond(request: Request) -> Response:
        role, keys_are_on = request.state.role, not request.app.state.keyring.keyless
        if script == "sign-in" and not keys_are_on:
            return RedirectResponse("/", 303)
        values = {
            "script": script,
            "section": section,
            "sections": [name for name in _SECTIONS if role and (name != "Keys" or role == "admin")],
            "role": role,
            "keys_are_on": keys_are_on,
            "signed_in": keys_are_on and role,
            "inline_style_ids": _inline_style_ids(),
        }
        headers = {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
        return _TEMPLATES.TemplateResponse(request, "shell.html", values, headers=headers)

    return respond


@cache
def _inline_style_ids() -> list[str]:
    """The ids of the style sheets that plotly.js would add.

    plotly.js adds a style sheet for its maps, which the policy refuses, unless an element already has its id.
    """
    return [found.decode() for found in re.findall(rb'getElementById\("([0-9a-f]{64})"\)', _PLOTLY.read_bytes())]
