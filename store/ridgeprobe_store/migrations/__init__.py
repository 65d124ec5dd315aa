"""Bring a database to the current schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import exc, func, select
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_random

from ridgeprobe.errors import InvalidInput
from ridgeprobe_store.database import Database
from ridgeprobe_store.errors import Conflict, Unavailable

ADVISORY_LOCK = 0x7269646765  # "ridge"


# Switching a new SQLite file to WAL does not wait for another process that is doing the same.
@retry(
    retry=retry_if_exception_type(Unavailable),
    stop=stop_after_delay(10),
    wait=wait_random(0.05, 0.5),
    reraise=True,
)
def migrate(database: Database) -> None:
    """Upgrade in one transaction. Any number of processes may call this at once."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with database.write() as connection:
        if not database.is_sqlite:
            connection.execute(select(func.pg_advisory_xact_lock(ADVISORY_LOCK)))
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise Conflict(f"a newer ridgeprobe wrote this database: upgrade ({error})") from None


def open_database(url: str) -> Database:
    try:
        migrate(database := Database(url))
    except exc.DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise InvalidInput(f"the database cannot be set up: {cause}") from None
    return database
