"""The journal's tables, and the changes to them, inside a transaction."""

import sqlite3
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

import msgspec
import numpy as np

from egosense.journal import codec
from egosense.journal.records import Event, Period, Recording
from egosense.journal.steps import movement_in
from egosense.library.database import Layout
from egosense.runtime.embedding.spaces import Spaces
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import SENSORS, Sensor

BLOCK_WINDOWS = 12

# Times are a recording's own seconds. Adding a row's `zero` gives Unix time: a live run's clock
# can jump.
_TABLES = """
CREATE TABLE recordings (id TEXT PRIMARY KEY, record TEXT NOT NULL, read_until REAL);
CREATE TABLE events (
    recording TEXT NOT NULL REFERENCES recordings ON DELETE CASCADE, id TEXT NOT NULL,
    activity_id TEXT NOT NULL, activity TEXT NOT NULL,
    zero REAL NOT NULL, start REAL NOT NULL, end REAL NOT NULL, score REAL NOT NULL, track TEXT);
CREATE INDEX events_by_recording ON events (recording, id);
-- About a minute of unbroken windows. The row outlives their features, and then has no encoders.
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recording TEXT NOT NULL REFERENCES recordings ON DELETE CASCADE,
    zero REAL NOT NULL, start REAL NOT NULL, end REAL NOT NULL,
    spans BLOB NOT NULL, sensors TEXT NOT NULL, encoders TEXT, spaces TEXT);
CREATE INDEX blocks_by_recording ON blocks (recording, end);
CREATE TABLE tokens (
    block INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE, sensor TEXT NOT NULL,
    data BLOB NOT NULL, UNIQUE (block, sensor));
-- Derived from tokens, in the spaces that the block names.
CREATE TABLE vectors (
    block INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE, space TEXT NOT NULL,
    data BLOB NOT NULL, UNIQUE (block, space));
CREATE TABLE excerpts (
    recording TEXT NOT NULL REFERENCES recordings ON DELETE CASCADE, sensor TEXT NOT NULL,
    zero REAL NOT NULL, start REAL NOT NULL, end REAL NOT NULL, data BLOB NOT NULL);
CREATE INDEX excerpts_by_recording ON excerpts (recording, start, end, zero);
-- The periods that the user forgot, and when.
CREATE TABLE forgotten (since REAL NOT NULL, until REAL NOT NULL, at REAL NOT NULL);
"""
SINCE_FORMAT_2 = """
CREATE INDEX recordings_by_path ON recordings (json_extract(record, '$.path'));
CREATE INDEX recordings_by_digest ON recordings (json_extract(record, '$.digest'));
CREATE INDEX blocks_by_age ON blocks (zero + end) WHERE encoders IS NOT NULL;
-- Derived from the tokens of the IMU, which it outlives. A step is its time, as a double.
CREATE TABLE movements (
    block INTEGER PRIMARY KEY REFERENCES blocks ON DELETE CASCADE,
    steps BLOB NOT NULL, deviation REAL NOT NULL);
-- What was forgotten of each file, which is known only by hashes of its content and its path.
CREATE TABLE forgotten_parts (
    digest TEXT NOT NULL, path_hash TEXT NOT NULL, size INTEGER NOT NULL,
    zero REAL NOT NULL, start REAL NOT NULL, end REAL NOT NULL);
CREATE INDEX forgotten_by_digest ON forgotten_parts (digest);
CREATE INDEX forgotten_by_path ON forgotten_parts (path_hash);
"""
JOURNAL = Layout("journal", b"egoj", 2, _TABLES + SINCE_FORMAT_2, "Move it away.")

# A photo has no length, and lies in a period that begins with it.
IN_PERIOD = "zero + start < :until AND (zero + end > :since OR zero + start >= :since)"
OLDEST_FEATURES = "WHERE encoders IS NOT NULL ORDER BY zero + end"


def save_recording(db: sqlite3.Connection, recording: Recording) -> None:
    db.execute(
        "INSERT INTO recordings VALUES (?, ?, NULL)"
        " ON CONFLICT (id) DO UPDATE SET record = excluded.record",
        (recording.id, msgspec.json.encode(recording).decode()),
    )


def save_events(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", events)


def save_windows(
    db: sqlite3.Connection,
    recording: str,
    zero: float,
    windows: Sequence[EncodedWindow],
    encoders: str,
    spaces: Spaces | None = None,
) -> None:
    """Without `spaces`, the vectors are derived when they are first needed."""
    for own in _blocks(windows):
        spans = np.array([(window.start, window.end) for window in own], "<f8").tobytes()
        sensors = [sensor for sensor in SENSORS if sensor in own[0].tokens]
        block = db.execute(
            "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL)",
            (recording, zero, own[0].start, own[-1].end, spans, " ".join(sensors), encoders),
        ).lastrowid
        for sensor in sensors:
            data = codec.pack_tokens(sensor, [window.tokens[sensor] for window in own])
            db.execute("INSERT INTO tokens VALUES (?, ?, ?)", (block, sensor, data))
        if "imu" in sensors:
            save_movement(db, block or 0, own)
        if spaces:
            save_vectors(db, block or 0, own, spaces)


def save_vectors(
    db: sqlite3.Connection, block: int, windows: Sequence[EncodedWindow], spaces: Spaces
) -> None:
    made = iter(spaces.embed_all([window.tokens for window in windows if not window.vectors]))
    embedded = [window.vectors or next(made) for window in windows]
    db.execute("DELETE FROM vectors WHERE block = ?", (block,))
    for space, first in {space: v for each in embedded for space, v in each.items()}.items():
        data = codec.pack_vectors(np.array([each.get(space, 0 * first) for each in embedded]))
        db.execute("INSERT INTO vectors VALUES (?, ?, ?)", (block, space, data))
    db.execute("UPDATE blocks SET spaces = ? WHERE id = ?", (spaces.identity, block))


def save_movement(db: sqlite3.Connection, block: int, windows: Sequence[EncodedWindow]) -> None:
    steps, deviation = movement_in(windows)
    values = block, steps.astype("<f8").tobytes(), deviation
    db.execute("INSERT OR REPLACE INTO movements VALUES (?, ?, ?)", values)


def read_packed(db: sqlite3.Connection, block: int) -> list[tuple]:
    """A row for each sensor, or no rows once the block's features are gone."""
    query = "SELECT spans, sensor, data FROM blocks JOIN tokens ON block = id WHERE id = ?"
    return db.execute(query, (block,)).fetchall()


def unpacked(packed: Sequence[tuple], sensors: Sequence[Sensor] = SENSORS) -> list[EncodedWindow]:
    found: dict[tuple[float, float], dict] = defaultdict(dict)
    for spans, sensor, data in (row for row in packed if row[1] in sensors):
        pairs = np.frombuffer(spans, "<f8").reshape(-1, 2).tolist()
        for (start, end), tokens in zip(pairs, codec.unpack_tokens(sensor, data), strict=True):
            found[start, end][sensor] = tokens
    return [EncodedWindow(*span, tokens) for span, tokens in found.items()]


def cut_events(
    db: sqlite3.Connection,
    period: Period,
    recording: str | None = None,
    activity_ids: Container[str] | None = None,
) -> None:
    """An event that reaches past the period keeps what lies outside it."""
    own = "recording = :recording" if recording else "1"
    query = f"SELECT rowid, * FROM events WHERE {IN_PERIOD} AND {own}"
    rows = {
        row[0]: Event(*row[1:])
        for row in db.execute(query, period._asdict() | {"recording": recording})
    }
    rows = {n: e for n, e in rows.items() if activity_ids is None or e.activity_id in activity_ids}
    db.executemany("DELETE FROM events WHERE rowid = ?", [(number,) for number in rows])
    events = rows.values()
    parts = [event._replace(end=round(period.since - event.zero, 3)) for event in events]
    parts += [event._replace(start=round(period.until - event.zero, 3)) for event in events]
    save_events(db, [part for part in parts if part.end - part.start > 1e-3])


def erase(
    db: sqlite3.Connection, period: Period, recording: str | None = None, *, at_most: int = -1
) -> int:
    """Deletes all of the period, with each window that reaches into it. Returns a block count."""
    where = f"{IN_PERIOD} AND recording = coalesce(:recording, recording)"
    values = period._asdict() | {"recording": recording, "most": at_most}
    blocks = db.execute(
        f"SELECT id, recording, zero, start, end, encoders FROM blocks WHERE {where} LIMIT :most",
        values,
    ).fetchall()
    for block, owner, zero, start, end, encoders in blocks:
        since, until = period.since - zero, period.until - zero
        windows = unpacked(read_packed(db, block)) if start < since or end > until else []
        db.execute("DELETE FROM blocks WHERE id = ?", (block,))
        outside = [w for w in windows if w.start >= until or (w.end <= since and w.start < since)]
        save_windows(db, owner, zero, outside, encoders)
        drop_excerpts(db, owner, max(start, since), min(end, until))
    if len(blocks) != at_most:
        db.execute(f"DELETE FROM excerpts WHERE {where}", values)
        cut_events(db, period, recording)
        drop_empty_recordings(db)
    return len(blocks)


def drop_features(db: sqlite3.Connection, block: int) -> None:
    for table in ("tokens", "vectors"):
        db.execute(f"DELETE FROM {table} WHERE block = ?", (block,))
    db.execute("UPDATE blocks SET encoders = NULL, spans = x'' WHERE id = ?", (block,))


def drop_excerpts(db: sqlite3.Connection, recording: str, start: float, end: float) -> None:
    query = "DELETE FROM excerpts WHERE recording = ? AND start >= ? AND start < ?"
    db.execute(query, (recording, start, end))


def drop_empty_recordings(db: sqlite3.Connection) -> None:
    db.execute(
        "DELETE FROM recordings WHERE id NOT IN"
        " (SELECT recording FROM blocks UNION SELECT recording FROM events)"
    )


def trim(
    db: sqlite3.Connection, limit_bytes: int, *, sparing: Period | None = None, at_most: int = 64
) -> bool | None:
    """The oldest by the clock goes first, and the diary only after every feature and excerpt.

    True once it fits, False if it has come to the spared period, and None if there is more to do.
    """
    for _ in range(at_most):
        pages, free, size = (
            db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        if (pages - free) * size <= limit_bytes:
            return True
        query = f"SELECT id, recording, zero, start, end FROM blocks {OLDEST_FEATURES} LIMIT 1"
        if oldest := db.execute(query).fetchone():
            block, recording, zero, start, end = oldest
            if sparing and sparing.since <= zero + end <= sparing.until:
                return False
            drop_features(db, block)
            drop_excerpts(db, recording, start, end)
        elif not any(_drop_oldest_rows(db, table) for table in ("excerpts", "blocks", "events")):
            drop_empty_recordings(db)
            return True
    return None


def _drop_oldest_rows(db: sqlite3.Connection, table: str) -> int:
    first = f"SELECT rowid FROM {table} ORDER BY zero + end LIMIT 100"
    return db.execute(f"DELETE FROM {table} WHERE rowid IN ({first})").rowcount


def _blocks(windows: Sequence[EncodedWindow]) -> Iterator[list[EncodedWindow]]:
    """Runs of windows with no gap and the same sensors."""
    run: list[EncodedWindow] = []
    for window in (window for window in windows if window.tokens):
        is_break = run and (
            window.start > run[-1].end + 1e-3 or window.tokens.keys() != run[-1].tokens.keys()
        )
        if is_break or len(run) == BLOCK_WINDOWS:
            yield run
            run = []
        run.append(window)
    if run:
        yield run
