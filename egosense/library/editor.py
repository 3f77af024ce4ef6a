"""Seeing and changing activities, for Python, the commands and HTTP alike. It loads no model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

from msgspec import ValidationError, convert, structs

from egosense.errors import InputError, NotFound
from egosense.library.entries import ActivityEntry, list_entries
from egosense.library.records import Example, clean_descriptions, clean_track
from egosense.library.store import LibraryStore
from egosense.runtime.bundle import Bundle
from egosense.runtime.results import Record
from egosense.runtime.scoring.activity import Rules
from egosense.runtime.scoring.vectors import SENSOR_OF
from egosense.runtime.sounds.names import SoundNames
from egosense.runtime.sounds.yamnet import stored_yamnet
from egosense.sensors.names import SENSORS, Sensor
from egosense.text import name_key

# One string stands for a list of one.
Texts = str | Sequence[str]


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


class ExampleInfo(Example, Record, frozen=True, kw_only=True):
    """A line of `activities examples --json`. Background has no activity."""

    activity: str | None


class Editor:
    def __init__(
        self,
        store: LibraryStore,
        bundle: Callable[[], Bundle | None],
        only: Sequence[str] | None = None,
    ) -> None:
        self.store, self._bundle, self._only = store, bundle, only

    def activities(self) -> list[ActivityInfo]:
        """The library's, then the bundle's."""
        return self._list(self._only)

    def activity(self, name: str) -> ActivityInfo:
        for activity in self.activities():
            if name_key(activity.name) == name_key(name):
                return activity
        raise NotFound(f"There is no activity {name!r}. `egosense activities list` shows them.")

    def add(self, name: str, descriptions: Texts = (), *, track: str | None = None) -> ActivityInfo:
        """An activity known by words alone."""
        return self._list([self.store.add(name, listed(descriptions), track).name])[0]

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
        old = self.activity(activity)
        given = {
            "enabled": enabled,
            "threshold": threshold,
            "min_seconds": min_seconds,
            "cooldown_seconds": cooldown_seconds,
        }
        values = {key: getattr(old, key) if new is None else new for key, new in given.items()}
        try:
            # By way of text, so that "0.7", "false" and NumPy's numbers all mean what they say.
            rules = convert({key: str(value) for key, value in values.items()}, Rules, strict=False)
            events = None if events is None else convert(str(events), bool, strict=False)
        except ValidationError as error:
            raise InputError(f"Cannot change {old.name!r}: {error}.") from error
        texts = None if descriptions is None else clean_descriptions(listed(descriptions))
        sounds = None if hears is None else self._sound_classes(listed(hears))
        track = None if track is None else clean_track(track, ())
        current = old.name
        if name not in (None, current):
            current = self.store.rename(self._own(current, "renamed"), name or "").name
        self.store.configure(
            current,
            rules=rules,
            enabled=None if enabled is None else rules.enabled,
            descriptions=texts,
            use_words=use_words,
            sounds=sounds,
            track=track,
            events=events,
        )
        return self._list([current])[0]

    def remove(self, name: str) -> None:
        """Its examples go with it."""
        self.store.remove(self._own(name, "removed"))

    def examples(self, name: str | None = None) -> list[ExampleInfo]:
        """Oldest first, with counter-examples. With no name, all of them and the background."""
        wanted = None if name is None else self.activity(name).id
        names = {activity.id: activity.name for activity in self.store.activities()}
        return [
            ExampleInfo(activity=names.get(example.activity_id or ""), **structs.asdict(example))
            for example in self.store.examples()
            if wanted in (None, example.activity_id)
        ]

    def remove_example(self, example_id: str) -> None:
        self.store.remove_example(example_id)

    def undo(self) -> list[ExampleInfo]:
        """Take back the latest teaching, with any activity that it alone made."""
        before = self.examples()
        removed = {example.id for example in self.store.undo()}
        return [example for example in before if example.id in removed]

    def _list(self, only: Sequence[str] | None) -> list[ActivityInfo]:
        examples = defaultdict(list)
        for example in self.store.examples():
            if example.kind == "example":
                examples[example.activity_id].append(example)
        entries = list_entries(self._bundle(), self.store, only, sound_classes=self._sounds)
        return [_describe(entry, examples[entry.activity.id]) for entry in entries]

    @cached_property
    def _sounds(self) -> Sequence[str]:
        return stored.index.class_names if (stored := stored_yamnet()) else ()

    def _sound_classes(self, texts: Sequence[str]) -> list[str]:
        if not self._sounds:
            raise InputError("--hears needs YAMNet. Run `egosense models add yamnet` first.")
        names = SoundNames(self._sounds)
        return [names.find_class(text) for text in texts if text.strip().lower() != "nothing"]

    def _own(self, name: str, verb: str) -> str:
        """The stored spelling of an activity that the user added or taught."""
        if (stored := self.store.find(name)) and stored.defined:
            return stored.name
        raise InputError(
            f"{self.activity(name).name!r} is not in your library, so it cannot be {verb}. "
            "Disable it instead."
        )


def listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _describe(entry: ActivityEntry, examples: Sequence[Example]) -> ActivityInfo:
    shown: set[Sensor | None] = {sensor for example in examples for sensor in example.sensors}
    if entry.bundled:
        shown |= {SENSOR_OF.get(space) for space in entry.bundled.prototypes}
    return ActivityInfo(
        id=entry.activity.id,
        name=entry.activity.name,
        origin=entry.activity.origin,
        examples=len(examples),
        sensors=tuple(s for s in SENSORS if s in shown or (s == "imu" and entry.motion)),
        words=bool(entry.wordings),
        hears=entry.sounds,
        descriptions=entry.activity.descriptions,
        track=entry.activity.track,
        events=not entry.activity.is_context,
        **structs.asdict(entry.activity.rules),
    )
