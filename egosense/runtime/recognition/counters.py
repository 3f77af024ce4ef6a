"""What "not this" examples and background take off a score.

Note: why a penalty, not a rival. A window of the same kitchen resembles the background whether or
not the wearer is cooking. So resemblance alone takes nothing off. It says that the activity must
now score better than it did on that counter-example, unless its own examples are nearer still.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from egosense.runtime.recognition.activity import Activity
from egosense.runtime.recognition.calibration import Scales
from egosense.runtime.recognition.evidence import ExampleLines, sigmoid, stretch
from egosense.runtime.recognition.vectors import Vectors

MARGIN_LOG_ODDS = 0.75
# In stretched cosines: how much nearer the examples must be for a counter-example to let go.
_NEARER_BY = 0.2
_NEARER_WIDTH = 0.02


class Counters:
    def __init__(
        self, activities: Sequence[Activity], background: Sequence[Vectors], scales: Scales
    ) -> None:
        own = [(row, window) for row, item in enumerate(activities) for window in item.counters]
        self.windows = [*background, *(window for _, window in own)]
        self._applies = np.zeros((len(self.windows), len(activities)), dtype=bool)
        self._applies[: len(background)] = True
        for index, (row, _) in enumerate(own, start=len(background)):
            self._applies[index, row] = True
        one, unknown = np.ones(1), np.full(1, np.nan)
        self._lines = {
            space: ExampleLines.of(scale, one, unknown) for space, scale in scales.spaces.items()
        }
        self._excess: dict[frozenset[str], np.ndarray] = {}

    def penalty(
        self,
        vectors: Vectors,
        to_examples: Mapping[str, np.ndarray],
        log_odds: Callable[[Vectors], np.ndarray],
    ) -> np.ndarray:
        """`to_examples`: by space, the cosine with each activity's examples, or NaN."""
        spaces = frozenset(vectors)
        if spaces not in self._excess:
            scored = [
                log_odds({space: window[space] for space in spaces & window.keys()})
                for window in self.windows
            ]
            excess = np.nan_to_num(np.array(scored) + MARGIN_LOG_ODDS).clip(0)
            self._excess[spaces] = excess * self._applies
        holds = np.array([self._hold(vectors, to_examples, window) for window in self.windows])
        return (holds * self._excess[spaces]).max(axis=0)

    def _hold(
        self, vectors: Vectors, to_examples: Mapping[str, np.ndarray], window: Vectors
    ) -> np.ndarray:
        """From 0 to 1 for each activity: how far this counter-example bears on the window."""
        cosines = {s: np.asarray(vectors[s] @ window[s]) for s in to_examples if s in window}
        if not cosines:
            return np.zeros(self._applies.shape[1])
        resemblance = sigmoid(sum(self._lines[s].evidence(own)[0] for s, own in cosines.items()))
        leads = np.array([stretch(own) - stretch(to_examples[s]) for s, own in cosines.items()])
        is_nearer = sigmoid((np.nansum(leads, axis=0) + _NEARER_BY) / _NEARER_WIDTH)
        return resemblance * np.where(np.isnan(leads).all(axis=0), 1, is_nearer)
