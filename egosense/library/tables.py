"""The library's tables, and the reads and writes that a transaction is made of."""

import secrets
import sqlite3
from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from egosense.errors import InputError
from egosense.library.database import Layout
from egosense.library.records import Claim, Example, StoredActivity, id_for_name
from egosense.runtime.windows.packing import pack_windows
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import Sensor
from egosense.text import name_key

LOG_TABLES = """
CREATE TABLE changes (
    number INTEGER PRIMARY KEY AUTOINCREMENT, utc TEXT NOT NULL, verb TEXT NOT NULL);
-- What a change set in an activity, which then had `name`. With no change, it cannot be undone.
CREATE TABLE edits (
    change INTEGER, activity_id TEXT NOT NULL REFERENCES activities ON DELETE CASCADE,
    name TEXT NOT NULL, fields TEXT NOT NULL);
CREATE INDEX edits_by_activity ON edits (activity_id);
"""
CLAIMS_TABLE = """
CREATE TABLE IF NOT EXISTS claims (
    since REAL NOT NULL, until REAL NOT NULL, withdraws INTEGER NOT NULL, hides TEXT NOT NULL,
    activity_id TEXT REFERENCES activities ON DELETE CASCADE,
    change INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE);
"""
_TABLES = """
CREATE TABLE activities (
    id TEXT PRIMARY KEY, key TEXT NOT NULL UNIQUE, record TEXT NOT NULL);
CREATE TABLE examples (
    id TEXT PRIMARY KEY, activity_id TEXT REFERENCES activities ON DELETE CASCADE,
    -- The number of the change that added it.
    lesson INTEGER NOT NULL, record TEXT NOT NULL);
CREATE INDEX examples_by_activity ON examples (activity_id);
CREATE TABLE tokens (
    example_id TEXT NOT NULL REFERENCES examples ON DELETE CASCADE,
    sensor TEXT NOT NULL, encoder TEXT NOT NULL, windows BLOB NOT NULL,
    PRIMARY KEY (example_id, sensor, encoder));
-- A cache derived from tokens, here so that it is deleted with its example.
CREATE TABLE vectors (
    example_id TEXT PRIMARY KEY REFERENCES examples ON DELETE CASCADE,
    spaces TEXT NOT NULL, vectors BLOB NOT NULL);
"""
# Format 2 gave tokens their descriptors, and format 3 added the log of changes and the claims.
LIBRARY = Layout(
    "library",
    b"egos",
    3,
    _TABLES + LOG_TABLES + CLAIMS_TABLE,
    "Give a file written by `activities export`.",
)


def all_activities(db: sqlite3.Connection) -> list[StoredActivity]:
    rows = db.execute("SELECT record FROM activities ORDER BY rowid")
    return [msgspec.json.decode(record, type=StoredActivity) for (record,) in rows]


def stored_examples(db: sqlite3.Connection) -> list[Example]:
    """Oldest first, with those that a newer label hides."""
    rows = db.execute("SELECT record, lesson FROM examples ORDER BY lesson, rowid")
    return [replace(msgspec.json.decode(r, type=Example), change=number) for r, number in rows]


def all_examples(db: sqlite3.Connection) -> list[Example]:
    """Those that count, oldest first. A hidden one comes back if the newer label is undone."""
    newest: dict[object, Example] = {}
    for example in reversed(stored_examples(db)):
        newest.setdefault(example.subject, example)
    hidden = {key for claim in all_claims(db) for key in claim.hides}
    return [example for example in reversed(newest.values()) if example.id not in hidden]


def has_table(db: sqlite3.Connection, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone())


def all_claims(db: sqlite3.Connection) -> list[Claim]:
    """Oldest first, under their activities' present names."""
    query = """SELECT since, until, json_extract(record, '$.name'), withdraws, hides, activity_id,
        change FROM claims LEFT JOIN activities ON id = activity_id
        ORDER BY change, withdraws DESC, since"""
    rows = db.execute(query) if has_table(db, "claims") else ()
    return [
        Claim(since, until, name, bool(withdraws), tuple(hides.split()), key, change)
        for since, until, name, withdraws, hides, key, change in rows
    ]


def save_claim(db: sqlite3.Connection, claim: Claim) -> None:
    row = claim.since, claim.until, claim.withdraws, " ".join(claim.hides), claim.activity_id
    db.execute("INSERT INTO claims VALUES (?, ?, ?, ?, ?, ?)", (*row, claim.change))


def find_activity(db: sqlite3.Connection, name: str) -> StoredActivity | None:
    # SQLite refuses the surrogates that stand for a command line's undecodable bytes.
    key = name_key(name).encode(errors="replace").decode()
    row = db.execute("SELECT record FROM activities WHERE key = ?", (key,)).fetchone()
    return row and msgspec.json.decode(row[0], type=StoredActivity)


def free_id(db: sqlite3.Connection, name: str, wanted: str | None = None) -> str:
    wanted = wanted or id_for_name(name)
    # A renamed activity still has the id of its first name.
    taken = db.execute("SELECT 1 FROM activities WHERE id = ?", (wanted,)).fetchone()
    return secrets.token_hex(6) if taken else wanted


def save_activity(db: sqlite3.Connection, activity: StoredActivity) -> None:
    other = find_activity(db, activity.name)
    if other and other.id != activity.id:
        raise InputError(f"{other.name!r} already exists, and two activities cannot share a name.")
    db.execute(
        "INSERT INTO activities (id, key, record) VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE"
        " SET key = excluded.key, record = excluded.record",
        (activity.id, name_key(activity.name), msgspec.json.encode(activity).decode()),
    )


def save_example(db: sqlite3.Connection, example: Example) -> None:
    db.execute(
        "INSERT INTO examples VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
        " SET record = excluded.record",
        (example.id, example.activity_id, example.change, msgspec.json.encode(example).decode()),
    )


def delete_examples(db: sqlite3.Connection, example_ids: Iterable[str]) -> None:
    db.executemany("DELETE FROM examples WHERE id = ?", [(key,) for key in example_ids])


def save_tokens(
    db: sqlite3.Connection,
    example_id: str,
    windows: Sequence[EncodedWindow],
    encoders: Mapping[Sensor, str],
) -> None:
    for sensor, encoder in encoders.items():
        own = [window.only([sensor]) for window in windows if sensor in window.tokens]
        if own:
            db.execute(
                "INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?)",
                (example_id, sensor, encoder, pack_windows(own)),
            )
