"""The log of changes, from which any one can be taken back.

A change adds examples and claims, and sets fields of activities. An activity is its changes' edits
applied in order. So undoing deletes a change and applies the others again, and the library is as it
would have been without that one.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timezone
from typing import Any, Literal

import msgspec
from msgspec.structs import asdict, replace

from egosense.errors import NotFound
from egosense.library import tables
from egosense.library.records import Example, Kind, StoredActivity, clean_track
from egosense.runtime.results import Record
from egosense.runtime.scoring.activity import Rules
from egosense.text import counted

Verb = Literal["added", "changed", "taught", "imported", "named", "moved", "joined", "split"]

# A line of the log names no more than this many things.
MOST_NAMED = 4
_NOT_SHOWN = ("defined", "times_disabled")


class Change(Record, tag="change", frozen=True):
    """A line of `activities changes --json`."""

    number: int
    utc: str
    summary: str
    example_ids: tuple[str, ...]


class NewChange:
    """A change that is being made, in an open transaction."""

    def __init__(self, db: sqlite3.Connection, verb: Verb) -> None:
        self.db = db
        self.utc = datetime.now(timezone.utc).isoformat(timespec="seconds")
        added = db.execute("INSERT INTO changes (utc, verb) VALUES (?, ?)", (self.utc, verb))
        self.number = added.lastrowid or 0
        self._tracks = {activity.track for activity in tables.all_activities(db)}

    def edit(self, activity: StoredActivity, /, **given: Any) -> StoredActivity:
        """Set fields of the activity or of its rules. None leaves one as it is."""
        fields = {key: value for key, value in given.items() if value is not None}
        if "track" in fields:
            fields["track"] = clean_track(fields["track"], self._tracks)
            self._tracks.add(fields["track"])
        if fields.get("enabled") is False:
            fields.setdefault("times_disabled", activity.times_disabled + 1)
        if activity.defined:
            # So that it outlives the change that made it.
            fields["defined"] = True
        edited = _with_fields(activity, fields)
        tables.save_activity(self.db, edited)
        save_edit(self.db, self.number, activity, fields)
        return edited


def fields_of(activity: StoredActivity) -> dict[str, Any]:
    """The edit that makes this activity from nothing."""
    fields = asdict(activity) | asdict(activity.rules)
    return {key: value for key, value in fields.items() if key not in ("id", "rules")}


def save_edit(
    db: sqlite3.Connection, number: int | None, activity: StoredActivity, fields: Mapping[str, Any]
) -> None:
    row = number, activity.id, activity.name, msgspec.json.encode(fields).decode()
    db.execute("INSERT INTO edits VALUES (?, ?, ?, ?)", row)


def exists(db: sqlite3.Connection, number: int) -> bool:
    return (number,) in db.execute("SELECT number FROM changes")


def take_back(
    db: sqlite3.Connection, number: int, examples: Sequence[Example], *, is_whole: bool
) -> None:
    """Unless it `is_whole`, the change stays for its other examples, and their activities."""
    if not exists(db, number):
        raise NotFound(f"There is no change {number}. `egosense activities changes` lists them.")
    tables.delete_examples(db, [example.id for example in examples])
    if is_whole:
        query = "SELECT activity_id FROM edits WHERE change = ?"
        edited = {key for (key,) in db.execute(query, (number,))}
        db.execute("DELETE FROM changes WHERE number = ?", (number,))
    else:
        left = db.execute("SELECT activity_id FROM examples WHERE lesson = ?", (number,))
        edited = {example.activity_id for example in examples} - {None, *(key for (key,) in left)}
    for key in edited:
        db.execute("DELETE FROM edits WHERE change = ? AND activity_id = ?", (number, key))
        _apply_edits(db, key)


def cut_claims(db: sqlite3.Connection, since: float, until: float) -> None:
    """Erases that span from the claims. A change that is left with nothing goes, with its names."""
    claims = tables.all_claims(db)
    db.execute("DELETE FROM claims")
    for claim in claims:
        before = replace(claim, until=min(claim.until, since))
        for part in (before, replace(claim, since=max(claim.since, until))):
            if part.since < part.until:
                tables.save_claim(db, part)
    left = tables.all_claims(db)
    hidden_before, hidden = ({key for c in each for key in c.hides} for each in (claims, left))
    tables.delete_examples(db, hidden_before - hidden)
    kept = {each.change for each in left} | {each.change for each in tables.stored_examples(db)}
    for number in {claim.change for claim in claims} - kept:
        take_back(db, number, [], is_whole=True)


def listed(db: sqlite3.Connection) -> list[Change]:
    """Those of which something is left, under the activities' present names."""
    names = {activity.id: activity.name for activity in tables.all_activities(db)}
    examples: dict[int, list[Example]] = defaultdict(list)
    for example in tables.stored_examples(db):
        examples[example.change].append(example)
    edits = defaultdict(list)
    for number, key, name, fields in db.execute("SELECT * FROM edits ORDER BY rowid"):
        edits[number].append((key, name, msgspec.json.decode(fields)))
    found, claims = [], {claim.change: claim for claim in tables.all_claims(db)}
    for number, utc, verb in db.execute("SELECT * FROM changes ORDER BY number"):
        own = examples[number]
        parts = _labels_in_words((names.get(each.activity_id or ""), each.kind) for each in own)
        taught = {example.activity_id for example in own}
        parts += [
            f"{name!r} ({_settings(fields)})" if verb == "changed" else repr(names[key])
            for key, name, fields in edits[number]
            if key not in taught
        ]
        if number in claims and verb != "taught":
            parts = [repr(name) if (name := claims[number].name) else "an episode"]
        if parts:
            more = f", and {len(parts) - MOST_NAMED} more" if parts[MOST_NAMED:] else ""
            summary = f"{verb} {', '.join(parts[:MOST_NAMED])}{more}"
            found.append(Change(number, utc, summary, tuple(example.id for example in own)))
    return found


def _labels_in_words(labels: Iterable[tuple[str | None, Kind]]) -> list[str]:
    """Such as "2 examples of 'tea'", for each activity and kind."""
    return [
        f"{counted(count, 'counter-example' if kind == 'counter' else 'example')} of "
        + ("the background" if name is None else repr(name))
        for (name, kind), count in Counter(labels).items()
    ]


def _settings(fields: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key} {msgspec.json.encode(value).decode()}"
        for key, value in fields.items()
        if key not in _NOT_SHOWN
    )


def _apply_edits(db: sqlite3.Connection, activity_id: str) -> None:
    query = "SELECT name, fields FROM edits WHERE activity_id = ? ORDER BY rowid"
    if not (edits := db.execute(query, (activity_id,)).fetchall()):
        db.execute("DELETE FROM activities WHERE id = ?", (activity_id,))
        return
    activity = StoredActivity(id=activity_id, name=edits[0][0], defined=False)
    for _, fields in edits:
        activity = _with_fields(activity, msgspec.json.decode(fields))
    tables.save_activity(db, activity)


def _with_fields(activity: StoredActivity, fields: Mapping[str, Any]) -> StoredActivity:
    values = fields_of(activity) | dict(fields)
    rules = {key: values.pop(key) for key in Rules.__struct_fields__}
    return msgspec.convert(values | {"id": activity.id, "rules": rules}, StoredActivity)
