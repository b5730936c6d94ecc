"""The two wheels' requirements, and the lock of the lowest versions, stay in step with pyproject.toml."""

import tomllib
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.version import Version

from tests.support.deployment import ROOT


def project_in(folder: Path) -> dict[str, Any]:
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


WHOLE, LIGHT = project_in(ROOT), project_in(ROOT / "light")


def test_light_wheel_has_a_dozen_dependencies_at_most_with_the_whole_ones_bounds() -> None:
    extras, whole_extras = dict(LIGHT["optional-dependencies"]), dict(WHOLE["optional-dependencies"])
    assert len(LIGHT["dependencies"]) <= 12
    assert {*LIGHT["dependencies"], *extras.pop("onnx")} <= set(WHOLE["dependencies"])
    del whole_extras["dask"]  # Shards need the service.
    assert extras == whole_extras
    for field in ("version", "requires-python", "scripts"):
        assert LIGHT[field] == WHOLE[field]


def test_lowest_lock_pins_exactly_the_lower_bounds() -> None:
    lines = (ROOT / "requirements-lowest.lock").read_text().splitlines()
    pins = {Requirement(line) for line in lines if not line.startswith("#")}
    extras = [texts for name, texts in WHOLE["optional-dependencies"].items() if not name.startswith("cuda")]
    for requirement in map(Requirement, sum(extras, WHOLE["dependencies"])):
        [bound] = requirement.specifier
        pinned = {Version(each.version) for pin in pins if pin.name == requirement.name for each in pin.specifier}
        assert pinned == {Version(bound.version)}, f"Run `make lock` for {requirement}."
