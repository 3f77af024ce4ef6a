"""The user's activities and examples."""

import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from egosense.errors import InputError, NotFound
from egosense.folders import home_folder
from egosense.library import tables
from egosense.library.database import IN_MEMORY, Database
from egosense.library.records import (
    BeforeTeaching,
    Example,
    Lesson,
    StoredActivity,
    clean_descriptions,
    clean_name,
)
from egosense.runtime.scoring.activity import Rules
from egosense.runtime.windows.packing import unpack_windows
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.names import SENSORS, Sensor

# Activities that teaching created, that were never edited, and that have no example left.
_DELETE_UNUSED = """DELETE FROM activities WHERE lesson IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM examples WHERE activity_id = activities.id)"""


class Removed(NamedTuple):
    """A deleted example's rows, from which it can be restored."""

    row: tuple
    tokens: list[tuple]


class LibraryStore:
    """Every change is one transaction. Names match in any letter case."""

    def __init__(self, path: Path | None = None) -> None:
        file = path or home_folder() / "library.sqlite"
        self.database = Database(file, tables.LIBRARY, create=True)
        # Where its journal is, if it has one.
        self.folder = None if path == IN_MEMORY else self.database.path.parent

    def revision(self) -> int:
        return self.database.revision()

    def activities(self) -> list[StoredActivity]:
        with self.database.reading() as db:
            return tables.all_activities(db)

    def find(self, name: str) -> StoredActivity | None:
        with self.database.reading() as db:
            return tables.find_activity(db, name)

    def add(
        self, name: str, descriptions: Sequence[str] = (), track: str | None = None
    ) -> StoredActivity:
        name, texts = clean_name(name), clean_descriptions(descriptions)
        with self.database.writing() as db:
            activity = _find_or_start(db, name)
            if activity.defined:
                raise InputError(
                    f"{activity.name!r} already exists. Teach it to add an example, or change it "
                    "with `egosense activities set`."
                )
            activity = replace(_defined(activity), name=name, descriptions=texts)
            activity = _on_track(db, activity, track)
            tables.save_activity(db, activity)
        return activity

    def configure(
        self,
        name: str,
        *,
        rules: Rules | None = None,
        enabled: bool | None = None,
        descriptions: Sequence[str] | None = None,
        use_words: bool | None = None,
        sounds: Sequence[str] | None = None,
        track: str | None = None,
        events: bool | None = None,
    ) -> StoredActivity:
        """Change one of the user's activities, or one of the bundle's."""
        with self.database.writing() as db:
            activity = replace(_find_or_start(db, name), before_teaching=None)
            activity = replace(activity, rules=rules or activity.rules)
            if enabled is not None:
                rules = replace(activity.rules, enabled=enabled)
                count = activity.times_disabled + (not enabled)
                activity = replace(activity, rules=rules, times_disabled=count)
            if descriptions is not None:
                texts = clean_descriptions(descriptions)
                activity = replace(activity, descriptions=texts, use_words=True)
            if use_words is not None:
                activity = replace(activity, use_words=use_words)
            if sounds is not None:
                activity = replace(activity, sounds=tuple(sounds))
            if events is not None:
                activity = replace(activity, events=events)
            activity = _on_track(db, activity, track)
            tables.save_activity(db, activity)
        return activity

    def rename(self, name: str, new_name: str) -> StoredActivity:
        new_name = clean_name(new_name)
        with self.database.writing() as db:
            activity = _require(db, name)
            if not activity.defined:
                raise InputError(f"{activity.name!r} is built in. Add your own under the new name.")
            other = tables.find_activity(db, new_name)
            if other and other.id != activity.id:
                raise InputError(f"{other.name!r} already exists. Choose another name.")
            activity = replace(activity, name=new_name)
            tables.save_activity(db, activity)
        return activity

    def remove(self, name: str) -> None:
        """Remove an activity with its examples."""
        with self.database.writing() as db:
            db.execute("DELETE FROM activities WHERE id = ?", (_require(db, name).id,))

    def examples(self) -> list[Example]:
        with self.database.reading() as db:
            return tables.all_examples(db)

    def store(
        self,
        lessons: Sequence[Lesson],
        encoders: Mapping[Sensor, str],
        *,
        use_words: bool = True,
        track: str | None = None,
    ) -> list[Example]:
        """Add examples, and the activities that are new. `undo` takes back the whole call.

        An activity has one answer for a place: repeating it adds nothing, and another hides it.
        """
        with self.database.writing() as db:
            number = tables.current_revision(db)
            examples = []
            for lesson in lessons:
                # Read once, and one at a time: a take may be waiting on disk.
                windows = list(lesson.take.windows)
                example = _new_example(
                    lesson, windows, _activity_for(db, lesson, number, use_words, track)
                )
                earlier = tables.answers_like(db, example)
                if earlier and earlier[0].kind == example.kind:
                    # It joins this call, or `undo` would take back some earlier teaching instead.
                    query = "UPDATE examples SET lesson = ? WHERE id = ?"
                    db.execute(query, (number, earlier[0].id))
                    examples.append(earlier[0])
                    continue
                tables.save_example(db, example, lesson=number)
                tables.save_tokens(db, example.id, windows, encoders)
                tables.save_tokens(db, example.id, list(lesson.take.nearby), _nearby(encoders))
                examples.append(example)
        return examples

    def remove_example(self, example_id: str, *, as_undo: bool = False) -> Removed:
        """`as_undo` is `undo` for this one example. Otherwise the answers that it hid go too."""
        with self.database.writing() as db:
            row = db.execute("SELECT * FROM examples WHERE id = ?", (example_id,)).fetchone()
            if row is None:
                raise NotFound(f"There is no example {example_id!r}. It may have been removed.")
            tokens = db.execute("SELECT * FROM tokens WHERE example_id = ?", row[:1]).fetchall()
            (example,) = tables.decoded([row[-1:]])
            if as_undo:
                _take_back(db, [example], row[2])
            else:
                hidden = tables.answers_like(db, example)
                tables.delete_examples(db, [each.id for each in (example, *hidden)])
        return Removed(row, tokens)

    def restore_example(self, removed: Removed) -> None:
        with self.database.writing() as db:
            owners = {None, *(activity.id for activity in tables.all_activities(db))}
            if removed.row[1] not in owners:
                raise InputError("The example's activity has been removed since.")
            db.execute("INSERT OR IGNORE INTO examples VALUES (?, ?, ?, ?)", removed.row)
            db.executemany("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?)", removed.tokens)

    def undo(self) -> list[Example]:
        """Take back the latest teaching, with any activity that it alone made."""
        with self.database.writing() as db:
            (number,) = db.execute("SELECT max(lesson) FROM examples").fetchone()
            if number is None:
                raise InputError("Nothing has been taught, so there is nothing to undo.")
            query = "SELECT record FROM examples WHERE lesson = ?"
            examples = tables.decoded(db.execute(query, (number,)))
            _take_back(db, examples, number)
            # An import also adds activities that have no example.
            db.execute(f"{_DELETE_UNUSED} AND lesson = ?", (number,))
        return examples

    def windows(self, example_id: str, encoders: Mapping[Sensor, str]) -> list[EncodedWindow]:
        """An example's tokens from these encoders. Another encoder's are never mixed in."""
        with self.database.reading() as db:
            stored = db.execute(
                "SELECT sensor, encoder, windows FROM tokens WHERE example_id = ?", (example_id,)
            ).fetchall()
        spans: dict[tuple[float, float], dict[Sensor, Tokens]] = defaultdict(dict)
        for sensor, encoder, data in stored:
            if encoders[sensor] == encoder:
                for window in unpack_windows(data):
                    spans[window.start, window.end].update(window.tokens)
        return [EncodedWindow(start, end, spans[start, end]) for start, end in sorted(spans)]

    def nearby(self, example_id: str, encoders: Mapping[Sensor, str]) -> list[EncodedWindow]:
        """The ordinary moments that were kept from around an example."""
        return self.windows(example_id, _nearby(encoders))

    def cached_vectors(self, example_ids: Sequence[str], spaces: str) -> dict[str, bytes]:
        """The cached vectors of these examples, for the embedding spaces with this identity."""
        query = "SELECT vectors FROM vectors WHERE example_id = ? AND spaces = ?"
        with self.database.reading() as db:
            return {
                key: data for key in example_ids for (data,) in db.execute(query, (key, spaces))
            }

    def cache_vectors(self, by_example: Mapping[str, bytes], spaces: str) -> None:
        if not by_example:
            return
        # This only saves time, so a full or read-only disk must not stop recognition.
        with suppress(InputError), self.database.writing(is_change=False) as db:
            db.executemany(
                "INSERT OR REPLACE INTO vectors SELECT id, ?, ? FROM examples WHERE id = ?",
                [(spaces, data, key) for key, data in by_example.items()],
            )

    def add_tokens(
        self, example_id: str, windows: Sequence[EncodedWindow], encoders: Mapping[Sensor, str]
    ) -> None:
        """Keep a new encoder's tokens beside an example's old ones."""
        with self.database.writing(is_change=False) as db:
            tables.save_tokens(db, example_id, windows, encoders)


def _take_back(db: sqlite3.Connection, examples: Sequence[Example], number: int) -> None:
    tables.delete_examples(db, [example.id for example in examples])
    db.executemany(f"{_DELETE_UNUSED} AND id = ?", {(each.activity_id,) for each in examples})
    left = db.execute("SELECT activity_id FROM examples WHERE lesson = ?", (number,)).fetchall()
    for activity in tables.all_activities(db):
        before = activity.before_teaching
        if before and before.lesson == number and (activity.id,) not in left:
            rules = replace(activity.rules, enabled=before.enabled)
            activity = replace(activity, use_words=before.use_words, defined=before.defined)
            tables.update_activity(db, replace(activity, rules=rules, before_teaching=None))


def _nearby(encoders: Mapping[Sensor, str]) -> dict[Sensor, str]:
    """The encoder names under which a take's surroundings are stored, beside the take."""
    return {sensor: f"{identity} nearby" for sensor, identity in encoders.items()}


def _require(db: sqlite3.Connection, name: str) -> StoredActivity:
    if activity := tables.find_activity(db, name):
        return activity
    raise InputError(f"Your library has no {name!r}. `egosense activities list` shows what it has.")


def _find_or_start(db: sqlite3.Connection, name: str) -> StoredActivity:
    if found := tables.find_activity(db, name):
        return found
    name = clean_name(name)
    return StoredActivity(id=tables.free_id(db, name), name=name, defined=False)


def _on_track(
    db: sqlite3.Connection, activity: StoredActivity, track: str | None
) -> StoredActivity:
    return activity if track is None else replace(activity, track=tables.known_track(db, track))


def _defined(activity: StoredActivity) -> StoredActivity:
    """Disabling a built-in activity must not silence the user's own of that name."""
    if activity.defined:
        return activity
    return replace(activity, defined=True, rules=replace(activity.rules, enabled=True))


def _activity_for(
    db: sqlite3.Connection, lesson: Lesson, number: int, use_words: bool, track: str | None
) -> str | None:
    """The id of the lesson's activity, which is created or changed as the lesson needs."""
    if lesson.name is None:
        return None
    found = tables.find_activity(db, lesson.name)
    before = found or _find_or_start(db, lesson.name)
    after = _defined(before) if lesson.kind == "example" else before
    after = _on_track(db, replace(after, use_words=after.use_words and use_words), track)
    if not found:
        tables.save_activity(db, after, lesson=number)
    elif after != found:
        earlier = BeforeTeaching(number, found.use_words, found.defined, found.rules.enabled)
        # Several lessons of one call may each change it.
        if found.before_teaching and found.before_teaching.lesson == number:
            earlier = found.before_teaching
        tables.update_activity(db, replace(after, before_teaching=earlier))
    return after.id


def _new_example(lesson: Lesson, windows: list[EncodedWindow], activity_id: str | None) -> Example:
    return Example(
        id=secrets.token_hex(6),
        activity_id=activity_id,
        kind=lesson.kind,
        created=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        seconds=round(windows[-1].end - windows[0].start, 3),
        sensors=tuple(name for name in SENSORS if any(name in w.tokens for w in windows)),
        origin=lesson.take.origin,
        place=lesson.take.place,
        label_set=lesson.label_set,
    )
