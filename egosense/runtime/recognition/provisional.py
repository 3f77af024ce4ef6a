"""The camera teaches the other sensors, for the length of one run."""

import math
from collections import defaultdict, deque
from dataclasses import replace

import numpy as np

from egosense.runtime.recognition.activity import own_prototypes
from egosense.runtime.recognition.calibration import Calibration
from egosense.runtime.recognition.scorer import Judgement, Scorer
from egosense.runtime.recognition.vectors import SENSOR_OF, Vectors, sound_and_motion
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import Sensor

SURE_LOG_ODDS = 1.0
SURE_NOT_LOG_ODDS = -3.0
# A window is taken this often, and only once the camera has been sure for as long.
EVERY_SECONDS = 2.5
EXAMPLES_KEPT = 24
COUNTERS_KEPT = 48
# A quiet room and a still head stay the same when reading stops. So an unbroken run of
# provisional scores fades after this long, until sound or motion has changed.
FADE_AFTER_SECONDS = 90.0
FADE_PER_SECOND = 0.2


class ProvisionalExamples:
    """Sound and motion from windows in which the camera was sure, one way or the other."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self._examples: dict[str, deque[Vectors]] = defaultdict(lambda: deque(maxlen=EXAMPLES_KEPT))
        # Recent windows, each with the activities that the camera ruled out.
        self._seen: deque[tuple[Vectors, frozenset[str]]] = deque(maxlen=COUNTERS_KEPT)
        self._taken_at = -math.inf
        self._built: tuple[Scorer, list[int], Scorer] | None = None
        self._high_since: dict[str, float] = {}

    def observe(
        self, window: EncodedWindow, vectors: Vectors, scorer: Scorer, judgement: Judgement
    ) -> None:
        """Learn from a window that has video."""
        self._high_since.clear()
        blind = sound_and_motion(vectors)
        too_soon = window.end - max(self._taken_at, window.start) < EVERY_SECONDS
        if not blind or too_soon:
            return
        self._taken_at, self._built = window.end, None
        by_camera = judgement.log_odds - judgement.evidence[:, 1:].sum(axis=1)
        ids = np.array([activity.id for activity in scorer.activities], dtype=object)
        for activity_id in ids[by_camera >= SURE_LOG_ODDS]:
            self._examples[activity_id].append(blind)
        self._seen.append((blind, frozenset(ids[by_camera <= SURE_NOT_LOG_ODDS])))

    def improve(
        self, now: float, vectors: Vectors, scorer: Scorer, judgement: Judgement
    ) -> Judgement:
        """For a window with no video: the better of what was taught and what was learnt here."""
        rows, own_scorer = self._scorer_beside(scorer)
        own = own_scorer.judge(vectors)
        log_odds, evidence = judgement.log_odds.copy(), judgement.evidence.copy()
        for index, row in enumerate(rows):
            says = self._faded(scorer.activities[row].id, own.log_odds[index], now)
            if not np.isnan(says) and not log_odds[row] >= says:
                log_odds[row], evidence[row] = says, own.evidence[index]
        return Judgement(log_odds, evidence)

    def purge(self, sensor: Sensor) -> None:
        kept = [window for windows in self._examples.values() for window in windows]
        for window in [*kept, *(window for window, _ in self._seen)]:
            for space in [space for space in window if SENSOR_OF[space] == sensor]:
                del window[space]
        self._built = None

    def _faded(self, activity_id: str, log_odds: float, now: float) -> float:
        if not log_odds > -1:
            self._high_since.pop(activity_id, None)
            return log_odds
        overdue = now - self._high_since.setdefault(activity_id, now) - FADE_AFTER_SECONDS
        return min(log_odds, -FADE_PER_SECOND * overdue)

    def _scorer_beside(self, scorer: Scorer) -> tuple[list[int], Scorer]:
        if self._built is None or self._built[0] is not scorer:
            rows = [row for row, item in enumerate(scorer.activities) if item.id in self._examples]
            activities = [
                replace(
                    item,
                    origin="library",
                    words=None,
                    prototypes=own_prototypes(list(self._examples[item.id])),
                    counters=[window for window, ruled_out in self._seen if item.id in ruled_out],
                )
                for item in (scorer.activities[row] for row in rows)
            ]
            self._built = scorer, rows, Scorer(activities, self._calibration)
        return self._built[1:]
