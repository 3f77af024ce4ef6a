"""The library's tables, and the reads and writes that a transaction is made of."""

import secrets
import sqlite3
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from egosense.library.database import Layout
from egosense.library.records import Example, StoredActivity, clean_track, id_for_name
from egosense.runtime.windows.packing import pack_windows
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import Sensor
from egosense.text import name_key

_TABLES = """
CREATE TABLE activities (
    id TEXT PRIMARY KEY, key TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    -- `lesson` numbers a call that taught. Here it is the call that created the activity, until
    -- the user edits it. `undo` removes such an activity with its last example.
    lesson INTEGER);
CREATE TABLE examples (
    id TEXT PRIMARY KEY, activity_id TEXT REFERENCES activities ON DELETE CASCADE,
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
# Format 2 has the same tables. Its tokens have descriptors, which format 1 could not read.
LIBRARY = Layout("library", b"egos", 2, _TABLES, "Give a file written by `activities export`.")


def all_activities(db: sqlite3.Connection) -> list[StoredActivity]:
    rows = db.execute("SELECT record FROM activities ORDER BY rowid")
    return [msgspec.json.decode(record, type=StoredActivity) for (record,) in rows]


def all_examples(db: sqlite3.Connection) -> list[Example]:
    """Oldest first. An answer hides the earlier ones for its activity and place.

    Those stay in the table, so that undoing a changed answer brings the earlier one back.
    """
    newest: dict[object, Example] = {}
    for example in decoded(db.execute("SELECT record FROM examples ORDER BY rowid DESC")):
        key = (example.activity_id, example.place) if example.place else example.id
        newest.setdefault(key, example)
    return list(newest.values())[::-1]


def answers_like(db: sqlite3.Connection, like: Example) -> list[Example]:
    """The examples of the same activity from the same place, newest first."""
    if like.place is None:
        return []
    query = "SELECT record FROM examples WHERE activity_id IS ? ORDER BY rowid DESC"
    return [e for e in decoded(db.execute(query, (like.activity_id,))) if e.place == like.place]


def decoded(records: Iterable[tuple[str]]) -> list[Example]:
    return [msgspec.json.decode(record, type=Example) for (record,) in records]


def find_activity(db: sqlite3.Connection, name: str) -> StoredActivity | None:
    # SQLite refuses the surrogates that stand for a command line's undecodable bytes.
    key = name_key(name).encode(errors="replace").decode()
    row = db.execute("SELECT record FROM activities WHERE key = ?", (key,)).fetchone()
    return row and msgspec.json.decode(row[0], type=StoredActivity)


def known_track(db: sqlite3.Connection, text: str) -> str:
    return clean_track(text, (activity.track for activity in all_activities(db)))


def free_id(db: sqlite3.Connection, name: str, wanted: str | None = None) -> str:
    wanted = wanted or id_for_name(name)
    # A renamed activity still has the id of its first name.
    taken = db.execute("SELECT 1 FROM activities WHERE id = ?", (wanted,)).fetchone()
    return secrets.token_hex(6) if taken else wanted


def save_activity(
    db: sqlite3.Connection, activity: StoredActivity, *, lesson: int | None = None
) -> None:
    db.execute(
        "INSERT INTO activities VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
        " SET key = excluded.key, record = excluded.record, lesson = excluded.lesson",
        (activity.id, name_key(activity.name), msgspec.json.encode(activity).decode(), lesson),
    )


def update_activity(db: sqlite3.Connection, activity: StoredActivity) -> None:
    """Unlike `save_activity`, this does not count as an edit by the user."""
    record = msgspec.json.encode(activity).decode()
    db.execute("UPDATE activities SET record = ? WHERE id = ?", (record, activity.id))


def save_example(db: sqlite3.Connection, example: Example, *, lesson: int) -> None:
    record = msgspec.json.encode(example).decode()
    db.execute(
        "INSERT INTO examples VALUES (?, ?, ?, ?)",
        (example.id, example.activity_id, lesson, record),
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


def current_revision(db: sqlite3.Connection) -> int:
    return db.execute("SELECT number FROM revision").fetchone()[0]
