"""The journal's SQLite file. What is erased from it is overwritten, as far as a program can."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from egosense.journal import tables, upgrade
from egosense.library.database import BUSY_SECONDS, Database

_ZEROS = bytes(1 << 20)


class JournalDatabase(Database):
    def __init__(self, path: Path) -> None:
        super().__init__(path, tables.JOURNAL, create=True)
        with self.reading() as db:
            is_current = upgrade.is_current(db)
        if not is_current:
            with self.writing(is_change=False) as db:
                upgrade.upgrade(db)

    @contextmanager
    def erasing(self) -> Iterator[sqlite3.Connection]:
        """As `writing`, and it leaves no copy of what it deletes.

        SQLite's `secure_delete` zeroes neither the pages that it cuts off the file's end nor its
        rollback file. So the file shrinks only afterwards, and the lock is held, which keeps the
        rollback file in place, until that is zeroed too.
        """
        with self._transaction(
            "PRAGMA auto_vacuum = INCREMENTAL", "BEGIN IMMEDIATE", "PRAGMA locking_mode = EXCLUSIVE"
        ) as db:
            try:
                db.execute("UPDATE revision SET number = number + 1")
                yield db
                db.commit()
            finally:
                db.rollback()
                overwrite(_rollback_file(self.path))
                db.execute("PRAGMA auto_vacuum = FULL")


def empty_database(path: Path) -> None:
    """In place, so that it reaches through a link, and works on a full disk and a damaged file."""
    if path.exists():
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as db:
            with suppress(sqlite3.DatabaseError):
                db.execute("BEGIN EXCLUSIVE")
            overwrite(_rollback_file(path))
            overwrite(path)


def overwrite(path: Path) -> None:
    """Writes zeros over a file on the disk, and leaves it empty."""
    with suppress(FileNotFoundError), path.open("r+b", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        try:
            while (left := size - file.tell()) > 0:
                file.write(_ZEROS[:left])
            os.fsync(file.fileno())
        except OSError:
            # A full file system that copies on write has no room even for this.
            pass
        file.truncate(0)


def _rollback_file(path: Path) -> Path:
    return Path(f"{path.resolve()}-journal")
