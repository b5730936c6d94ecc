"""A name that a user chooses may stand in an address, where no fixed address may shadow it."""

import re

from fastapi.routing import iter_route_contexts

from app.core.context import Context
from app.core.settings import Settings
from app.main import create_app


def test_no_fixed_address_hides_a_named_thing(tmp_path):
    context = Context.open(Settings(data_dir=tmp_path))
    paths = {route.path for route in iter_route_contexts(create_app(context).routes)}
    assert {"/models/{ref}", "/v1/models/{reference}"} <= paths
    fixed = {path for path in paths if re.match(r"(/v1)?/(datasets|models|schedules)/[^{]", path)}
    assert fixed == {"/schedules/new"}  # The dashboard links to a schedule by its id.
