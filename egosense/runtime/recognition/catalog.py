"""The activities in force: the library's, the bundle's, and any that were only named."""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from egosense.runtime.library.library import Library
from egosense.runtime.library.records import Example, name_key
from egosense.runtime.recognition.activity import Activity, Prototype, own_prototypes
from egosense.runtime.recognition.entries import Entry, list_entries
from egosense.runtime.recognition.examples import ExampleVectors
from egosense.runtime.recognition.model import Model
from egosense.runtime.recognition.prompts import word_rows
from egosense.runtime.recognition.scorer import Scorer
from egosense.runtime.recognition.vectors import unit
from egosense.runtime.words.embed import embed_words
from egosense.sensors.chunks import Floats
from egosense.sensors.names import SENSORS, Sensor

log = logging.getLogger(__name__)


class Catalog:
    """`refresh` may run on any thread: readers take `scorer`, which is swapped whole."""

    def __init__(self, model: Model, library: Library, only: Sequence[str] | None = None) -> None:
        self.model = model
        self.library = library
        # Disabled ones too. The scorer has the enabled ones.
        self.activities: list[Activity] = []
        self.scorer = Scorer([], model.calibration)
        self.only = only
        # Asking for an activity by name overrules its having been disabled before.
        self._overruled = {
            item.id for item in library.activities() if only is not None and not item.rules.enabled
        }
        self._vectors = ExampleVectors(model, library)
        self._words: dict[str, Floats] = {}
        self._built_from: tuple[int, Sequence[str] | None] | None = None
        # By id: what each activity was made from, and the result.
        self._completed: dict[str, tuple[object, Activity]] = {}
        self._told_outdated: set[str] = set()
        self._lock = threading.Lock()
        self.refresh()

    def refresh(self) -> bool:
        """Take in changes to the library, by any process. New words take a second or two."""
        with self._lock:
            current = self.library.revision(), self.only
            if current == self._built_from:
                return False
            self._rebuild()
            self._built_from = current
            return True

    def find(self, name: str) -> Activity | None:
        key = name_key(name)
        return next((item for item in self.activities if name_key(item.name) == key), None)

    def judging_sensors(self) -> dict[str, tuple[Sensor, ...]]:
        """By name, the sensors that can judge each enabled activity on their own."""
        scorer, match = self.scorer, self.model.bundle.manifest.words.matches_video
        able = {sensor: scorer.can_judge([sensor], words_match_video=match) for sensor in SENSORS}
        return {
            activity.name: tuple(sensor for sensor in SENSORS if able[sensor][row])
            for row, activity in enumerate(scorer.activities)
        }

    def _rebuild(self) -> None:
        entries = list_entries(self.model.bundle, self.library, self.only)
        self._embed_words([prompt for entry in entries for prompt in entry.prompts])
        wanted = {None, *(entry.activity.id for entry in entries)}
        examples = [item for item in self.library.examples() if item.activity_id in wanted]
        self._vectors.load(examples)
        taught: dict[tuple[str | None, str], list[str]] = defaultdict(list)
        for example in examples:
            taught[example.activity_id, example.kind].append(example.id)
        completed = {}
        for entry in entries:
            key = entry.activity.id
            parts = entry, taught[key, "example"], taught[key, "counter"]
            # Teaching one activity must not cost a thousand their prototypes.
            known = self._completed.get(key)
            completed[key] = (
                known if known and known[0] == parts else (parts, self._complete(*parts))
            )
        self._completed = completed
        self.activities = [activity for _, activity in completed.values()]
        self.scorer = Scorer(
            [activity for activity in self.activities if activity.rules.enabled],
            self.model.calibration,
            self.model.bundle.manifest.shared,
            self._vectors.of(taught[None, "background"]),
        )
        self._tell_outdated(examples)

    def _embed_words(self, prompts: list[str]) -> None:
        new = [prompt for prompt in dict.fromkeys(prompts) if prompt not in self._words]
        self._words.update(zip(new, embed_words(self.model.bundle, new), strict=True))

    def _complete(self, entry: Entry, example_ids: list[str], counter_ids: list[str]) -> Activity:
        takes = self._vectors.of(example_ids)
        words = None
        if entry.prompts:
            embedded = np.array([self._words[text] for text in entry.prompts])
            words = word_rows(embedded, described=bool(entry.activity.descriptions))
        prototypes = own_prototypes(takes)
        trained = entry.activity.origin == "trained"
        if (shared := self.model.spaces.shared) and (takes or not trained):
            rows = np.array([take["shared"] for take in takes if "shared" in take], np.float32)
            mixed = shared.prototype(rows, None if words is None else unit(words.mean(axis=0)))
            if mixed is not None:
                prototypes["shared"] = Prototype(mixed, len(rows))
        if entry.bundled:
            for space, direction in entry.bundled.prototypes.items():
                shipped = Prototype(
                    np.array(direction, np.float32),
                    entry.bundled.example_count,
                    line=entry.bundled.lines.get(space),
                )
                own = prototypes.get(space)
                prototypes[space] = shipped.joined(own) if own else shipped
        rules = entry.activity.rules
        if rules.enabled:
            self._overruled.discard(entry.activity.id)
        return replace(
            entry.activity,
            rules=structs.replace(rules, enabled=True)
            if entry.activity.id in self._overruled
            else rules,
            example_count=len(takes),
            words=words,
            prototypes=prototypes,
            counters=self._vectors.of(counter_ids),
        )

    def _tell_outdated(self, examples: Sequence[Example]) -> None:
        names = {activity.id: repr(activity.name) for activity in self.activities}
        outdated = {
            f"{names.get(example.activity_id or '', 'the background')} ({sensor})"
            for example in examples
            for sensor in self._vectors.outdated(example)
        }
        if outdated - self._told_outdated:
            log.warning(
                "Some examples were made with another encoder, and their files are not here. They "
                "are kept, but this bundle cannot use them. Teach these again: %s.",
                ", ".join(sorted(outdated)),
            )
        self._told_outdated = outdated
