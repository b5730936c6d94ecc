"""The check that comes before any import of the service, which the light wheel does not have."""

from importlib.util import find_spec
from pathlib import Path

from boostyard.cli.terminal import CommandError

_PACKAGES = ("app", "workers")
_ROOT = Path(__file__).parents[2]


def require_service(needed_by: str) -> None:
    """Refuse unless the service is installed, and its packages' names lead to it and not to a user's own."""
    if not find_spec("boostyard.launcher"):
        raise CommandError(
            f"{needed_by} needs the whole service, and this is boostyard-light. "
            "Uninstall that and install boostyard, or install boostyard in another environment."
        )
    for package in _PACKAGES:
        spec = find_spec(package)
        if spec and spec.origin and not Path(spec.origin).is_relative_to(_ROOT / package):
            raise CommandError(
                f"{spec.origin} hides the service's own `{package}`, which {needed_by} needs. Run `boostyard` in "
                "place of `python -m boostyard`, with that folder off PYTHONPATH, or use another environment."
            )
