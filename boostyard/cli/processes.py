"""The commands that run the service's parts."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from boostyard.cli.service import require_service

commands = typer.Typer()


class DeviceChoice(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    GPU = "gpu"


Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]
DataDir = Annotated[
    Path | None,
    typer.Option(show_default="./boostyard-data", help="Holds the database and files that no URL is set for."),
]
Device = Annotated[DeviceChoice, typer.Option(help="Where to train. With auto, a GPU if there is one.")]
Attached = Annotated[bool, typer.Option(hidden=True, help="Run as a child, and stop when standard input closes.")]


@commands.command()
def serve(
    host: Host = "127.0.0.1", port: Port = 8000, data_dir: DataDir = None, device: Device = DeviceChoice.AUTO
) -> None:
    """Migrate, then run the API and one worker."""
    require_service("`boostyard serve`")
    from boostyard import launcher

    launcher.serve(data_dir, host, port, device.value)


@commands.command()
def api(host: Host = "127.0.0.1", port: Port = 8000, data_dir: DataDir = None, attached: Attached = False) -> None:
    """Run the API alone."""
    require_service("`boostyard api`")
    from boostyard import launcher

    (launcher.attached_api if attached else launcher.api)(data_dir, host, port)


@commands.command()
def worker(data_dir: DataDir = None, device: Device = DeviceChoice.AUTO, attached: Attached = False) -> None:
    """Run a worker alone. It trains one job at a time."""
    require_service("`boostyard worker`")
    from boostyard import launcher

    launcher.worker(data_dir, device.value, attached=attached)


@commands.command()
def migrate(data_dir: DataDir = None) -> None:
    """Create or upgrade the database's schema."""
    require_service("`boostyard migrate`")
    from boostyard import launcher

    launcher.migrate(data_dir)
