"""From a journal of format 1 to today's, inside one transaction."""

import sqlite3
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import msgspec

from egosense.journal import spans, tables
from egosense.journal.records import Event, Recording
from egosense.runtime.windows.schedule import Span

# Two events of one activity are merged if the pause between them is, in seconds, at most
# clip(PAUSE_SHARE × their total length, SHORT_PAUSE, LONG_PAUSE).
PAUSE_SHARE, SHORT_PAUSE, LONG_PAUSE = 0.25, 3.0, 60.0


def is_current(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'forgotten_parts'").fetchone())


def upgrade(db: sqlite3.Connection) -> None:
    """Unless another process got here first."""
    if is_current(db):
        return
    for statement in (
        "ALTER TABLE events ADD COLUMN track TEXT",
        *tables.SINCE_FORMAT_2.split(";"),
    ):
        db.execute(statement)
    for record, read_until in db.execute("SELECT record, read_until FROM recordings").fetchall():
        recording = msgspec.json.decode(record, type=Recording)
        query = "SELECT start, end FROM blocks WHERE recording = ?"
        kept = spans.union(db.execute(query, (recording.id,)))
        _join_events(db, recording.id, kept)
        if read_until:
            _note_forgotten(db, recording, kept, read_until)


def _note_forgotten(
    db: sqlite3.Connection, file: Recording, kept: Sequence[Span], read_until: float
) -> None:
    """Format 1 did not remember what was forgotten. That is among the gaps in what was read."""
    for start, end in spans.without([(0.0, min(read_until, file.seconds))], kept):
        if end - start >= 1:
            values = file.digest, file.path_hash, file.size, file.began, start, end
            db.execute("INSERT INTO forgotten_parts VALUES (?, ?, ?, ?, ?, ?)", values)


def _join_events(db: sqlite3.Connection, recording: str, kept: Sequence[Span]) -> None:
    """Format 1 stored fragments, which its diary joined, though never across a gap."""
    breaks = [(before[1] + after[0]) / 2 for before, after in pairwise(kept)]
    together = defaultdict(list)
    for row in db.execute("SELECT * FROM events WHERE recording = ?", (recording,)):
        event = Event(*row)
        together[event.zero, bisect(breaks, (event.start + event.end) / 2)].append(event)
    db.execute("DELETE FROM events WHERE recording = ?", (recording,))
    tables.save_events(db, [event for own in together.values() for event in _joined(own)])


def _joined(events: Iterable[Event]) -> list[Event]:
    """Merged over short pauses that no other activity fills."""
    # Those that touch are merged first, so that a pause is weighed against their whole length.
    return _merged(_merged(sorted(events, key=lambda event: event.start), share=0), PAUSE_SHARE)


def _merged(events: Sequence[Event], share: float) -> list[Event]:
    entries: list[Event] = []
    latest: dict[str, int] = {}
    for event in events:
        if (row := latest.get(event.activity_id)) is not None:
            last = entries[row]
            pause, around = event.start - last.end, last.end - last.start + event.end - event.start
            longest = min(max(share * around, SHORT_PAUSE), LONG_PAUSE) if share else 0
            if pause <= 1e-3 or (
                pause <= longest and _filled(entries[row + 1 :], last, event) < pause / 2
            ):
                end, score = max(last.end, event.end), max(last.score, event.score)
                entries[row] = last._replace(end=end, score=score)
                continue
        latest[event.activity_id] = len(entries)
        entries.append(event)
    return entries


def _filled(others: Sequence[Event], before: Event, after: Event) -> float:
    """The seconds between `before` and `after` that the other events cover."""
    return sum(max(min(each.end, after.start) - max(each.start, before.end), 0) for each in others)
