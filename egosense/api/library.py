"""Everything that a user can do with a library. The commands and the routes call this.

Teaching's modules are imported on use, since they would double the time of `activities list`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from egosense.api.arguments import (
    DEFAULT_READING,
    AnyPath,
    Duration,
    Texts,
    converted,
    listed,
    path_of,
    seconds_of,
    sensors_of,
)
from egosense.api.bundles import choose_bundle, users_bundle
from egosense.errors import InputError, NotFound
from egosense.library import transfer
from egosense.library.activities import list_activities
from egosense.library.changes import Change
from egosense.library.database import IN_MEMORY
from egosense.library.records import Example, Kind, check_label, clean_descriptions, clean_name
from egosense.library.store import LibraryStore
from egosense.runtime.results import Record
from egosense.runtime.scoring.activity import Activity, Rules
from egosense.runtime.scoring.vectors import SENSOR_OF
from egosense.runtime.sounds.names import SoundNames
from egosense.runtime.sounds.yamnet import stored_yamnet
from egosense.sensors.names import SENSORS, Sensor
from egosense.sensors.options import SourceOptions
from egosense.text import name_key

if TYPE_CHECKING:
    from egosense.library.catalog import Catalog
    from egosense.library.teaching import Feedback
    from egosense.runtime.embedding.model import Model


class ActivityInfo(Record, frozen=True, kw_only=True):
    """A line of `activities list --json`."""

    id: str
    name: str
    origin: str
    examples: int
    # Those that its examples, or the bundle, know it by.
    sensors: tuple[Sensor, ...]
    words: bool
    hears: tuple[str, ...]
    descriptions: tuple[str, ...]
    threshold: float
    min_seconds: float
    cooldown_seconds: float
    enabled: bool
    track: str
    # Context, such as a place, gives none.
    events: bool
    # Whether the user added or taught it. Any other can only be disabled.
    removable: bool


class ExampleInfo(Example, Record, frozen=True, kw_only=True):
    """A line of `activities examples --json`. Background has no activity."""

    activity: str | None


class Library:
    """The user's own, or the one in a file, or with ":memory:" one that is stored nowhere."""

    def __init__(
        self,
        path: AnyPath | LibraryStore | None = None,
        *,
        bundle: AnyPath | None = None,
        backend: str = "auto",
    ) -> None:
        self.bundle, self.backend = path_of(bundle), backend
        self.store = path if isinstance(path, LibraryStore) else LibraryStore(path_of(path))
        self._catalog: Catalog | None = None

    @classmethod
    def in_use_by(cls, catalog: "Catalog") -> "Library":
        """As a run sees it: with the run's bundle, and only the activities that the run named."""
        library = cls(catalog.library)
        library._catalog = catalog
        return library

    def activities(self) -> list[ActivityInfo]:
        """The library's, then the bundle's."""
        return self._describe(self._catalog.only if self._catalog else None)

    def activity(self, name: str) -> ActivityInfo:
        return _named(self.activities(), name)

    def add(self, name: str, descriptions: Texts = (), *, track: str | None = None) -> ActivityInfo:
        """An activity known by words alone."""
        return self._describe([self.store.add(name, listed(descriptions), track).name])[0]

    def change(
        self,
        activity: str,
        /,
        *,
        name: str | None = None,
        enabled: bool | None = None,
        threshold: float | None = None,
        min_seconds: float | None = None,
        cooldown_seconds: float | None = None,
        descriptions: Texts | None = None,
        use_words: bool | None = None,
        hears: Texts | None = None,
        track: str | None = None,
        events: bool | None = None,
    ) -> ActivityInfo:
        """What is left out stays as it is. If any value is refused, nothing changes."""
        old = self.activity(activity).name
        numbers = {
            "threshold": threshold,
            "min_seconds": min_seconds,
            "cooldown_seconds": cooldown_seconds,
        }
        flags = {"enabled": enabled, "use_words": use_words, "events": events}
        fields: dict[str, Any] = {
            k: converted(v, float, k) for k, v in numbers.items() if v is not None
        }
        # Refuses a number that is out of range.
        Rules(**fields)
        fields |= {k: converted(v, bool, k) for k, v in flags.items() if v is not None}
        if descriptions is not None:
            fields["descriptions"] = clean_descriptions(listed(descriptions))
            fields.setdefault("use_words", True)
        if hears is not None:
            fields["sounds"] = self._sound_classes(listed(hears))
        if name is not None and name != old:
            self._require_own(old, "renamed")
            fields["name"] = clean_name(name)
        self.store.configure(old, track=track, **fields)
        return self._describe([fields.get("name", old)])[0]

    def enable(self, *names: str, built_in: bool = False, enabled: bool = True) -> list[str]:
        """Several as one change. `built_in` adds all the bundle's own. It gives their names."""
        activities = self.activities()
        chosen = [_named(activities, name).name for name in names]
        chosen += [each.name for each in activities if built_in and each.origin != "library"]
        if not (chosen := list(dict.fromkeys(chosen))):
            raise InputError("Name some activities, or give --built-in.")
        self.store.configure(*chosen, enabled=converted(enabled, bool, "enabled"))
        return chosen

    def remove(self, name: str) -> None:
        """Erase it with its examples, for good. A built-in one that was taught stays disabled."""
        self._require_own(name, "removed")
        (activity,) = self._listed([name])
        self.store.remove(name, then_disable=activity.bundled.name if activity.bundled else None)

    def examples(self, name: str | None = None) -> list[ExampleInfo]:
        """Oldest first, with counter-examples. With no name, all of them and the background."""
        wanted = None if name is None else self.activity(name).id
        describe = self._example_describer()
        return [describe(e) for e in self.store.examples() if wanted in (None, e.activity_id)]

    def remove_example(self, example_id: str) -> None:
        self.store.remove_example(example_id)

    def changes(self) -> list[Change]:
        """What was taught, added, changed and imported, oldest first."""
        return self.store.changes()

    def latest_lesson(self) -> list[ExampleInfo]:
        """The examples that `undo` would take back."""
        return list(map(self._example_describer(), self.store.latest_lesson()))

    def undo(self, change: Change | int | None = None) -> list[ExampleInfo]:
        """Take back any change, or else the latest teaching. It gives the examples that went."""
        number = change.number if isinstance(change, Change) else change
        describe = self._example_describer()
        taken = self.store.undo(None if number is None else converted(number, int, "A change"))
        return list(map(describe, taken))

    def teach(
        self,
        name: str | None,
        *sources: AnyPath,
        kind: Kind = "example",
        start: Duration | None = None,
        end: Duration | None = None,
        sensors: Texts = SENSORS,
        use_words: bool = True,
        track: str | None = None,
        reading: SourceOptions = DEFAULT_READING,
        on_error: Callable[[InputError], None] | None = None,
    ) -> list["Feedback"]:
        """An example from each source. If one is bad none is taught, unless `on_error` takes it."""
        from egosense.api.teaching import FileTeacher, spans_of_sources

        check_label(name, kind)
        if not sources:
            raise InputError("Give a recording to teach from.")
        spans = spans_of_sources(
            name, map(str, sources), reading, seconds_of(start), seconds_of(end)
        )
        teacher = FileTeacher(kind, sensors_of(sensors), use_words, track, reading, on_error)
        return teacher.teach(spans, self.store, self.load_model, in_bulk=False)

    def teach_set(
        self,
        labelled: AnyPath,
        *,
        split: str = "train",
        kind: Kind = "example",
        sensors: Texts = SENSORS,
        use_words: bool = True,
        track: str | None = None,
        reading: SourceOptions = DEFAULT_READING,
        on_error: Callable[[InputError], None] | None = None,
    ) -> list["Feedback"]:
        """A folder with a subfolder for each activity, or one split of a manifest."""
        from egosense.api.teaching import FileTeacher, spans_of_set

        check_label("any", kind)
        spans = spans_of_set(Path(labelled).expanduser(), split, reading)
        teacher = FileTeacher(kind, sensors_of(sensors), use_words, track, reading, on_error)
        return teacher.teach(spans, self.store, self.load_model, in_bulk=True)

    def export(self, path: AnyPath, *, force: bool = False, with_paths: bool = False) -> None:
        """To one file, which is itself a library."""
        target = Path(path).expanduser()
        transfer.export_library(self.store, target, overwrite=force, with_paths=with_paths)

    def merge(self, path: AnyPath) -> tuple[int, int]:
        """Add what another library's file has, and say how many activities and examples are new."""
        return transfer.import_library(self.store, Path(path).expanduser())

    def load_model(self, threads: int | None = None, *, low_latency: bool = False) -> "Model":
        from egosense.runtime.embedding.model import Model

        return Model(choose_bundle(self.bundle), self.backend, threads, low_latency=low_latency)

    def _listed(self, only: Sequence[str] | None) -> list[Activity]:
        bundle = self._catalog.model.bundle if self._catalog else users_bundle(self.bundle)
        return list_activities(bundle, self.store, only, sound_classes=self._sounds)

    def _describe(self, only: Sequence[str] | None) -> list[ActivityInfo]:
        examples = defaultdict(list)
        for example in self.store.examples():
            if example.kind == "example":
                examples[example.activity_id].append(example)
        own = {activity.id for activity in self.store.activities() if activity.defined}
        return [_info(e, examples[e.id], e.id in own) for e in self._listed(only)]

    def _example_describer(self) -> Callable[[Example], ExampleInfo]:
        names = {activity.id: activity.name for activity in self.store.activities()}
        return lambda e: ExampleInfo(activity=names.get(e.activity_id or ""), **structs.asdict(e))

    @cached_property
    def _sounds(self) -> Sequence[str]:
        return stored.index.class_names if (stored := stored_yamnet()) else ()

    def _sound_classes(self, texts: Sequence[str]) -> list[str]:
        if not self._sounds:
            raise InputError("--hears needs YAMNet. Run `egosense models add yamnet` first.")
        names = SoundNames(self._sounds)
        return [names.find_class(text) for text in texts if text.strip().lower() != "nothing"]

    def _require_own(self, name: str, verb: str) -> None:
        if not ((stored := self.store.find(name)) and stored.defined):
            raise InputError(
                f"{self.activity(name).name!r} is not in your library, so it cannot be {verb}. "
                "Disable it instead."
            )


def library_of(
    given: Library | AnyPath | None,
    bundle: AnyPath | None,
    backend: str | None,
    *,
    must_exist: bool = False,
) -> Library:
    """A `Library` brings its own bundle and backend, unless others are given."""
    if isinstance(given, Library):
        return Library(given.store, bundle=bundle or given.bundle, backend=backend or given.backend)
    if must_exist and (path := path_of(given)) and path != IN_MEMORY and not path.is_file():
        raise InputError(f"There is no library {path}. Check the path.")
    return Library(given, bundle=bundle, backend=backend or "auto")


def _named(activities: Sequence[ActivityInfo], name: str) -> ActivityInfo:
    for activity in activities:
        if name_key(activity.name) == name_key(name):
            return activity
    raise NotFound(f"There is no activity {name!r}. `egosense activities list` shows them.")


def _info(activity: Activity, examples: Sequence[Example], is_own: bool) -> ActivityInfo:
    shown: set[Sensor | None] = {sensor for example in examples for sensor in example.sensors}
    if activity.bundled:
        shown |= {SENSOR_OF.get(space) for space in activity.bundled.prototypes}
    return ActivityInfo(
        id=activity.id,
        name=activity.name,
        origin=activity.origin,
        examples=len(examples),
        sensors=tuple(s for s in SENSORS if s in shown or (s == "imu" and activity.motion)),
        words=bool(activity.wordings),
        hears=activity.sounds,
        descriptions=activity.descriptions,
        removable=is_own,
        track=activity.track,
        events=not activity.is_context,
        **structs.asdict(activity.rules),
    )
