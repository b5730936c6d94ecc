"""`boostyard keys`. With no URL they work on the database itself, which takes no key and no running service."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Protocol

import typer

from boostyard.cli.options import AsJson, Limit, Url
from boostyard.cli.processes import DataDir
from boostyard.cli.remote import connect
from boostyard.cli.service import require_service
from boostyard.cli.terminal import note, print_list, relative, report, say, warn

if TYPE_CHECKING:
    from boostyard.client import Key

commands = typer.Typer(help="Make, list and revoke API keys: at --url, or else in the database on this machine.")


class Role(StrEnum):
    PREDICT = "predict"
    READ = "read"
    WRITE = "write"
    ADMIN = "admin"


class _Keys(Protocol):
    def create_key(self, role: str, name: str | None = None) -> "Key": ...
    def keys(self) -> Iterator["Key"]: ...
    def revoke_key(self, key_id: str) -> None: ...


@commands.command()
def create(
    role: Annotated[Role, typer.Option(help="Each may do all that those before it may.")] = Role.ADMIN,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Who or what it is for.")] = None,
    data_dir: DataDir = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and print it this once."""
    with _open(url, data_dir, may_create=True) as store:
        key = store.create_key(role.value, name)
    warn(key.warnings)
    note(f"Made {key.id}, with the {key.role} role. Keep the key now: it cannot be shown again.")
    report(key, str(key.key), as_json=as_json)


@commands.command("list")
def list_keys(limit: Limit = 30, data_dir: DataDir = None, url: Url = None, as_json: AsJson = False) -> None:
    """List keys, newest first."""
    with _open(url, data_dir) as store:
        print_list(
            store.keys(),
            limit,
            {
                "ID": lambda key: key.id,
                "NAME": lambda key: key.name,
                "ROLE": lambda key: key.role,
                "CREATED": lambda key: relative(key.created_at),
                "REVOKED": lambda key: relative(key.revoked_at),
            },
            "No keys. Make one with `boostyard keys create`.",
            as_json=as_json,
        )


@commands.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="As `boostyard keys list` shows it.")],
    data_dir: DataDir = None,
    url: Url = None,
) -> None:
    """Revoke a key for good."""
    with _open(url, data_dir) as store:
        store.revoke_key(key_id)
    say(f"Revoked {key_id}.")


def _open(url: str | None, data_dir: Path | None, *, may_create: bool = False) -> AbstractContextManager[_Keys]:
    if url and data_dir:
        raise typer.BadParameter("give either this or a URL (--url, BOOSTYARD_URL), not both.", param_hint="--data-dir")
    if url:
        return connect(url)
    require_service("`boostyard keys` with no --url")
    from boostyard.cli.local_keys import local_keys

    return local_keys(data_dir, may_create=may_create)
