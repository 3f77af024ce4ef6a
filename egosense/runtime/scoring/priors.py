"""What is known of an activity without its examples: its words, and the models' own classes."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from egosense.runtime.bundle import SharedSpec
from egosense.runtime.scoring.activity import Activity
from egosense.runtime.scoring.scales import Scales, WordsScale
from egosense.runtime.scoring.vectors import (
    PRIOR_INPUTS,
    SPACES,
    WORN,
    Vectors,
    by_spaces,
    sensors_in,
    unit,
)
from egosense.runtime.tracks import PLACE
from egosense.sensors.chunks import Floats
from egosense.sensors.names import SENSORS, Sensor, subset_name

# What a description must beat. A place is chosen among places, and all else is detected among
# everyday doings and scenes.
DOINGS, PLACES = VOCABULARIES = "word_bank", "place_bank"
# A description competes with each phrase of the vocabulary, with the weight (1 - cosine) to this
# power. So a phrase that means the same takes nothing from it.
SYNONYM_POWER = 4
# Added for the user's own names, which are likelier to happen than any one built-in name.
EXPECTED_LOG_ODDS = 1.0
# The margin of a description that does not apply to this camera.
_NO_MATCH = -20.0


class Words:
    """A softmax of each description against a fixed vocabulary, on centred text vectors."""

    def __init__(
        self, activities: Sequence[Activity], vocabulary: Floats, centre: Floats, scale: WordsScale
    ) -> None:
        own = [activity.words() for activity in activities if activity.words]
        self._scale, self._vocabulary = scale, unit(vocabulary - centre)
        self._rows = unit(np.vstack(own) - centre)
        self._expected = [EXPECTED_LOG_ODDS * (item.origin != "built-in") for item in activities]
        # Where each activity's descriptions begin in `_rows`.
        self._firsts = np.cumsum([0, *map(len, own)])[:-1]
        self._rivalry = (1 - self._vocabulary @ self._rows.T).clip(1e-3, 1) ** SYNONYM_POWER
        self._is_facing = np.concatenate(
            [np.arange(len(o))[::-1] < a.facing_rows for a, o in zip(activities, own, strict=True)]
        )

    def margins(self, pictures: Floats, *, is_worn: bool) -> np.ndarray:
        """(picture, activity): by how much its best description beats the vocabulary, in nats."""
        scaled = self._scale.inverse_temperature * pictures
        by_row = scaled @ self._rows.T - np.log(np.exp(scaled @ self._vocabulary.T) @ self._rivalry)
        # Whoever a worn camera sees is somebody else.
        by_row[:, self._is_facing & is_worn] = _NO_MATCH
        return np.maximum.reduceat(by_row, self._firsts, axis=1)

    def log_odds(self, pictures: Floats, *, is_worn: bool) -> np.ndarray:
        line = self._scale.line
        return (
            line.slope * (self.margins(pictures, is_worn=is_worn) - line.midpoint) + self._expected
        )


class Priors:
    """Words judge the picture, pretrained classifiers the sound and the motion, and prototypes in
    the fusion model's space whichever sensors are present."""

    def __init__(
        self,
        activities: Sequence[Activity],
        examples: Sequence[Sequence[Vectors]],
        vocabularies: Mapping[str, Floats],
        scales: Scales,
        shared: SharedSpec | None,
    ) -> None:
        """`examples` has each activity's windows."""
        self._activities, self._examples, self._shared = activities, examples, shared
        self._vocabularies, self._scales, self._count = vocabularies, scales, len(activities)
        # (activity, sensor): whether it has examples.
        self._taught = np.array(
            [[any(SPACES[s][0] in window for window in own) for s in SENSORS] for own in examples],
            bool,
        ).reshape(-1, len(SENSORS))
        self._has_words = np.array([item.words is not None for item in activities], bool)
        self._is_trained = np.array([item.origin == "trained" for item in activities], bool)
        # For each classifier, two arrays of equal length: activities' rows, and their classes.
        self._classes = {
            name: np.array(
                [(r, c) for r, a in enumerate(activities) for c in a.classes.get(name, ())]
            ).T
            for name in {name for activity in activities for name in activity.classes}
        }
        self._familiar = (
            {s: np.array(f.means) for s, f in shared.familiar.items()} if shared else {}
        )
        self._prototypes = {}
        for space in {space for activity in activities for space in activity.prototypes}:
            rows = [row for row, item in enumerate(activities) if space in item.prototypes]
            means = np.array([activities[row].prototypes[space] for row in rows])
            self._prototypes[space] = rows, means

    def log_odds(self, windows: Sequence[Vectors]) -> np.ndarray:
        """(window, activity, sensor). It is -inf where that sensor has no prior."""
        log_odds = np.full((len(windows), self._count, len(SENSORS)), -np.inf)
        for rows, batch in by_spaces(windows):
            if sensors_in(batch[0]):
                log_odds[rows] = self._of_batch(batch)
        return log_odds

    def can_judge(self, sensor: Sensor, words_match_video: bool) -> np.ndarray:
        """By a prior or by examples."""
        able = self._has_words & (sensor == "video" and words_match_video)
        for name, (rows, _) in self._classes.items():
            able[rows] |= PRIOR_INPUTS[name] == sensor
        if self._shared:
            lines = self._shared.class_lines.get(sensor, {})
            for space, (rows, _) in self._prototypes.items():
                able[rows] |= space == "shared" and sensor in self._shared.trust
                able[rows] |= self._is_trained[rows] & (space in lines)
        return able | self._taught[:, SENSORS.index(sensor)]

    def _of_batch(self, windows: Sequence[Vectors]) -> np.ndarray:
        """For windows with the same spaces."""
        log_odds = np.full((len(SENSORS), self._count, len(windows)), -np.inf)
        for name in self._classes.keys() & windows[0].keys():
            (rows, classes), outputs = self._classes[name], np.array([w[name] for w in windows])
            np.maximum.at(log_odds[SENSORS.index(PRIOR_INPUTS[name])], rows, outputs.T[classes])
        sensors = sensors_in(windows[0])
        is_present = np.array([name in sensors for name in SENSORS])
        has_examples = (self._taught & is_present).any(axis=1)
        by_prototypes = self._class_lines(windows)
        # What training learned of a class replaces the guess from its name.
        is_judged = np.isfinite(by_prototypes) | (self._is_trained & has_examples)
        if "picture" in windows[0]:
            by_words = self._by_words(windows) - self._name_discounts
            log_odds[SENSORS.index("video")] = np.where(is_judged, -np.inf, by_words).T
            # Words alone are better judged by the picture than through the shared space.
            is_judged |= self._has_words & ~self._taught.any(axis=1)
        line = self._shared.trust.get(subset_name(sensors)) if self._shared else None
        if line and "shared" in windows[0]:
            # The shared space lets these sensors judge what only the others have examples of.
            carried = line.slope * (self._cosines("shared", windows) - line.midpoint)
            is_judged |= has_examples | np.isnan(carried)
            by_prototypes = np.where(is_judged, by_prototypes, carried)
        log_odds[is_present] = np.maximum(log_odds[is_present], by_prototypes.T)
        return log_odds.T

    @cached_property
    def _words(self) -> list[tuple[list[int], Words]]:
        found = []
        for name in VOCABULARIES:
            rows = [
                row
                for row, item in enumerate(self._activities)
                if item.words and (item.track == PLACE) == (name == PLACES)
            ]
            # A bundle with another text model has no vocabulary of places.
            name = name if name in self._vocabularies else DOINGS
            if own := [self._activities[row] for row in rows]:
                centre = self._vocabularies[DOINGS].mean(axis=0)
                words = Words(own, self._vocabularies[name], centre, self._scales.words[name])
                found.append((rows, words))
        return found

    def _by_words(self, windows: Sequence[Vectors]) -> np.ndarray:
        pictures = np.array([window["picture"] for window in windows])
        log_odds = np.full((len(windows), self._count), -np.inf)
        for rows, words in self._words:
            log_odds[:, rows] = words.log_odds(pictures, is_worn=WORN in windows[0])
        return log_odds

    @cached_property
    def _name_discounts(self) -> np.ndarray:
        """A name with no description may be "task 3". As in AM3, examples outweigh it: its odds
        are multiplied by (1 + Σ p) / (1 + n), for its probabilities p on its n examples."""
        discounts = np.zeros(self._count)
        shown = [
            (row, window)
            for row, activity in enumerate(self._activities)
            if activity.words and not activity.descriptions
            for window in self._examples[row]
            if "picture" in window
        ]
        if shown:
            rows, windows = zip(*shown, strict=True)
            own = self._by_words(windows)[np.arange(len(rows)), rows]
            fitting = np.bincount(rows, (1 + np.tanh(own / 2)) / 2, self._count)
            discounts = np.log((1 + np.bincount(rows, minlength=self._count)) / (1 + fitting))
        return discounts

    def _class_lines(self, windows: Sequence[Vectors]) -> np.ndarray:
        """Trained classes by sensors that saw no labels: see `SharedSpec.class_lines`."""
        sensors = sensors_in(windows[0])
        lines = self._shared.class_lines.get(subset_name(sensors), {}) if self._shared else {}
        if not (self._shared and lines):
            return np.full((len(windows), self._count), -np.inf)
        terms = [
            line.slope * (self._cosines(space, windows) - line.midpoint)
            for space, line in lines.items()
            if space in windows[0]
        ]
        parts = np.reshape(terms, (len(terms), len(windows), self._count))
        log_odds = np.nansum(parts, axis=0)
        # The shared space puts any input near some class. So the input must also be of a kind that
        # training saw: the two probabilities are multiplied.
        for sensor in self._shared.familiar.keys() & sensors:
            space, line = self._shared.familiar[sensor].space, self._shared.familiar[sensor].line
            nearest = np.inner([w[space] for w in windows], self._familiar[sensor]).max(axis=1)
            known = line.slope * (nearest[:, None] - line.midpoint)
            log_odds = -np.logaddexp(np.logaddexp(-log_odds, -known), -log_odds - known)
        return np.where(self._is_trained & ~np.isnan(parts).all(axis=0), log_odds, -np.inf)

    def _cosines(self, space: str, windows: Sequence[Vectors]) -> np.ndarray:
        cosines = np.full((len(windows), self._count), np.nan)
        if space in self._prototypes:
            rows, prototypes = self._prototypes[space]
            cosines[:, rows] = np.inner([window[space] for window in windows], prototypes)
        return cosines
