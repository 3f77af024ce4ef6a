"""The user's activities and examples."""

import hashlib
import secrets
import sqlite3
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from egosense.errors import InputError, NotFound
from egosense.folders import home_folder
from egosense.library import changes, migration, tables
from egosense.library.changes import Change, NewChange
from egosense.library.database import IN_MEMORY, Database
from egosense.library.records import (
    Claim,
    Example,
    Lesson,
    StoredActivity,
    Take,
    clean_descriptions,
    clean_name,
)
from egosense.runtime.scoring.activity import Rules
from egosense.runtime.windows.packing import pack_windows, unpack_windows
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.names import SENSORS, Sensor
from egosense.text import name_key

# Removed examples that stay in memory, so that the dashboard can put one back.
MOST_RESTORABLE = 20


class LibraryStore:
    """Every change is one transaction. Names match in any letter case."""

    def __init__(self, path: Path | None = None) -> None:
        file = path or home_folder() / "library.sqlite"
        self.database = Database(file, tables.LIBRARY, create=True)
        # Where its journal is, if it has one.
        self.folder = None if path == IN_MEMORY else self.database.path.parent
        self._removed: deque[tuple[Example, list[tuple]]] = deque(maxlen=MOST_RESTORABLE)
        # An old library on a full or read-only disk can still be read.
        with suppress(InputError):
            self._upgrade()

    def revision(self) -> int:
        return self.database.revision()

    def activities(self) -> list[StoredActivity]:
        with self.database.reading() as db:
            return tables.all_activities(db)

    def find(self, name: str) -> StoredActivity | None:
        with self.database.reading() as db:
            return tables.find_activity(db, name)

    def new_names(self, earlier: Sequence[StoredActivity]) -> dict[str, str]:
        """For slow work: by `name_key`, what each activity of an earlier listing is called now."""
        names = {activity.id: activity.name for activity in self.activities()}
        return {name_key(each.name): names[each.id] for each in earlier if each.id in names}

    def add(
        self, name: str, descriptions: Sequence[str] = (), track: str | None = None
    ) -> StoredActivity:
        """One of the bundle's becomes the user's own, and keeps its settings."""
        name, texts = clean_name(name), clean_descriptions(descriptions)
        with self.changing("added") as change:
            activity = _find_or_start(change.db, name)
            if activity.defined:
                raise InputError(
                    f"{activity.name!r} already exists. Teach it to add an example, or change it "
                    "with `egosense activities set`."
                )
            return change.edit(
                activity, name=name, defined=True, descriptions=texts or None, track=track
            )

    def configure(self, *names: str, rules: Rules | None = None, **fields: Any) -> None:
        """Set fields of `StoredActivity` or of its rules, in the user's or the bundle's."""
        with self.changing("changed") as change:
            for name in names:
                change.edit(
                    _find_or_start(change.db, name), **(asdict(rules) if rules else {}) | fields
                )

    def remove(self, name: str, *, then_disable: str | None = None) -> None:
        """Erase it, its examples and its history. `then_disable` is the bundle's one beneath it."""
        with self.changing("changed") as change:
            change.db.execute(
                "DELETE FROM activities WHERE id = ?", (_require(change.db, name).id,)
            )
            if then_disable:
                change.edit(_find_or_start(change.db, then_disable), enabled=False)

    def examples(self, *, with_hidden: bool = False) -> list[Example]:
        with self.database.reading() as db:
            return tables.stored_examples(db) if with_hidden else tables.all_examples(db)

    def claims(self) -> list[Claim]:
        with self.database.reading() as db:
            return tables.all_claims(db)

    def forget_claims(self, since: float, until: float) -> None:
        """A claim keeps what lies outside the span. Examples that were taught with it stay."""
        if any(claim.since < until and claim.until > since for claim in self.claims()):
            with self.database.writing() as db:
                changes.cut_claims(db, since, until)

    def store(
        self,
        lessons: Sequence[Lesson],
        encoders: Mapping[Sensor, str],
        *,
        use_words: bool = True,
        track: str | None = None,
        verb: changes.Verb = "taught",
        claims: Sequence[Claim] = (),
    ) -> list[Example]:
        """Add examples, claims and the activities that are new, as one change."""
        with self.changing(verb) as change:
            ids: dict[str | None, str | None] = {None: None}
            shown = {lesson.name for lesson in lessons if lesson.kind == "example"}
            examples = []
            for lesson in lessons:
                if lesson.name is not None and lesson.name not in ids:
                    ids[lesson.name] = change.edit(
                        _find_or_start(change.db, lesson.name),
                        defined=True if lesson.name in shown else None,
                        use_words=None if use_words else False,
                        track=track,
                    ).id
                examples.append(_save(change, lesson, ids[lesson.name], encoders))
            for claim in claims:
                key = None
                if claim.name is not None:
                    own_track = None if claim.withdraws else track
                    key = change.edit(_find_or_start(change.db, claim.name), track=own_track).id
                tables.save_claim(change.db, replace(claim, activity_id=key, change=change.number))
        return examples

    def remove_example(self, example_id: str) -> None:
        """Erase it, with the earlier labels of its span that it hid."""
        with self.database.writing() as db:
            stored = tables.stored_examples(db)
            example = _with_id(stored, example_id)
            query = "SELECT * FROM tokens WHERE example_id = ?"
            self._removed.append((example, db.execute(query, (example_id,)).fetchall()))
            tables.delete_examples(db, [e.id for e in stored if e.subject == example.subject])

    def restore_example(self, example_id: str) -> None:
        """Put back one of the last few that this object removed."""
        found = next((each for each in self._removed if each[0].id == example_id), None)
        if found is None:
            raise NotFound("That example can no longer be put back.")
        example, tokens = found
        with self.database.writing() as db:
            if example.activity_id not in {None, *(a.id for a in tables.all_activities(db))}:
                raise InputError("The example's activity has been removed since.")
            if not changes.exists(db, example.change):
                raise InputError("The teaching that added the example has been undone since.")
            tables.save_example(db, example)
            db.executemany("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?)", tokens)

    @contextmanager
    def changing(self, verb: changes.Verb) -> Iterator[NewChange]:
        """One transaction, and one line of the log."""
        self._upgrade()
        with self.database.writing() as db:
            yield NewChange(db, verb)

    def changes(self) -> list[Change]:
        """Oldest first."""
        self._upgrade()
        with self.database.reading() as db:
            return changes.listed(db)

    def latest_lesson(self) -> list[Example]:
        return _latest_lesson(self.examples(with_hidden=True))

    def undo(self, number: int | None = None, *, example_id: str | None = None) -> list[Example]:
        """Take back a change, or one example's part of one. The default is the latest teaching."""
        self._upgrade()
        with self.database.writing() as db:
            stored = tables.stored_examples(db)
            if example_id is not None:
                number = _with_id(stored, example_id).change
            elif number is None:
                number = _latest_lesson(stored)[0].change
            taken = [e for e in stored if e.change == number and example_id in (None, e.id)]
            changes.take_back(db, number, taken, is_whole=example_id is None)
        return taken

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

    def copies(self, example_id: str, encoders: Mapping[Sensor, str]) -> list[EncodedWindow]:
        """An example's noisy and quiet copies, in the order in which they were made."""
        with self.database.reading() as db:
            stored = db.execute(
                "SELECT windows FROM tokens WHERE example_id = ? AND encoder = ?",
                (example_id, _copies(encoders)["audio"]),
            ).fetchall()
        return [window for (data,) in stored for window in unpack_windows(data)]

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

    def add_tokens(self, example_id: str, take: Take, encoders: Mapping[Sensor, str]) -> None:
        """Keep a new encoder's tokens beside an example's old ones."""
        with self.database.writing(is_change=False) as db:
            tables.save_tokens(db, example_id, take.windows, encoders)
            tables.save_tokens(db, example_id, take.copies, _copies(encoders))

    def renew_sound(self, example_id: str, take: Take, encoders: Mapping[Sensor, str]) -> None:
        """Put tokens that hold more in the place of an example's sound."""
        with self.database.writing(is_change=False) as db:
            db.execute(
                "UPDATE tokens SET windows = ? WHERE example_id = ? AND sensor = ? AND encoder = ?",
                (pack_windows(take.windows), example_id, "audio", encoders["audio"]),
            )
            tables.save_tokens(db, example_id, take.copies, _copies(encoders))

    def _upgrade(self) -> None:
        with self.database.reading() as db:
            is_old = not tables.has_table(db, "claims")
        if is_old:
            with self.database.writing() as db:
                migration.add_log(db)
                db.execute(tables.CLAIMS_TABLE)


def _with_id(examples: Sequence[Example], example_id: str) -> Example:
    if found := next((each for each in examples if each.id == example_id), None):
        return found
    raise NotFound(f"There is no example {example_id!r}. It may have been removed.")


def _latest_lesson(stored: Sequence[Example]) -> list[Example]:
    if not stored:
        raise InputError("Nothing has been taught, so there is nothing to undo.")
    return [example for example in stored if example.change == stored[-1].change]


def _nearby(encoders: Mapping[Sensor, str]) -> dict[Sensor, str]:
    """The encoder names under which a take's surroundings are stored, beside the take."""
    return {sensor: f"{identity} nearby" for sensor, identity in encoders.items()}


def _copies(encoders: Mapping[Sensor, str]) -> dict[Sensor, str]:
    return {"audio": f"{encoders['audio']} copies"} if "audio" in encoders else {}


def _require(db: sqlite3.Connection, name: str) -> StoredActivity:
    if activity := tables.find_activity(db, name):
        return activity
    raise InputError(f"Your library has no {name!r}. `egosense activities list` shows what it has.")


def _find_or_start(db: sqlite3.Connection, name: str) -> StoredActivity:
    if found := tables.find_activity(db, name):
        return found
    name = clean_name(name)
    return StoredActivity(id=tables.free_id(db, name), name=name, defined=False)


def _save(
    change: NewChange, lesson: Lesson, activity_id: str | None, encoders: Mapping[Sensor, str]
) -> Example:
    # Read once, and one at a time: a take may be waiting on disk.
    take, windows = lesson.take, list(lesson.take.windows)
    example = Example(
        id=secrets.token_hex(6),
        activity_id=activity_id,
        kind=lesson.kind,
        created=change.utc,
        seconds=round(windows[-1].end - windows[0].start, 3),
        sensors=tuple(name for name in SENSORS if any(name in w.tokens for w in windows)),
        origin=take.origin,
        place=take.place,
        label_set=lesson.label_set,
        digest=hashlib.sha256(pack_windows(windows)).hexdigest()[:16] if take.origin else None,
        change=change.number,
    )
    tables.save_example(change.db, example)
    tables.save_tokens(change.db, example.id, windows, encoders)
    tables.save_tokens(change.db, example.id, list(take.nearby), _nearby(encoders))
    if lesson.kind == "example":
        tables.save_tokens(change.db, example.id, list(take.copies), _copies(encoders))
    return example
