"""The activities in force: the library's, the bundle's, and any that were only named."""

import logging
import threading
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import structs

from egosense.library.activities import list_activities
from egosense.library.examples import ExampleSamples, TakeSummary
from egosense.library.gestures import as_gesture
from egosense.library.records import Example
from egosense.library.samples import most_parts, spread
from egosense.library.store import LibraryStore
from egosense.library.trained import TRAINED_SET, prototype_samples
from egosense.runtime.embedding.model import Model
from egosense.runtime.embedding.motion import FALLBACKS, motion_class_names
from egosense.runtime.scoring.activity import UNLABELLED_WEIGHT, Activity, Sample, track_scope
from egosense.runtime.scoring.scorer import Length, Scorer
from egosense.runtime.scoring.vectors import unit
from egosense.runtime.threads import single_threaded
from egosense.runtime.tracks import BODY, PLACE
from egosense.runtime.windows.segments import LONGEST_BURST, segment_seconds
from egosense.runtime.words.prompts import Wording, embed_wordings
from egosense.sensors.chunks import Floats
from egosense.sensors.names import SENSORS, Sensor
from egosense.text import name_key

log = logging.getLogger(__name__)

# A fit's time grows as the cube of its samples.
MOST_SAMPLES, MOST_NEARBY = 1024, 128


class Catalog:
    """`refresh` may run on any thread: readers take `scorer`, which is swapped whole."""

    def __init__(
        self,
        model: Model,
        library: LibraryStore,
        only: Sequence[str] | None = None,
        *,
        without: Container[str] = (),
    ) -> None:
        """`only` limits it to these names. `without` has the ids of examples to hold out."""
        self._without = without
        self.model = model
        self.library = library
        # Disabled ones too. The scorer has the enabled ones.
        self.activities: list[Activity] = []
        self.scorer = self._scorer([], {})
        self.only = only
        # Naming an activity overrules its having been disabled, until it is disabled once more.
        self._overruled = set() if only is None else self._disabled()
        self._examples = ExampleSamples(model, library)
        self._words = dict(model.calibration.known_words)
        self._wordings: list[Wording] = []
        self._built_from: object = None
        self._warned_outdated: set[str] = set()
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
        able = {sensor: scorer.can_judge(sensor, words_match_video=match) for sensor in SENSORS}
        return {
            activity.name: tuple(sensor for sensor in SENSORS if able[sensor][row])
            for row, activity in enumerate(scorer.activities)
        }

    @single_threaded()
    def _rebuild(self) -> None:
        bundle, library = self.model.bundle, self.library
        listed = list_activities(bundle, library, self.only, sound_classes=self.model.sound_classes)
        self._wordings = [wording for activity in listed for wording in activity.wordings]
        if self.model.has_text_model:
            # Now, so that a live window never waits for it.
            self._embed_words(self._wordings)
        # All examples are fitted, so that no score depends on which activities are enabled.
        examples = [each for each in library.examples() if each.id not in self._without]
        summaries = self._examples.summaries(examples)
        taught: dict[str | None, list[Example]] = defaultdict(list)
        for example in examples:
            taught[example.activity_id].append(example)
        everything = listed if self.only is None else list_activities(bundle, library)
        timed = {
            activity.id: _timed(activity, taught[activity.id], summaries)
            for activity in everything
            if activity.id in taught
        }
        wanted = [sum(most_parts(e.kind, e.seconds) for e in own) for own in taught.values()]
        at_most = _samples_each(wanted)

        def samples_of(key: str | None, length: Length) -> list[Sample]:
            if key not in taught:
                return []
            activity, split = timed.get(key or "", (Activity(id="", name=""), False))
            scope = track_scope(activity.track, brief=bool(activity.brief_seconds))
            return self._examples.of(taught[key], length, scope=scope, split=split, at_most=at_most)

        activities = [
            self._complete(
                _timed(activity, taught.get(activity.id, ()), summaries)[0],
                samples_of(activity.id, None),
            )
            for activity in listed
        ]
        overruled = {key for key, _ in self._overruled & self._disabled()}
        self.activities = [
            replace(a, rules=structs.replace(a.rules, enabled=True)) if a.id in overruled else a
            for a in activities
        ]
        enabled = [activity for activity in self.activities if activity.rules.enabled]
        samples, prototypes = {}, prototype_samples(self.model, everything)
        for length in {None, *(activity.brief_seconds for activity in enabled)}:
            own = [sample for key in taught for sample in samples_of(key, length)]
            nearby = spread([s for s in own if s.weight == UNLABELLED_WEIGHT], MOST_NEARBY)
            labelled = [sample for sample in own if sample.weight != UNLABELLED_WEIGHT]
            samples[length] = [*labelled, *prototypes, *self.model.spaces.general_samples, *nearby]
        self.scorer = self._scorer(enabled, samples)
        self._warn_outdated(examples, summaries)

    def _disabled(self) -> set[tuple[str, int]]:
        """Each disabled activity's id, with the number of the request that disabled it."""
        stored = self.library.activities()
        return {(each.id, each.times_disabled) for each in stored if not each.rules.enabled}

    def _scorer(self, activities: list[Activity], samples: dict[Length, list[Sample]]) -> Scorer:
        calibration, shared = self.model.calibration, self.model.bundle.manifest.shared
        scales, vocabularies = calibration.scales, calibration.vocabularies
        return Scorer(activities, samples, scales=scales, vocabularies=vocabularies, shared=shared)

    def _embed_words(self, wordings: Sequence[Wording]) -> None:
        new = [wording for wording in dict.fromkeys(wordings) if wording not in self._words]
        self._words.update(zip(new, embed_wordings(self.model.bundle, new), strict=True))

    def _words_of(self, wordings: Sequence[Wording]) -> Floats:
        if not all(wording in self._words for wording in wordings):
            self._embed_words([*wordings, *self._wordings])
        return np.array([self._words[wording] for wording in wordings])

    def _complete(self, activity: Activity, samples: Sequence[Sample]) -> Activity:
        """With what the models know of it."""
        words = partial(self._words_of, activity.wordings) if activity.wordings else None
        prototypes = {}
        if activity.bundled and activity.bundled.prototypes:
            prototypes = {
                s: np.array(v, np.float32) for s, v in activity.bundled.prototypes.items()
            }
        elif shared := self.model.spaces.shared:
            shown = [s.vectors for s in samples if s.shows and "shared" in s.vectors]
            rows = np.array([vectors["shared"] for vectors in shown], np.float32)
            text = None if words is None else unit(words().mean(axis=0))
            if (mixed := shared.prototype(rows, text, shots=activity.example_count)) is not None:
                prototypes = {"shared": mixed}
        classes: dict[str, tuple[int, ...]] = {}
        for name, known in (("motion_classes", motion_class_names()), ("level_classes", FALLBACKS)):
            if activity.motion in known:
                classes[name] = (known.index(activity.motion),)
        if activity.sounds and self.model.sound_classes:
            classes["sound_classes"] = tuple(map(self.model.sound_classes.index, activity.sounds))
        activity = as_gesture(activity, samples)
        return replace(activity, words=words, prototypes=prototypes, classes=classes)

    def _warn_outdated(
        self, examples: Sequence[Example], summaries: Mapping[str, TakeSummary]
    ) -> None:
        names = {activity.id: repr(activity.name) for activity in self.library.activities()}
        outdated = {
            f"{names.get(example.activity_id or '', 'the background')} ({sensor})"
            for example in examples
            for sensor in summaries[example.id].outdated
        }
        if outdated - self._warned_outdated:
            log.warning(
                "Some examples were made with another encoder, and their files are not here. They "
                "are kept, but this bundle cannot use them. Teach these again: %s.",
                ", ".join(sorted(outdated)),
            )
        self._warned_outdated = outdated


def _timed(
    activity: Activity, examples: Sequence[Example], summaries: Mapping[str, TakeSummary]
) -> tuple[Activity, bool]:
    """The activity with what its examples say of its length, and whether only their bursts show it.

    A majority of its takes decides, so one fidget does not make sitting still brief.
    """
    takes = [example for example in examples if example.kind == "example"]
    longest = max((take.seconds for take in takes), default=0.0)
    is_built_in = bool(activity.bundled) and activity.origin != "trained"
    # A take shows how long it lasts at the least. A photo does not even show that.
    usual = max(longest, activity.usual_seconds * is_built_in) or activity.usual_seconds
    # A long walk does not make short ones any less likely.
    usual = activity.usual_seconds if is_built_in and activity.track == BODY else usual
    sets = {take.label_set for take in takes if take.label_set}
    activity = replace(
        activity,
        usual_seconds=max(usual, activity.rules.min_seconds),
        example_count=len(takes),
        longest_example_seconds=longest,
        label_sets=frozenset(sets | {TRAINED_SET} if activity.origin == "trained" else sets),
    )
    is_a_scene = bool(activity.bundled and activity.wordings) and any(
        "video" in t.sensors for t in takes
    )
    is_a_state = activity.track == PLACE or (is_built_in and activity.track == BODY)
    if is_a_scene or is_a_state or activity.rules.min_seconds > LONGEST_BURST:
        return activity, False
    own = [summaries[take.id] for take in takes]
    split = sum(summary.has_rest for summary in own) > len(own) / 2
    return replace(activity, brief_seconds=segment_seconds([s.seconds for s in own])), split


def _samples_each(wanted: Sequence[int]) -> int:
    """The cap on each activity's samples that keeps their total within `MOST_SAMPLES`."""
    fitting = (
        n for n in (256, 128, 64, 32, 16, 8, 4, 2) if np.minimum(wanted, n).sum() <= MOST_SAMPLES
    )
    return next(fitting, 1)
