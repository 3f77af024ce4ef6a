"""Each track is a hidden Markov model over its names and "nothing", which is state 0.

A state earns its activity's log-odds over its threshold for each second, and "nothing" earns 0.
Entering and leaving a state cost more the longer the activity usually lasts. All is in nats times
seconds, so the hop between windows makes no difference.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from egosense.runtime.scoring.activity import Activity
from egosense.runtime.scoring.scorer import to_log_odds
from egosense.runtime.tracks import LONG_SECONDS

# Whatever lasts has lulls, in which it looks like something else. However unlike it a window is,
# it costs only this much.
LULL_LOG_ODDS = -1.0
# The evidence for entering an activity of 20 s or less. It grows as the root of the duration.
LEAST_ENTRY = 2.0
# Leaving costs a lull of half the usual duration, and of at least these seconds.
LEAST_LULL_SECONDS = 3.0
# The seconds that one segment of a brief activity counts for.
SEGMENT_WORTH_SECONDS = 1.0
# A window in which the motion changes is like neither side, so what an IMU tells of began this much
# sooner than it was seen, and went on this much longer. Pictures and sound blend, and need nothing.
MOTION_EDGE_SECONDS = 1.25

Kind = Literal["lasting", "brief", "fallback"]


@dataclass(frozen=True, slots=True)
class Chain:
    """Activities that exclude each other.

    A track has one for what lasts. Brief happenings have their own, so that they interrupt nothing.
    So do fallbacks, which are silenced while something lasts, so that they never hold it back.
    """

    track: str
    kind: Kind
    # Positions in the list that it was made from.
    rows: list[int]
    activities: list[Activity]
    # The thresholds as log-odds, for each activity.
    thresholds: np.ndarray
    # For each state.
    entry_costs: np.ndarray
    exit_costs: np.ndarray

    def emissions(self, margins: np.ndarray, seconds: float | np.ndarray) -> np.ndarray:
        """(…, state), from (…, activity) log-odds over the thresholds. NaN rules a state out."""
        if self.kind == "brief":
            earned = margins * SEGMENT_WORTH_SECONDS
        else:
            earned = np.maximum(margins, LULL_LOG_ODDS) * seconds
        nothing = np.zeros((*margins.shape[:-1], 1))
        return np.concatenate([nothing, np.where(np.isnan(earned), -np.inf, earned)], axis=-1)

    def step(self, totals: np.ndarray, emissions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One step of Viterbi: the best path's total into each state, and the state before.

        What a sensor saw at its start or its end may have gone on beyond, so that change is cheap.
        """
        leaving = np.where(np.isinf(emissions), totals, totals - self.exit_costs)
        best = leaving.argmax()
        entry = np.where(np.isinf(totals), self.entry_costs.clip(max=LEAST_ENTRY), self.entry_costs)
        entering = leaving[best] - entry
        before = np.where(totals > entering, np.arange(len(totals)), best)
        return np.maximum(totals, entering) + emissions, before

    def first_totals(self) -> np.ndarray:
        return np.append(0, np.full(len(self.rows), -np.inf))


def chains_of(activities: Sequence[Activity], rows: Sequence[int] | None = None) -> list[Chain]:
    """Of all the activities, or of some rows. Fallbacks come last, since they wait on the rest."""
    grouped: dict[tuple[str, Kind], list[int]] = defaultdict(list)
    for row in range(len(activities)) if rows is None else rows:
        item = activities[row]
        kind: Kind = (
            "brief" if item.brief_seconds else "fallback" if item.is_fallback else "lasting"
        )
        grouped[item.track, kind].append(row)
    chains = []
    for (track, kind), own in grouped.items():
        members = [activities[row] for row in own]
        thresholds = np.array([item.rules.threshold for item in members])
        seconds = np.array([item.usual_seconds for item in members]).clip(max=LONG_SECONDS)
        entry = LEAST_ENTRY * np.sqrt(seconds / 20).clip(1) * (kind != "fallback")
        lull = -LULL_LOG_ODDS * (seconds / 2).clip(LEAST_LULL_SECONDS) * (kind != "brief")
        costs = np.append(0, entry), np.append(0, lull)
        chains.append(Chain(track, kind, own, members, to_log_odds(thresholds), *costs))
    return sorted(chains, key=lambda chain: chain.kind == "fallback")
