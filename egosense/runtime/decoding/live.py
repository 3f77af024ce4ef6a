"""The decoder as a run goes: it follows the likeliest path so far, and its turns are events."""

import math
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from egosense.runtime.decoding.hmm import LEAST_LULL_SECONDS, Chain, chains_of
from egosense.runtime.results import EndReason, EventEnd, EventStart
from egosense.runtime.scoring.activity import Activity
from egosense.runtime.scoring.scorer import to_scores
from egosense.runtime.tracks import BUILT_IN_TRACKS
from egosense.sensors.names import SENSORS

# With hindsight a drive may have lulls of minutes. Nobody would wait that long to hear of its end.
LONGEST_LULL_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class Step:
    """A window, or one segment of it. Arrays have a row for each activity."""

    log_odds: np.ndarray
    # Each sensor's part of the log-odds.
    evidence: np.ndarray
    # When an activity began if this is the first step to show it, and ended if it is the last.
    onsets: np.ndarray
    untils: np.ndarray
    # The time that this step adds, and when it is known.
    seconds: float
    now: float


@dataclass(slots=True)
class _Ongoing:
    """The activity that a chain is in. It is an event once it has an id."""

    activity: Activity
    onset: float
    # Its minimum duration counts from here.
    began: float
    until: float
    peak: float = -math.inf
    # What it has lost since its evidence was highest, which is when `until` was set.
    shortfall: float = 0.0
    id: str | None = None
    # When its start was told.
    decided: float = math.inf


class _Path:
    """One chain's best paths so far, and the state that it has committed to."""

    def __init__(self, chain: Chain) -> None:
        self.chain = replace(chain, exit_costs=chain.exit_costs.clip(max=LONGEST_LULL_SECONDS))
        self.totals = chain.first_totals()
        # For each state: the onset and the time at which its best path entered it.
        self.entered = np.zeros((len(self.totals), 2))
        self.state = 0
        self.ongoing: _Ongoing | None = None
        self.last_end = -math.inf

    def take_over(self, old: "_Path") -> None:
        """After a change to the library. The activities that stay go on as they were."""
        before = {item.id: state for state, item in enumerate(old.chain.activities, 1)}
        self.totals[0], self.last_end = old.totals[0], old.last_end
        for state, activity in enumerate(self.chain.activities, 1):
            if was := before.get(activity.id):
                self.totals[state], self.entered[state] = old.totals[was], old.entered[was]
                if was == old.state and old.ongoing:
                    self.state, self.ongoing, old.ongoing = state, old.ongoing, None
                    self.ongoing.activity = activity

    def advance(self, step: Step, emissions: np.ndarray) -> int:
        """Returns the leading state."""
        self.totals, before = self.chain.step(self.totals, emissions)
        is_new = (before != np.arange(len(before)))[1:]
        self.entered[1:][is_new, 0] = step.onsets[self.chain.rows][is_new]
        self.entered[1:][is_new, 1] = step.now - step.seconds
        leader = int(self.totals.argmax())
        return leader if self.totals[leader] > self.totals[self.state] + 1e-9 else self.state

    def commit(self, state: int) -> None:
        """What was said stands: other paths start again from behind, or it would flicker."""
        lead = min(self.chain.exit_costs[state], LEAST_LULL_SECONDS)
        top, self.totals = self.totals[state], self.totals.clip(max=self.totals[state] - lead)
        if self.state:
            self.totals[self.state] = min(
                self.totals[self.state], top - self.chain.entry_costs[self.state]
            )
        self.totals[state], self.state = top, state


class LiveDecoder:
    """`namespace` makes ids differ between runs; a replay's ids repeat exactly."""

    def __init__(self, source: str, namespace: str = "") -> None:
        self._source, self._namespace = source, namespace
        self._activities: Sequence[Activity] = ()
        self._paths: dict[tuple[str, str], _Path] = {}
        # By activity id, when its last event ended.
        self._ended: dict[str, float] = {}

    @property
    def tracks(self) -> dict[str, str | None]:
        """What each track says now. What lasts goes before a brief happening."""
        said: dict[str, str | None] = dict.fromkeys(
            [*BUILT_IN_TRACKS, *(t for t, _ in self._paths)]
        )
        for kind in ("fallback", "brief", "lasting"):
            for (track, own), path in self._paths.items():
                if own == kind and path.ongoing:
                    said[track] = path.ongoing.activity.name
        return said

    @property
    def states(self) -> list[tuple[Chain, int]]:
        """Each chain, and the state that it has committed to."""
        return [(path.chain, path.state) for path in self._paths.values()]

    def update(
        self, activities: Sequence[Activity], window: Step, segments: Sequence[Step] = ()
    ) -> list[EventStart | EventEnd]:
        """`segments` are those that no earlier window had. They judge the brief activities."""
        events: list[EventStart | EventEnd] = []
        if activities is not self._activities:
            events += self._change_activities(activities, window.now)
        for (track, kind), path in self._paths.items():
            lasting = self._paths.get((track, "lasting"))
            is_silenced = kind == "fallback" and bool(lasting and lasting.ongoing)
            for step in segments if kind == "brief" else [window]:
                events += self._advance(path, step, is_silenced=is_silenced)
        return events

    def close(self, *, at: float, reason: EndReason) -> list[EventEnd]:
        """Ends what is open, in the order in which it started."""
        ends: list[EventEnd] = []
        still_open = [(path, path.ongoing) for path in self._paths.values() if path.ongoing]
        for path, ongoing in sorted(still_open, key=lambda pair: pair[1].decided):
            ends += self._end(path, ongoing.until if ongoing.shortfall else at, at, reason)
        self._paths = {key: _Path(path.chain) for key, path in self._paths.items()}
        return ends

    def _change_activities(self, activities: Sequence[Activity], now: float) -> Iterator[EventEnd]:
        old, self._activities = self._paths, activities
        self._paths = {(chain.track, chain.kind): _Path(chain) for chain in chains_of(activities)}
        for key, path in old.items():
            if key in self._paths:
                self._paths[key].take_over(path)
            if ongoing := path.ongoing:
                has_moved = any(item.id == ongoing.activity.id for item in activities)
                reason: EndReason = "stopped" if has_moved else "activity removed"
                yield from self._end(path, ongoing.until, now, reason)

    def _advance(
        self, path: _Path, step: Step, *, is_silenced: bool
    ) -> Iterator[EventStart | EventEnd]:
        chain, log_odds = path.chain, step.log_odds[path.chain.rows]
        margins = log_odds - chain.thresholds + (np.nan if is_silenced else 0)
        emissions = chain.emissions(margins, step.seconds)
        if (leader := path.advance(step, emissions)) != path.state:
            onset, began = path.entered[leader].tolist()
            if ongoing := path.ongoing:
                is_lost = np.isnan(log_odds[path.state - 1])
                is_cut = is_lost and not ongoing.shortfall and chain.kind != "brief"
                until = step.now - step.seconds if is_cut else ongoing.until
                until = min(until, onset) if leader and onset > ongoing.onset else until
                yield from self._end(path, until, step.now, "sensor lost" if is_lost else "stopped")
            path.commit(leader)
            if leader:
                onset = max(onset, path.last_end)
                began = onset if chain.kind == "brief" else max(began, onset)
                path.ongoing = _Ongoing(chain.activities[leader - 1], onset, began, onset)
        if ongoing := path.ongoing:
            column = path.state - 1
            ongoing.shortfall = max(ongoing.shortfall - emissions[path.state], 0)
            ongoing.peak = max(ongoing.peak, log_odds[column])
            if margins[column] >= 0:
                if not ongoing.shortfall:
                    ongoing.until = float(step.untils[chain.rows[column]])
                yield from self._start(ongoing, step, chain.rows[column])

    def _start(self, ongoing: _Ongoing, step: Step, row: int) -> Iterator[EventStart]:
        activity, rules = ongoing.activity, ongoing.activity.rules
        cooled = self._ended.get(activity.id, -math.inf) + rules.cooldown_seconds
        lasted = round(step.now - max(ongoing.began, cooled), 3)
        if ongoing.id or activity.is_context or lasted < rules.min_seconds:
            return
        ongoing.onset = max(ongoing.onset, cooled)
        name = ascii(
            (self._namespace, self._source, activity.id, step.now, float(step.untils[row]))
        )
        ongoing.id, ongoing.decided = uuid.uuid5(uuid.NAMESPACE_OID, name).hex[:16], step.now
        parts = step.evidence[row].round(3).tolist()
        yield EventStart(
            self._source,
            ongoing.id,
            activity.name,
            round(ongoing.onset, 3),
            activity_id=activity.id,
            decided=step.now,
            score=_score(step.log_odds[row]),
            evidence={sensor: part for sensor, part in zip(SENSORS, parts, strict=True) if part},
            track=activity.track,
        )

    def _end(
        self, path: _Path, time: float, decided: float, reason: EndReason
    ) -> Iterator[EventEnd]:
        ongoing, path.ongoing = path.ongoing, None
        if ongoing and ongoing.id:
            activity = ongoing.activity
            least = min(ongoing.onset + activity.rules.min_seconds, decided)
            time = path.last_end = self._ended[activity.id] = max(time, least, ongoing.onset)
            yield EventEnd(
                self._source,
                ongoing.id,
                activity.name,
                round(time, 3),
                reason,
                activity_id=activity.id,
                decided=round(decided, 3),
                score=_score(ongoing.peak),
                track=activity.track,
            )


def _score(log_odds: float) -> float:
    return round(float(to_scores(np.array(log_odds))), 9)
