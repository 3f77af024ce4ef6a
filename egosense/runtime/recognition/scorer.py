"""The one scorer: sigmoid(negative prior + Σ weight × evidence), for each activity on its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egosense.runtime.bundle import SharedSpec
from egosense.runtime.recognition.activity import Activity
from egosense.runtime.recognition.calibration import Calibration
from egosense.runtime.recognition.counters import Counters
from egosense.runtime.recognition.evidence import (
    example_lines,
    mixing_weights,
    stretch,
    words_evidence,
)
from egosense.runtime.recognition.spaces import SENSOR_OF, Vectors
from egosense.sensors.names import SENSORS, Sensor, subset_name

# Past this, log-odds grow slowly, so that scores near 0 or 1 can still be ranked.
_LINEAR_LOG_ODDS = 6.0


@dataclass(frozen=True, slots=True)
class Judgement:
    """One window, with a row for each of the scorer's activities."""

    # NaN where the sensors cannot judge the activity.
    log_odds: np.ndarray
    # What each sensor added: a column for each of SENSORS.
    evidence: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        size = np.abs(self.log_odds)
        eased = np.minimum(size, _LINEAR_LOG_ODDS) + np.log1p((size - _LINEAR_LOG_ODDS).clip(0))
        return 1 / (1 + np.exp(-np.sign(self.log_odds) * eased))


class _Prototypes:
    """The activities' prototypes in one space, as one matrix."""

    def __init__(self, activities: Sequence[Activity], space: str) -> None:
        found = [activity.prototypes.get(space) for activity in activities]
        present = [prototype for prototype in found if prototype]
        self.has = np.array([prototype is not None for prototype in found], dtype=bool)
        self.counts = np.array([prototype.count if prototype else 0 for prototype in found])
        self.agreements = np.array([p.agreement if p else None for p in found], dtype=float)
        self._directions = np.array([prototype.direction for prototype in present])

    def cosines(self, vector: np.ndarray) -> np.ndarray:
        cosines = np.zeros(len(self.has))
        if len(self._directions):
            cosines[self.has] = self._directions @ vector
        return cosines


class Scorer:
    def __init__(
        self,
        activities: Sequence[Activity],
        calibration: Calibration,
        shared: SharedSpec | None = None,
        background: Sequence[Vectors] = (),
    ) -> None:
        self.activities = tuple(activities)
        self._scales = calibration.scales
        self._shared = shared
        self._spaces = {
            space: _Prototypes(activities, space) for space in (*self._scales.spaces, "shared")
        }
        self._lines = {
            space: example_lines(scale, self._spaces[space].counts, self._spaces[space].agreements)
            for space, scale in self._scales.spaces.items()
        }
        self._is_trained = np.array([item.origin == "trained" for item in activities], dtype=bool)
        worded = [activity.words for activity in activities if activity.words is not None]
        self._has_words = np.array([item.words is not None for item in activities], dtype=bool)
        self._words = np.concatenate(worded) if worded else None
        self._first_words = np.cumsum([0, *map(len, worded)])[:-1]
        self._mixing = mixing_weights(
            self._scales.words, self._spaces["video"].counts, self._has_words
        )
        self._counters = Counters(activities, background, self._scales)

    def judge(self, vectors: Vectors) -> Judgement:
        plain = self._weigh(vectors)
        penalty = self._counters.penalty(vectors, lambda counter: self._weigh(counter).log_odds)
        return Judgement(plain.log_odds - penalty, plain.evidence)

    def can_judge(self, sensors: Sequence[Sensor], *, words_match_video: bool) -> np.ndarray:
        """Which activities these sensors can judge."""
        able = self._has_words & ("video" in sensors and words_match_video)
        for space in self._lines:
            able = able | (self._spaces[space].has & (SENSOR_OF[space] in sensors))
        if self._shared:
            subset = subset_name(sensors)
            able = able | (self._spaces["shared"].has & (subset in self._shared.trust))
            if lines := self._shared.class_lines.get(subset):
                known = np.any([self._spaces[space].has for space in lines], axis=0)
                able = able | (self._is_trained & known)
        return able

    def _weigh(self, vectors: Vectors) -> Judgement:
        evidence, judged = self._own_evidence(vectors)
        prior = np.full(len(self.activities), self._scales.prior)
        if self._shared:
            sensors = {SENSOR_OF[space] for space in vectors if space != "shared"}
            subset = subset_name(sensors)
            portion = np.array([sensor in sensors for sensor in SENSORS]) / max(len(sensors), 1)
            if "shared" in vectors and (line := self._shared.trust.get(subset)):
                shared = self._spaces["shared"]
                says = line.slope * (shared.cosines(vectors["shared"]) - line.midpoint)
                # The shared space sees the same signals as the own spaces, so it is averaged with
                # them, not added. Having never seen a label, it only speaks where they cannot.
                share = shared.has * np.where(judged, 0.5 if self._shared.labelled else 0.0, 1.0)
                evidence = evidence * (1 - share)[:, None] + np.outer(share * says, portion)
                prior, judged = prior * (1 - share), judged | shared.has
            trained, known = self._class_evidence(vectors, subset, portion)
            evidence[known], prior[known], judged = trained[known], 0, judged | known
        return Judgement(np.where(judged, prior + evidence.sum(axis=1), np.nan), evidence)

    def _own_evidence(self, vectors: Vectors) -> tuple[np.ndarray, np.ndarray]:
        evidence = np.zeros((len(self.activities), len(SENSORS)))
        judged = np.zeros(len(self.activities), dtype=bool)
        examples_weight, words_weight = self._mixing
        if "picture" in vectors and self._words is not None:
            best = np.maximum.reduceat(self._words @ vectors["picture"], self._first_words)
            says = words_evidence(self._scales.words, best)
            evidence[self._has_words, 0] = words_weight[self._has_words] * says
            judged |= self._has_words
        else:
            examples_weight = np.ones(len(self.activities))
        seen = judged | (self._spaces["video"].has & ("video" in vectors))
        for space, (slope, midpoint) in self._lines.items():
            if space in vectors:
                prototypes, sensor = self._spaces[space], SENSOR_OF[space]
                beside_video = np.where(seen, self._scales.spaces[space].beside_video, 1)
                weight = prototypes.has * (examples_weight if sensor == "video" else beside_video)
                says = slope * (stretch(prototypes.cosines(vectors[space])) - midpoint)
                evidence[:, SENSORS.index(sensor)] += weight * says
                judged |= prototypes.has
        return evidence, judged

    def _class_evidence(
        self, vectors: Vectors, subset: str, portion: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Trained classes use the lines that were fitted for them, prior included."""
        evidence = np.zeros((len(self.activities), len(SENSORS)))
        known = np.zeros(len(self.activities), dtype=bool)
        lines = self._shared.class_lines.get(subset, {}) if self._shared else {}
        for space, line in lines.items():
            if space in vectors:
                prototypes = self._spaces[space]
                says = line.slope * (prototypes.cosines(vectors[space]) - line.midpoint)
                own = [SENSOR_OF.get(space) == sensor for sensor in SENSORS]
                evidence += np.outer(prototypes.has * says, own if any(own) else portion)
                known |= prototypes.has & self._is_trained
        return evidence, known
