"""Making and checking the database's schema, with Alembic."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from app.core.context import Context
from app.core.database import create_sqlite_file

# Found beside this package and never imported, so another project's `migrations` on the path cannot shadow it.
_MIGRATIONS = Path(__file__).parents[2] / "migrations"


class NewerSchema(Exception):
    def __init__(self, revision: str) -> None:
        super().__init__(
            f"a later version of Boostyard has migrated this database (to revision {revision}). "
            "Install that version, or restore a backup from before the upgrade."
        )


def migrate(context: Context) -> None:
    """Bring the database to the newest schema. Running it again changes nothing."""
    if context.settings.database.get_backend_name() == "sqlite":
        create_sqlite_file(context.settings.database)
    config = Config()
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    with context.database.engine.begin() as connection:
        _known_revision(connection)
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def is_migrated(context: Context) -> bool:
    url = context.settings.database
    if url.get_backend_name() == "sqlite" and not Path(str(url.database)).exists():
        return False
    with context.database.read() as session:
        current = _known_revision(session.connection())
    return current == ScriptDirectory(_MIGRATIONS).get_current_head()


def _known_revision(connection: Connection) -> str | None:
    """The database's revision, or None if it is empty."""
    current = MigrationContext.configure(connection).get_current_revision()
    if current and current not in (script.revision for script in ScriptDirectory(_MIGRATIONS).walk_revisions()):
        raise NewerSchema(current)
    return current
