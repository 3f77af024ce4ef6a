"""Which activities there are, from the library and the bundle, before any model is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import msgspec
from msgspec import structs

from egosense.errors import InputError
from egosense.library.records import StoredActivity, clean_name, clean_text, id_for_name
from egosense.library.store import LibraryStore
from egosense.runtime.bundle import Bundle, BundledActivity
from egosense.runtime.embedding.motion import motion_class_names
from egosense.runtime.scoring.activity import Activity
from egosense.runtime.sounds.names import SoundNames, builtin_sounds
from egosense.runtime.tracks import TASK
from egosense.runtime.words.prompts import Wording, wordings_for
from egosense.text import name_key

MAX_NAMED = 5_000


@dataclass(frozen=True, slots=True)
class ActivityEntry:
    """What the library and the bundle say of one name."""

    activity: Activity
    wordings: list[Wording]
    bundled: BundledActivity | None
    # The classes of YAMNet, and of the IMU network, that mean it.
    sounds: tuple[str, ...]
    motion: str | None


@cache
def builtin_activities(*, with_sounds: bool = False) -> tuple[BundledActivity, ...]:
    """What a bundle with no trained classes offers: sights, motions and, with YAMNet, sounds."""
    text = Path(__file__).with_name("builtin.toml").read_bytes()
    seen = msgspec.toml.decode(text, type=dict[str, tuple[str, ...]])
    names = {*seen, *motion_class_names(), *(builtin_sounds() if with_sounds else ())}
    return tuple(BundledActivity(name=n, descriptions=seen.get(n, ())) for n in sorted(names))


def list_entries(
    bundle: Bundle | None,
    library: LibraryStore,
    only: Sequence[str] | None = None,
    *,
    sound_classes: Sequence[str] = (),
) -> list[ActivityEntry]:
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
    entries = []
    for key, name in names.items():
        if key in stored:
            record = structs.replace(stored[key], name=name)
        else:
            # A renamed activity may still hold the id that this name would get.
            new_id = id_for_name(name) + ("-2" if id_for_name(name) in taken_ids else "")
            name = name if key in bundled else clean_name(name)
            record = StoredActivity(id=new_id, name=name, defined=False)
        entries.append(_entry(record, bundled.get(key), sound_names, is_trained=bool(trained)))
    return entries


def _entry(
    record: StoredActivity,
    bundled: BundledActivity | None,
    sound_names: SoundNames | None,
    *,
    is_trained: bool,
) -> ActivityEntry:
    descriptions = record.descriptions or (bundled.descriptions if bundled else ())
    activity = Activity(
        id=record.id,
        name=record.name,
        rules=record.rules,
        descriptions=descriptions,
        track=record.track or TASK,
        is_context=record.events is False,
    )
    if bundled and is_trained:
        activity = replace(activity, origin="trained")
    elif not record.defined:
        activity = replace(activity, origin="built-in" if bundled else "named")
    key, is_builtin = name_key((bundled or record).name), bool(bundled) and not is_trained
    uses_classes = record.use_words and activity.origin != "trained"
    wordings, sounds = [], record.sounds
    # A built-in with no description is only heard or felt: seeing a doorbell is not hearing it.
    if record.use_words and (descriptions or not is_builtin):
        wordings = wordings_for(record.name, descriptions, with_name=not record.descriptions)
    if sounds is None and sound_names and uses_classes:
        if is_builtin and not record.descriptions:
            sounds = builtin_sounds().get(key, ())
        else:
            sounds = sound_names.match_classes(record.name, record.descriptions)
    motion = key if uses_classes and key in motion_class_names() else None
    return ActivityEntry(activity, wordings, bundled, sounds or (), motion)
