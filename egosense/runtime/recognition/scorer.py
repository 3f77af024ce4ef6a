"""The one scorer: sigmoid(negative prior + Σ weight × evidence), for each activity on its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egosense.runtime.bundle import SharedSpec
from egosense.runtime.recognition.activity import Activity
from egosense.runtime.recognition.calibration import Calibration
from egosense.runtime.recognition.counters import Counters
from egosense.runtime.recognition.evidence import Weigher, ease, sigmoid
from egosense.runtime.recognition.vectors import SENSOR_OF, Vectors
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
        eased = ease(np.abs(self.log_odds), above=_LINEAR_LOG_ODDS)
        return sigmoid(np.sign(self.log_odds) * eased)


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
        self._is_trained = np.array([item.origin == "trained" for item in activities], dtype=bool)
        worded = [activity.words for activity in activities if activity.words is not None]
        self._has_words = np.array([item.words is not None for item in activities], dtype=bool)
        self._words = np.concatenate(worded) if worded else None
        self._first_words = np.cumsum([0, *map(len, worded)])[:-1]
        self._weigher = self._build_weigher()
        self._counters = Counters(activities, background, self._scales)

    def judge(self, vectors: Vectors) -> Judgement:
        plain = self._weigh(vectors)
        if not self._counters.windows:
            return plain
        to_examples = {
            space: np.where(own.has, own.cosines(vectors[space]), np.nan)
            for space, own in self._spaces.items()
            if space in vectors and space != "shared"
        }
        penalty = self._counters.penalty(vectors, to_examples, lambda c: self._weigh(c).log_odds)
        return Judgement(plain.log_odds - penalty, plain.evidence)

    def can_judge(self, sensors: Sequence[Sensor], *, words_match_video: bool) -> np.ndarray:
        """Which activities these sensors can judge."""
        able = self._has_words & ("video" in sensors and words_match_video)
        for space in self._scales.spaces:
            able = able | (self._spaces[space].has & (SENSOR_OF[space] in sensors))
        if self._shared:
            subset = subset_name(sensors)
            able = able | (self._spaces["shared"].has & (subset in self._shared.trust))
            if lines := self._shared.class_lines.get(subset):
                known = np.any([self._spaces[space].has for space in lines], axis=0)
                able = able | (self._is_trained & known)
        return able

    def _build_weigher(self) -> Weigher:
        examples = {
            space: (self._spaces[space].counts, self._spaces[space].agreements)
            for space in self._scales.spaces
        }
        weigher = Weigher(self._scales, examples, np.array([a.aptness for a in self.activities]))
        for row, activity in enumerate(self.activities):
            for space, prototype in activity.prototypes.items():
                if line := prototype.line:
                    lines = weigher.lines[space]
                    lines.slopes[row], lines.midpoints[row] = line.slope, line.midpoint
        return weigher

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
        judged = np.zeros(len(self.activities), dtype=bool)
        words = None
        if "picture" in vectors and self._words is not None:
            words = np.full(len(self.activities), np.nan)
            matches = self._words @ vectors["picture"]
            words[self._has_words] = np.maximum.reduceat(matches, self._first_words)
            judged |= self._has_words
        spaces = [space for space in self._scales.spaces if space in vectors]
        cosines = {space: self._spaces[space].cosines(vectors[space]) for space in spaces}
        evidence = np.zeros((len(self.activities), len(SENSORS)))
        for space, says in self._weigher.weigh(cosines, words).items():
            evidence[:, SENSORS.index(SENSOR_OF[space])] += says
            judged |= self._spaces[space].has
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
