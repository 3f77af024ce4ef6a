"""What "not this" examples and background take off a score.

Note: why a penalty, not a rival. A window of the same kitchen resembles the background whether or
not the wearer is cooking. So resemblance alone takes nothing off. It says that the activity must
now score better than it did on that counter-example, by a margin.
"""

from collections.abc import Callable, Sequence

import numpy as np

from egosense.runtime.recognition.activity import Activity
from egosense.runtime.recognition.calibration import Scales
from egosense.runtime.recognition.evidence import ExampleLines, sigmoid
from egosense.runtime.recognition.spaces import Vectors

MARGIN_LOG_ODDS = 1.5


class Counters:
    def __init__(
        self, activities: Sequence[Activity], background: Sequence[Vectors], scales: Scales
    ) -> None:
        own = [(row, window) for row, item in enumerate(activities) for window in item.counters]
        self._windows = [*background, *(window for _, window in own)]
        self._applies = np.zeros((len(self._windows), len(activities)), dtype=bool)
        self._applies[: len(background)] = True
        for index, (row, _) in enumerate(own, start=len(background)):
            self._applies[index, row] = True
        one, unknown = np.ones(1), np.full(1, np.nan)
        self._lines = {
            space: ExampleLines.of(scale, one, unknown) for space, scale in scales.spaces.items()
        }
        self._excess: dict[frozenset[str], np.ndarray] = {}

    def penalty(self, vectors: Vectors, log_odds: Callable[[Vectors], np.ndarray]) -> np.ndarray:
        if not self._windows:
            return np.zeros(self._applies.shape[1])
        spaces = frozenset(vectors)
        if spaces not in self._excess:
            scored = [
                log_odds({space: window[space] for space in spaces & window.keys()})
                for window in self._windows
            ]
            excess = np.nan_to_num(np.array(scored) + MARGIN_LOG_ODDS).clip(0)
            self._excess[spaces] = excess * self._applies
        resemblance = np.array([self._resemblance(vectors, window) for window in self._windows])
        return (resemblance[:, None] * self._excess[spaces]).max(axis=0)

    def _resemblance(self, vectors: Vectors, window: Vectors) -> float:
        evidence = sum(
            lines.evidence(np.asarray(vectors[space] @ window[space]))[0]
            for space, lines in self._lines.items()
            if space in vectors and space in window
        )
        return float(sigmoid(evidence))
