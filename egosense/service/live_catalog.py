"""A running service's activities: edited and kept current without ever holding up the loop."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import PurePath

from msgspec import structs

from egosense.api.library import Library
from egosense.errors import InputError, NotFound
from egosense.library.catalog import Catalog
from egosense.library.records import Example, clean_descriptions, clean_text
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
    use_words: bool | None = None
    hears: tuple[str, ...] | None = None
    track: str | None = None
    events: bool | None = None


@dataclass(frozen=True, slots=True)
class ActivitySwitches(StrictBody):
    enable: tuple[str, ...] = ()
    disable: tuple[str, ...] = ()


class LiveCatalog:
    """Any thread may change an activity, and the change is in force when the call returns."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.library = Library.in_use_by(catalog)
        # What `--activities` named, before any that the user adds while it runs.
        self._named = set(map(name_key, catalog.only or ()))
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
        with self.changing() as library:
            library.add(**asdict(new))
        return self._summary(name)

    def change_activity(self, activity_id: str, change: ActivityChange) -> ActivitySummary:
        with self.changing() as library:
            name = library.change(self.find_activity(activity_id).name, **asdict(change)).name
        return self._summary(name)

    def switch_activities(self, switched: ActivitySwitches) -> None:
        on, off = (
            [self.find_activity(each).name for each in ids]
            for ids in (switched.enable, switched.disable)
        )
        with self.changing() as library:
            for names, enabled in ((on, True), (off, False)):
                if names:
                    library.enable(*names, enabled=enabled)

    def remove_activity(self, activity_id: str) -> None:
        activity = self.find_activity(activity_id)
        with self.changing() as library:
            # One that only `--activities` named has nothing in the library.
            if activity.origin != "named":
                library.remove(activity.name)
            self._limit_to(
                n for n in self.catalog.only or () if name_key(n) != name_key(activity.name)
            )

    @contextmanager
    def changing(self) -> Iterator[Library]:
        """What is done inside is in force afterwards. The names of `--activities` follow it."""
        before = self._own_names()
        yield self.library
        after = self._own_names()
        became = {name_key(name): after.get(key) for key, name in before.items()}
        kept = (
            became.get(key := name_key(name), name) or (name if key in self._named else "")
            for name in self.catalog.only or ()
        )
        self._limit_to([*kept, *(name for key, name in after.items() if key not in before)])
        self.refresh()

    def find_activity(self, activity_id: str) -> Activity:
        self.refresh()
        for activity in self.catalog.activities:
            if activity.id == activity_id:
                return activity
        raise NotFound(f"No activity has the id {activity_id!r}. It may have been removed.")

    def _own_names(self) -> dict[str, str]:
        return {each.id: each.name for each in self.catalog.library.activities() if each.defined}

    def _limit_to(self, names: Iterable[str]) -> None:
        with self._lock:
            if self.catalog.only is not None:
                unique = {name_key(name): name for name in names if name}
                self.catalog.only = list(unique.values()) or self.catalog.only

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
            brief=activity.brief_seconds is not None,
        )
        for activity in catalog.activities
    )


def _summarise_example(example: Example) -> ExampleSummary:
    where = example.origin or example.place
    return ExampleSummary(
        id=example.id,
        is_counter=example.kind == "counter",
        created=example.created,
        seconds=example.seconds,
        sensors=example.sensors,
        file=PurePath(example.origin.path).name if example.origin else None,
        place=structs.asdict(example.place) if example.place else None,
        span=(where.start or 0.0, where.end) if where and where.end else None,
    )
