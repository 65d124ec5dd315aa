"""Backups of either database, as one SQLite file that either can be restored from."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import func, insert, select

from ridgeprobe.errors import InvalidInput
from ridgeprobe_store.database import Database, sqlite_url
from ridgeprobe_store.errors import Conflict
from ridgeprobe_store.migrations import open_database
from ridgeprobe_store.tables import blobs, jobs, keys, metadata, workers

ROWS_AT_ONCE, BLOBS_AT_ONCE = 500, 8


def back_up(database: Database, path: Path) -> int:
    """Write one consistent snapshot, while the service runs; return how many jobs it holds."""
    if path.exists():
        raise Conflict(f"{path} exists: name a new file")
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        target = open_database(sqlite_url(Path(scratch, "backup.db")))
        try:
            count = _copy(database, target)
        finally:
            target.close()
        Path(scratch, "backup.db").rename(path)
    return count


def restore(database: Database, path: Path) -> int:
    """Fill an empty database from a backup of this release or an earlier one."""
    with tempfile.TemporaryDirectory() as scratch:
        # The copy is migrated, and the backup left as it is.
        copy = shutil.copyfile(path, Path(scratch, "backup.db"))
        try:
            # Opening would give an empty file, or another program's database, our tables.
            with closing(sqlite3.connect(copy)) as plain:
                plain.execute(
                    "select alembic_version.version_num from alembic_version, blobs limit 0"
                )
            source = open_database(sqlite_url(copy))
        except (InvalidInput, sqlite3.DatabaseError):
            raise InvalidInput(f"{path} is not a ridgeprobe backup") from None
        try:
            return _copy(source, database)
        finally:
            source.close()


def _copy(source: Database, target: Database) -> int:
    with source.read() as reading, target.write() as writing:
        if any(writing.execute(select(table).limit(1)).first() for table in (jobs, keys)):
            raise Conflict("this database already has jobs or keys: restore into an empty one")
        for table in metadata.sorted_tables:
            if table is not workers:
                size = BLOBS_AT_ONCE if table is blobs else ROWS_AT_ONCE
                rows = reading.execute(select(table).execution_options(yield_per=size))
                for part in rows.mappings().partitions():
                    writing.execute(insert(table), [dict(row) for row in part])
        if not target.is_sqlite:
            sequence = func.pg_get_serial_sequence("jobs", "number")
            writing.execute(select(func.setval(sequence, func.max(jobs.c.number))))
        return writing.execute(select(func.count()).select_from(jobs)).scalar_one()
