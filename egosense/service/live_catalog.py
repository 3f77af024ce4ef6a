"""A running service's activities: edited and kept current without ever holding up the loop."""

import logging
import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import PurePath

from msgspec import structs

from egosense.errors import InputError, NotFound
from egosense.library.catalog import Catalog
from egosense.library.editor import Editor
from egosense.library.records import Example, clean_descriptions, clean_text
from egosense.library.store import Removed
from egosense.runtime.scoring.activity import Activity
from egosense.runtime.words.embed import embed_words
from egosense.runtime.words.prompts import prompts_for
from egosense.service.lesson import StrictBody
from egosense.service.outputs.status import ActivitySummary, ExampleSummary
from egosense.text import name_key

logger = logging.getLogger(__name__)

# Enough to take in an ordinary change before the window that follows it. New words take longer.
CATCH_UP_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class NewActivity(StrictBody):
    name: str
    descriptions: tuple[str, ...] = ()
    track: str | None = None


@dataclass(frozen=True, slots=True)
class ActivityChange(StrictBody):
    """What is left out stays as it is."""

    name: str | None = None
    descriptions: tuple[str, ...] | None = None
    enabled: bool | None = None
    threshold: float | None = None
    min_seconds: float | None = None
    cooldown_seconds: float | None = None
    track: str | None = None
    events: bool | None = None


class LiveCatalog:
    """Any thread may change an activity, and the change is in force when the call returns."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        # What `--activities` named, before any that the user adds while it runs.
        self._named = catalog.only
        self._summarise()
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None
        self._last_warning = ""

    def refresh(self) -> None:
        with self._lock:
            self.catalog.refresh()
            if self.catalog.scorer is not self._summarised:
                self._summarise()

    def catch_up(self) -> None:
        """Take in what other processes have changed, in the background if that is slow."""
        if not (self._worker and self._worker.is_alive()):
            self._worker = threading.Thread(target=self._refresh_or_warn, daemon=True)
            self._worker.start()
            self._worker.join(CATCH_UP_SECONDS)

    def add_activity(self, new: NewActivity) -> ActivitySummary:
        name, descriptions = clean_text(new.name), clean_descriptions(new.descriptions)
        # First, so that a failure here leaves the library as it was.
        embed_words(self.catalog.model.bundle, prompts_for(name, descriptions))
        self._editor().add(name, descriptions, track=new.track)
        self.apply_change(added=name)
        return self._summary(name)

    def change_activity(self, activity_id: str, change: ActivityChange) -> ActivitySummary:
        before = self.find_activity(activity_id).name
        name = self._editor().change(before, **asdict(change)).name
        self.apply_change(added=name, removed=before)
        return self._summary(name)

    def remove_activity(self, activity_id: str) -> None:
        activity = self.find_activity(activity_id)
        # One that only `--activities` named has nothing in the library.
        if activity.origin != "named":
            self._editor().remove(activity.name)
        self.apply_change(removed=activity.name)

    def remove_example(self, example_id: str, *, as_undo: bool = False) -> Removed:
        """`as_undo` also takes back an activity that it alone made."""
        library = self.catalog.library
        before = {activity.name for activity in library.activities()}
        removed = library.remove_example(example_id, as_undo=as_undo)
        gone = before - {activity.name for activity in library.activities()}
        named = set(map(name_key, self._named or ()))
        self.apply_change(
            removed=next((name for name in gone if name_key(name) not in named), None)
        )
        return removed

    def apply_change(self, *, added: str | None = None, removed: str | None = None) -> None:
        """Reload after a change. Under `--activities`, an added name joins those in use."""
        with self._lock:
            if (only := self.catalog.only) is not None:
                names = [name for name in only if name_key(name) != name_key(removed or "")]
                if added and name_key(added) not in map(name_key, names):
                    names.append(added)
                self.catalog.only = names or only
        self.refresh()

    def find_activity(self, activity_id: str) -> Activity:
        self.refresh()
        for activity in self.catalog.activities:
            if activity.id == activity_id:
                return activity
        raise NotFound(f"No activity has the id {activity_id!r}. It may have been removed.")

    def _editor(self) -> Editor:
        return Editor(self.catalog.library, lambda: self.catalog.model.bundle, self.catalog.only)

    def _summary(self, name: str) -> ActivitySummary:
        return next(each for each in self.activities if name_key(each.name) == name_key(name))

    def _summarise(self) -> None:
        self._summarised = self.catalog.scorer
        examples = defaultdict(list)
        for example in self.catalog.library.examples():
            examples[example.activity_id].append(_summarise_example(example))
        self.activities = _summarise_activities(self.catalog, examples)
        self.background = examples[None]

    def _refresh_or_warn(self) -> None:
        try:
            self.refresh()
            self._last_warning = ""
        except (InputError, OSError) as error:
            if str(error) != self._last_warning:
                logger.warning("Going on with the activities as they were. %s", error)
            self._last_warning = str(error)


def _summarise_activities(
    catalog: Catalog, examples: Mapping[str | None, list[ExampleSummary]]
) -> tuple[ActivitySummary, ...]:
    judges = catalog.judging_sensors()
    return tuple(
        ActivitySummary(
            id=activity.id,
            name=activity.name,
            built_in=activity.origin in ("built-in", "trained"),
            enabled=activity.rules.enabled,
            threshold=activity.rules.threshold,
            min_seconds=activity.rules.min_seconds,
            cooldown_seconds=activity.rules.cooldown_seconds,
            descriptions=activity.descriptions,
            examples=tuple(examples[activity.id]),
            sensors=judges.get(activity.name, ()),
            track=activity.track,
            events=not activity.is_context,
            brief=activity.stretch_seconds is not None,
        )
        for activity in catalog.activities
    )


def _summarise_example(example: Example) -> ExampleSummary:
    return ExampleSummary(
        id=example.id,
        is_counter=example.kind == "counter",
        created=example.created,
        seconds=example.seconds,
        sensors=example.sensors,
        file=PurePath(example.origin.path).name if example.origin else None,
        place=structs.asdict(example.place) if example.place else None,
    )
