"""Connections and transactions, with the settings that make each database safe."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, Double, create_engine, event, exc, literal_column, make_url

from ridgeprobe.errors import InvalidInput
from ridgeprobe_store.errors import Unavailable

Item = TypeVar("Item")
WAIT_SECONDS = 30
# Both databases limit a statement's parameters: SQLite to 32,766.
IN_LIST = 10_000
_CLOCKS = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400.0)",
    "postgresql": "CAST(extract(epoch FROM clock_timestamp()) AS double precision)",
}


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
        if self.is_sqlite:
            Path(address.database or "").parent.mkdir(parents=True, exist_ok=True)
            self.engine = create_engine(
                address, connect_args={"timeout": WAIT_SECONDS}, pool_size=8, max_overflow=-1
            )
            event.listen(self.engine, "connect", _configure_sqlite)
            # The file's lock is what excludes; queueing here spares threads its sleeps.
            self._turn = threading.Lock()
        else:
            # The server ends the transaction of a paused process, which would else keep its locks.
            options = f"-c idle_in_transaction_session_timeout={WAIT_SECONDS}s"
            self.engine = create_engine(
                address.set(drivername="postgresql+psycopg"),
                connect_args={"connect_timeout": 5, "tcp_user_timeout": 30_000, "options": options},
                pool_pre_ping=True,
                pool_size=10,
                max_overflow=5,
            )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Give one consistent snapshot, without blocking writers."""
        with _translated(), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with _translated(), self._turn, self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self.engine.dispose()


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


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError) as error:
        passing = exc.OperationalError | exc.InterfaceError | exc.TimeoutError
        if not (isinstance(error, passing) or getattr(error, "connection_invalidated", False)):
            raise
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise Unavailable(f"the database is unavailable: {cause}") from error


def in_lists(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + IN_LIST] for start in range(0, len(items), IN_LIST))
