"""Which databases have used the storage. Only a database that alone has can tell that a file is an orphan.

Each leaves an empty file under `databases/`, named for an identity that a new or another database does not share.
"""

import secrets

from sqlalchemy import text

from app.context import Context
from app.database import Database

FOLDER = "databases"

# The cluster, the database and the table: a dump restored elsewhere or a schema made anew changes one of them.
_POSTGRES_IDENTITY = text(
    "SELECT concat_ws('-', 'postgres', system_identifier, pg_database.oid, 'models'::regclass::oid) "
    "FROM pg_control_system(), pg_database WHERE datname = current_database()"
)


def marks(context: Context) -> set[str]:
    return {file.key.removeprefix(f"{FOLDER}/") for file in context.storage.files(FOLDER)}


def leave_mark(context: Context, mark: str) -> None:
    with context.storage.writing(f"{FOLDER}/{mark}") as path:
        path.touch()


def own_mark(database: Database) -> str:
    with database.write() as session:
        if database.engine.dialect.name == "postgresql":
            return str(session.scalar(_POSTGRES_IDENTITY))
        # SQLite has no identity of its own, but keeps this number in its header for the application.
        if not (number := session.scalar(text("PRAGMA user_version"))):
            number = 1 + secrets.randbelow(2**31 - 1)
            session.execute(text(f"PRAGMA user_version = {number}"))
        return f"sqlite-{number}"
