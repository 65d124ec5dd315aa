"""Connections and transactions, with the settings that make each database safe."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Double, create_engine, event, exc, literal_column, make_url

from ridgeprobe.errors import InvalidInput
from ridgeprobe_store.errors import Unavailable

Item = TypeVar("Item")
WAIT_SECONDS = 30
# Both databases limit a statement's parameters: SQLite to 32,766.
IN_LIST = 10_000
# `RETURNING` came with this release.
OLDEST_SQLITE = (3, 35)
NO_SPACE = "the database cannot be written: its disk is full, failing or read-only"
BUSY, AWAY = "the database is too busy", "the database cannot be reached"
# SQLite's result codes, and PostgreSQL's SQLSTATEs.
_CAUSES: dict[Any, str] = {
    **dict.fromkeys([sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY], NO_SPACE),
    **dict.fromkeys(["53100", "58030", "25006"], NO_SPACE),
    **dict.fromkeys([sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, "53300"], BUSY),
}
_CLOCKS = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400.0)",
    "postgresql": "CAST(extract(epoch FROM clock_timestamp()) AS double precision)",
}


def sqlite_url(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


class Database:
    def __init__(self, url: str) -> None:
        try:
            address = make_url(url.replace("postgres://", "postgresql://", 1))
            clock = _CLOCKS[address.get_backend_name()]
        except (exc.ArgumentError, KeyError, ValueError):
            raise InvalidInput(
                "the database URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH"
            ) from None
        self.is_sqlite = address.get_backend_name() == "sqlite"
        self.now = literal_column(clock, Double)
        self._turn: AbstractContextManager[Any] = nullcontext()
        self.last_full = -float("inf")
        if self.is_sqlite:
            if sqlite3.sqlite_version_info < OLDEST_SQLITE:
                raise InvalidInput(
                    f"this Python has SQLite {sqlite3.sqlite_version}, and ridgeprobe needs 3.35: "
                    "use a newer Python, such as conda's, or set RIDGEPROBE_DATABASE_URL"
                )
            Path(address.database or "").parent.mkdir(parents=True, exist_ok=True)
            self.engine = create_engine(
                address, connect_args={"timeout": WAIT_SECONDS}, pool_size=8, max_overflow=-1
            )
            event.listen(self.engine, "connect", _configure_sqlite)
            # The file's lock is what excludes; queueing here spares threads its sleeps.
            self._turn = threading.Lock()
        else:
            # Nothing outlasts a transaction, not even a prepared statement: PgBouncer may hand the
            # next one to another session.
            terms = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "prepare_threshold": None}
            self.engine = create_engine(
                address.set(drivername="postgresql+psycopg"),
                connect_args=terms,
                pool_pre_ping=True,
                pool_size=10,
                max_overflow=5,
            )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Give one consistent snapshot, without blocking writers."""
        with self._translated(), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._translated(), self._turn, self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                # The server ends a paused process's transaction, which would else keep its locks.
                connection.exec_driver_sql(
                    f"SET LOCAL idle_in_transaction_session_timeout = '{WAIT_SECONDS}s'"
                )
            yield connection

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (exc.DBAPIError, exc.TimeoutError) as error:
            source = getattr(error, "orig", error)
            code = getattr(source, "sqlstate", None) or getattr(source, "sqlite_errorcode", 0) & 255
            cause = BUSY if isinstance(error, exc.TimeoutError) else _CAUSES.get(code, AWAY)
            passing = isinstance(error, exc.OperationalError | exc.InterfaceError) or cause != AWAY
            if not (passing or getattr(error, "connection_invalidated", False)):
                raise
            if cause == NO_SPACE:
                self.last_full = time.monotonic()
            detail = str(source).partition("\n")[0]
            raise Unavailable(f"{cause}: {detail}", cause) from error


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None
    # The limit lets the log shrink again after a large transaction.
    for pragma in (
        "journal_mode=WAL",
        "synchronous=FULL",
        "foreign_keys=ON",
        "journal_size_limit=4194304",
    ):
        connection.execute(f"PRAGMA {pragma}")


def in_lists(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + IN_LIST] for start in range(0, len(items), IN_LIST))
