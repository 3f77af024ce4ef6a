"""Which activities there are, from the library and the bundle, before any model is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from egosense.errors import InputError
from egosense.runtime.bundle import Bundle, BundledActivity
from egosense.runtime.library.library import Library
from egosense.runtime.library.records import StoredActivity, clean_text, id_for_name, name_key
from egosense.runtime.recognition.activity import Activity
from egosense.runtime.recognition.builtin import builtin_activities
from egosense.runtime.recognition.prompts import prompts_for

MAX_NAMED = 5_000


@dataclass(frozen=True, slots=True)
class Entry:
    """What the library and the bundle say of one name."""

    activity: Activity
    prompts: list[str]
    bundled: BundledActivity | None


def list_entries(
    bundle: Bundle | None, library: Library, only: Sequence[str] | None = None
) -> list[Entry]:
    """The library's activities, then the bundle's; or `only` these, known or not."""
    trained = bundle.manifest.activities if bundle else ()
    bundled = {name_key(item.name): item for item in trained or builtin_activities()}
    stored = {name_key(item.name): item for item in library.activities()}
    if only is None:
        own = [key for key, item in stored.items() if item.defined]
        names = {key: (stored.get(key) or bundled[key]).name for key in [*own, *bundled]}
    elif len(only) > MAX_NAMED:
        raise InputError(f"Name at most {MAX_NAMED:,} activities, not {len(only)}.")
    else:
        names = {name_key(name): clean_text(name) for name in only}
    taken_ids = {item.id for item in stored.values()}
    entries = []
    for key, name in names.items():
        # A renamed activity may still hold the id that this name would get.
        first_id = id_for_name(name) + ("-2" if id_for_name(name) in taken_ids else "")
        record = stored.get(key) or StoredActivity(id=first_id, name=name, defined=False)
        if only is not None:
            record = structs.replace(record, name=name)
        entries.append(_entry(record, bundled.get(key), is_trained=bool(trained)))
    return entries


def _entry(record: StoredActivity, bundled: BundledActivity | None, *, is_trained: bool) -> Entry:
    descriptions = record.descriptions or (bundled.descriptions if bundled else ())
    activity = Activity(
        id=record.id, name=record.name, rules=record.rules, descriptions=descriptions
    )
    if bundled and is_trained:
        activity = replace(activity, origin="trained")
    elif record.defined:
        # The user's own replaces a built-in one, keeping only its wording.
        bundled = None
    else:
        activity = replace(activity, origin="built-in" if bundled else "named")
    prompts = prompts_for(record.name, descriptions) if record.use_words else []
    return Entry(activity, prompts, bundled)
