"""Formats 1 and 2 had no log. Each call that taught, which they numbered, becomes a change."""

import sqlite3
from collections import defaultdict

import msgspec
from msgspec.structs import replace

from egosense.library import tables
from egosense.library.changes import fields_of, save_edit
from egosense.library.records import Example, StoredActivity
from egosense.runtime.tracks import TASK
from egosense.text import name_key

# Built in since format 3, as context. Before, an activity of such a name was the user's own.
_CONTEXT = {
    *("still", "moving about", "kitchen", "living room", "dining room", "bedroom", "bathroom"),
    *("hallway", "office", "workshop", "shop", "cafe", "gym", "street", "nature", "car"),
    "public transport",
}


def is_needed(db: sqlite3.Connection) -> bool:
    return not tables.has_table(db, "changes")


def add_log(db: sqlite3.Connection) -> None:
    # Another process may have got here first.
    if not is_needed(db):
        return
    for statement in tables.LOG_TABLES.split(";"):
        db.execute(statement)
    sets, taught_in = label_sets(db), defaultdict(set)
    for example in tables.stored_examples(db):
        row = example.change, example.created
        db.execute("INSERT OR IGNORE INTO changes VALUES (?, ?, 'taught')", row)
        tables.save_example(db, replace(example, label_set=sets.get(example.id)))
        taught_in[example.activity_id].add(example.change)
    numbers = {number for (number,) in db.execute("SELECT number FROM changes")}
    for record, made_by in db.execute("SELECT record, lesson FROM activities").fetchall():
        activity = with_its_events(msgspec.json.decode(record, type=StoredActivity))
        tables.save_activity(db, activity)
        fields = fields_of(activity)
        # The settings that a lesson changed, as they were until then.
        before = msgspec.json.decode(record).get("before_teaching") or {}
        changed_by = before.pop("lesson", None)
        if changed_by not in numbers:
            before = {}
        save_edit(db, made_by if made_by in numbers else None, activity, fields | before)
        if before:
            save_edit(db, changed_by, activity, {key: fields[key] for key in before})
        for number in sorted(taught_in[activity.id]):
            save_edit(db, number, activity, {"defined": activity.defined})


def with_its_events(activity: StoredActivity) -> StoredActivity:
    """One that the user called "car" or "still" stays a task, and does not turn into context."""
    is_taken = activity.defined and name_key(activity.name) in _CONTEXT
    return replace(activity, track=TASK) if is_taken else activity


def label_sets(db: sqlite3.Connection) -> dict[str, str]:
    """By example. A call that taught several activities read a label file or a folder."""
    calls: dict[int, list[Example]] = defaultdict(list)
    for example in tables.stored_examples(db):
        if example.kind == "example" and not example.place:
            calls[example.change].append(example)
    return {
        example.id: own[0].id
        for own in calls.values()
        if len({each.activity_id for each in own}) > 1
        for example in own
    }
