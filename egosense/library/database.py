"""A private SQLite file with a format version and transactions."""

import sqlite3
import uuid
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from egosense.errors import InputError

BUSY_SECONDS = 30
IN_MEMORY = Path(":memory:")


@dataclass(frozen=True, slots=True)
class Layout:
    """A kind of database: the library or the journal."""

    # What messages call it.
    noun: str
    # Four letters, which SQLite keeps in the file's header.
    signature: bytes
    version: int
    tables: str
    # What to do about a file of another kind.
    advice: str


class Database:
    """Each transaction has its own connection, so any thread or process may use it."""

    def __init__(self, path: Path, layout: Layout, *, create: bool) -> None:
        self.path = path
        self._layout = layout
        self._application_id = int.from_bytes(layout.signature, "big")
        self._address = f"{path.absolute().as_uri()}?mode=rw"
        if path == IN_MEMORY:
            # It lasts for as long as any connection to it is open.
            self._address = f"file:/{uuid.uuid4().hex}?vfs=memdb"
            held = sqlite3.connect(self._address, uri=True, check_same_thread=False)
            weakref.finalize(self, held.close)
        elif not path.parent.is_dir():
            raise InputError(f"Cannot use the {layout.noun} {path}: its folder does not exist.")
        elif create and not (path.exists() and path.stat().st_size):
            path.touch(mode=0o600)
        with self.reading() as db:
            is_new = not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
        if is_new and create:
            self._create_tables()
        self._check_format()

    def revision(self) -> int:
        """Rises with every change, by any process."""
        with self.reading() as db:
            return db.execute("SELECT number FROM revision").fetchone()[0]

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN") as db:
            yield db

    @contextmanager
    def writing(self, *, is_change: bool = True) -> Iterator[sqlite3.Connection]:
        """A durable transaction. Without `is_change` the revision stays, so no reader reloads."""
        with self._transaction("BEGIN IMMEDIATE") as db:
            db.execute(f"PRAGMA user_version = {self._layout.version}")
            if is_change:
                db.execute("UPDATE revision SET number = number + 1")
            yield db

    @contextmanager
    def _transaction(self, *opening: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._address, timeout=BUSY_SECONDS, uri=True)) as db, db:
                db.execute("PRAGMA foreign_keys = ON")
                # What is removed must not linger in the file's free pages.
                db.execute("PRAGMA secure_delete = ON")
                for statement in opening:
                    db.execute(statement)
                yield db
        except sqlite3.DatabaseError as error:
            noun = self._layout.noun
            raise InputError(
                f"Cannot use the {noun} {self.path}: {error}. Nothing was changed. Check that it "
                f"is an egosense {noun}, and that its disk is writable and has room."
            ) from error

    def _create_tables(self) -> None:
        schema = f"""{self._layout.tables}
            CREATE TABLE revision (number INTEGER NOT NULL);
            INSERT INTO revision VALUES (0);
            PRAGMA application_id = {self._application_id};
            PRAGMA user_version = {self._layout.version}"""
        # So that the file shrinks with what it holds.
        with self._transaction("PRAGMA auto_vacuum = FULL", "BEGIN IMMEDIATE") as db:
            # Another process may have got here first.
            if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                for statement in schema.split(";"):
                    db.execute(statement)

    def _check_format(self) -> None:
        with self.reading() as db:
            application = db.execute("PRAGMA application_id").fetchone()[0]
            version = db.execute("PRAGMA user_version").fetchone()[0]
        noun, newest = self._layout.noun, self._layout.version
        if application != self._application_id:
            raise InputError(f"{self.path} is not an egosense {noun}. {self._layout.advice}")
        if version > newest:
            raise InputError(
                f"The {noun} {self.path} is from a newer egosense (format {version}; this one "
                f"reads {newest}). Upgrade egosense. The {noun} was not changed."
            )
