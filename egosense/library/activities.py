"""Which activities there are, from the library and the bundle, before any model is loaded."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec
from msgspec import structs

from egosense.errors import InputError
from egosense.library.records import StoredActivity, clean_name, clean_text, id_for_name
from egosense.library.store import LibraryStore
from egosense.runtime.bundle import Bundle, BundledActivity
from egosense.runtime.embedding.motion import FALLBACKS, motion_class_names
from egosense.runtime.scoring.activity import Activity
from egosense.runtime.sounds.names import SoundNames, builtin_sounds
from egosense.runtime.tracks import BODY, PLACE, TASK
from egosense.runtime.words.prompts import wordings_for
from egosense.text import name_key

MAX_NAMED = 5_000
# How long an activity usually lasts if it is known by its name alone.
NAMED_SECONDS = 15.0


class BuiltIn(msgspec.Struct, frozen=True):
    """A line of builtin.toml."""

    seconds: float
    sees: tuple[str, ...] = ()
    facing: tuple[str, ...] = ()
    track: str = TASK


@cache
def builtins() -> dict[str, BuiltIn]:
    text = Path(__file__).with_name("builtin.toml").read_bytes()
    tracks = msgspec.toml.decode(text, type=dict[str, dict[str, BuiltIn]]).items()
    return {name: structs.replace(item, track=t) for t, own in tracks for name, item in own.items()}


@cache
def builtin_activities(*, with_sounds: bool = False) -> tuple[BundledActivity, ...]:
    """What a bundle with no trained classes offers: sights, motions and, with YAMNet, sounds."""
    sensed = {*motion_class_names(), *FALLBACKS, *(builtin_sounds() if with_sounds else ())}
    return tuple(
        BundledActivity(name=name, descriptions=(*item.sees, *item.facing))
        for name, item in sorted(builtins().items())
        if item.sees or item.facing or name in sensed
    )


class Tracks:
    """Which track each activity is on now, by its id. It needs no model."""

    def __init__(self, library: LibraryStore) -> None:
        self._tracks = {id_for_name(name): item.track for name, item in builtins().items()}
        self._fallbacks = set(map(id_for_name, FALLBACKS))
        self._stored = {item.id: item.track for item in library.activities() if item.track}

    def of(self, activity_id: str, then: str | None = None) -> str:
        """`then` is the track that it was recognised on, which tells of one that is gone."""
        return self._stored.get(activity_id) or then or self._tracks.get(activity_id, TASK)

    def is_doing(self, activity_id: str) -> bool:
        return self.of(activity_id) != PLACE and activity_id not in self._fallbacks


def list_activities(
    bundle: Bundle | None,
    library: LibraryStore,
    only: Sequence[str] | None = None,
    *,
    sound_classes: Sequence[str] = (),
) -> list[Activity]:
    """The library's activities, then the bundle's; or `only` these, known or not."""
    trained = bundle.manifest.activities if bundle else ()
    offered = trained or builtin_activities(with_sounds=bool(sound_classes))
    bundled = {name_key(item.name): item for item in offered}
    stored = {name_key(item.name): item for item in library.activities()}
    # One of the bundle's that the user renamed still has its id, and keeps what the bundle knows.
    by_id = {id_for_name(item.name): item for item in offered}
    renamed = {
        key: by_id[item.id]
        for key, item in stored.items()
        if item.id in by_id and key not in bundled and (item.use_words or trained)
    }
    if only is None:
        names = {key: item.name for key, item in stored.items() if item.defined}
        for key, item in bundled.items():
            if key in stored or item not in renamed.values():
                names.setdefault(key, stored.get(key, item).name)
    elif len(only) > MAX_NAMED:
        raise InputError(f"Name at most {MAX_NAMED:,} activities, not {len(only):,}.")
    else:
        names = {name_key(name): clean_text(name) for name in only}
    bundled |= renamed
    sound_names = SoundNames(sound_classes) if sound_classes else None
    taken_ids = {item.id for item in stored.values()}
    activities = []
    for key, name in names.items():
        if key in stored:
            record = structs.replace(stored[key], name=name)
        else:
            # A renamed activity may still hold the id that this name would get.
            new_id = id_for_name(name) + ("-2" if id_for_name(name) in taken_ids else "")
            name = name if key in bundled else clean_name(name)
            record = StoredActivity(id=new_id, name=name, defined=False)
        if only is not None and record.events is None:
            # To name it is to ask for its events.
            record = structs.replace(record, events=True)
        activities.append(
            _activity(record, bundled.get(key), sound_names, is_trained=bool(trained))
        )
    return activities


def _activity(
    record: StoredActivity,
    bundled: BundledActivity | None,
    sound_names: SoundNames | None,
    *,
    is_trained: bool,
) -> Activity:
    descriptions = record.descriptions or (bundled.descriptions if bundled else ())
    key, is_builtin = name_key((bundled or record).name), bool(bundled) and not is_trained
    builtin = builtins()[key] if is_builtin else BuiltIn(NAMED_SECONDS)
    track = record.track or builtin.track
    is_fallback = is_builtin and key in FALLBACKS and track == BODY and record.use_words
    activity = Activity(
        id=record.id,
        name=record.name,
        rules=record.rules,
        descriptions=descriptions,
        bundled=bundled,
        track=track,
        is_fallback=is_fallback,
        usual_seconds=builtin.seconds,
        facing_rows=0 if record.descriptions else len(builtin.facing),
    )
    events = activity.is_doing if record.events is None else record.events
    activity = replace(activity, is_context=not events)
    if bundled and is_trained:
        activity = replace(activity, origin="trained")
    elif not record.defined:
        activity = replace(activity, origin="built-in" if bundled else "named")
    uses_classes = record.use_words and activity.origin != "trained"
    wordings, sounds = [], record.sounds
    # A built-in with no description is only heard or felt: seeing a doorbell is not hearing it.
    if record.use_words and track == PLACE and (descriptions or not is_builtin):
        wordings = wordings_for(record.name, descriptions or [record.name], with_name=False)
    elif record.use_words and (descriptions or not is_builtin):
        wordings = wordings_for(record.name, descriptions, with_name=not record.descriptions)
    if sounds is None and sound_names and uses_classes:
        if is_builtin and not record.descriptions:
            sounds = builtin_sounds().get(key, ())
        else:
            sounds = sound_names.match_classes(record.name, record.descriptions)
    motion = key if is_fallback or (uses_classes and key in motion_class_names()) else None
    return replace(activity, wordings=tuple(wordings), sounds=tuple(sounds or ()), motion=motion)
