"""`boostyard orphans`. They work on the database and the storage themselves, with the service's settings."""

from typing import Annotated

import typer

from boostyard.cli.options import AsJson
from boostyard.cli.processes import DataDir
from boostyard.cli.service import require_service
from boostyard.cli.terminal import CommandError, print_list, relative, say

commands = typer.Typer(help="List and remove the stored files that the database has never heard of.")


@commands.command("list")
def list_orphans(data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """List their folders. After a restore, these hold what was stored since the backup."""
    require_service("`boostyard orphans`")
    from app.cleanup.housekeeping import find_orphans
    from boostyard import launcher

    with launcher.explained():
        orphans = find_orphans(launcher.open_migrated(data_dir))
    print_list(
        iter(orphans),
        len(orphans) + 1,
        {
            "FOLDER": lambda orphan: orphan.folder,
            "BYTES": lambda orphan: f"{orphan.size:,}",
            "WRITTEN": lambda orphan: relative(orphan.written_at),
            "FILES": lambda orphan: ", ".join(orphan.files),
        },
        "No orphans.",
        as_json=as_json,
    )


@commands.command()
def remove(
    folders: Annotated[list[str] | None, typer.Argument(metavar="FOLDER...", help="As `list` shows them.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every orphan.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Remove them for good. To a wrong or empty database every file is an orphan, so read the list first."""
    require_service("`boostyard orphans`")
    from app.cleanup.housekeeping import find_orphans
    from boostyard import launcher

    if bool(folders) == everything:
        raise typer.BadParameter("name the folders to remove, or give --all.")
    with launcher.explained():
        context = launcher.open_migrated(data_dir)
        orphans = [orphan.folder for orphan in find_orphans(context)]
        if others := [folder for folder in folders or () if folder not in orphans]:
            raise CommandError(f"Nothing was removed, because these are not orphans: {', '.join(others)}.")
        for folder in folders or orphans:
            context.storage.delete(folder)
            say(f"Removed {folder}.")
