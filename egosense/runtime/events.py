"""When a run of scores becomes an event."""

import math
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from egosense.runtime.results import EndReason, EventEnd, EventStart, WindowResult
from egosense.runtime.scoring.activity import Activity


@dataclass(frozen=True, slots=True)
class Hysteresis:
    """Margins are in log-odds, around each activity's own threshold."""

    # Windows overlap, so a run of them that barely pass may all be one mistake. An event starts
    # once their margins, times their seconds, add up to `start_evidence`.
    start_evidence: float = 2.0
    # The seconds that one stretch of a momentary activity counts for in that sum.
    moment_worth_seconds: float = 1.5
    # An event goes on while its margin is no further below zero than this.
    end_below: float = 1.0
    # How far another activity may lead before this one has given way.
    rival_lead: float = 1.0
    # A glance away from the stove should not end "cooking".
    min_gap_seconds: float = 3.0


class ScoredSpan(NamedTuple):
    """A score, and when it says that the activity was going on."""

    score: float
    start: float
    end: float


@dataclass(slots=True)
class _Run:
    """Windows in a row that name one activity. It is an event once it has an id."""

    activity: Activity
    onset: float
    began: float
    evidence: float = 0.0
    score: float = 0.0
    peak: float = 0.0
    # The end of the last window that supported it, and when that window says it was happening.
    supported_at: float = 0.0
    until: float = 0.0
    id: str | None = None

    def support(self, seen: ScoredSpan, now: float) -> None:
        self.score, self.peak = seen.score, max(self.peak, seen.score)
        self.supported_at = now
        self.until = max(self.until, seen.end)


class EventTracker:
    """`namespace` makes ids differ between runs; a replay's ids repeat exactly."""

    def __init__(self, source: str, namespace: str = "") -> None:
        self._source = source
        self._namespace = namespace
        self._hysteresis = Hysteresis()
        # One for momentary activities (True) and one for the rest: a knock does not stop cooking.
        self._candidates: dict[bool, _Run] = {}
        # By activity id: its open event, and when its last one ended.
        self._open: dict[str, _Run] = {}
        self._ended: dict[str, float] = {}
        self._last_end: float | None = None

    @property
    def ongoing(self) -> str | None:
        """The id of the activity whose event the last window supported most."""
        runs = [run for run in self._open.values() if run.supported_at == self._last_end]
        lasting = [run for run in runs if not _is_momentary(run.activity)]
        return max(lasting, key=lambda run: run.score).activity.id if lasting else None

    def update(
        self,
        window: WindowResult,
        activities: Mapping[str, Activity],
        moments: Mapping[str, ScoredSpan] | None = None,
    ) -> list[EventStart | EventEnd]:
        """`activities` are those in force, and `moments` the momentary ones' newest, by id."""
        previous = window.start if self._last_end is None else max(self._last_end, window.start)
        self._last_end = window.end
        # A window names an activity once that fills about half of it, so its middle is the onset.
        middle = (window.start + window.end) / 2
        onset = window.start if previous == window.start else middle
        seen = {
            key: (moments or {}).get(key, ScoredSpan(0, onset, middle))
            if activity.stretch_seconds
            else ScoredSpan(window.scores[activity.name], onset, middle)
            for key, activity in activities.items()
            if activity.name in window.scores
        }
        passing = [key for key in seen if seen[key].score >= activities[key].rules.threshold]
        leaders = {
            _is_momentary(activities[key]): key
            for key in sorted(passing, key=lambda key: -seen[key].score)[::-1]
        }
        events: list[EventStart | EventEnd] = []
        for key, run in list(self._open.items()):
            rival = seen.get(leaders.get(_is_momentary(run.activity), ""))
            if reason := self._reason_to_end(run, activities.get(key), seen.get(key), rival):
                events.append(self._end(run, run.until, window.end, reason))
        self._candidates = {
            momentary: run
            for momentary, run in self._candidates.items()
            if leaders.get(momentary) == run.activity.id
        }
        for key in leaders.values():
            if key not in self._open:
                events += self._advance_candidate(activities[key], seen[key], window, previous)
        return events

    def close(self, *, at: float, reason: EndReason) -> list[EventEnd]:
        self._candidates.clear()
        return [
            self._end(run, at if run.supported_at == self._last_end else run.until, at, reason)
            for run in list(self._open.values())
        ]

    def _reason_to_end(
        self,
        run: _Run,
        activity: Activity | None,
        seen: ScoredSpan | None,
        rival: ScoredSpan | None,
    ) -> EndReason | None:
        if activity is None:
            return "activity removed"
        run.activity = activity
        if seen is None:
            run.until = run.supported_at
            return "sensor lost"
        floor = _log_odds(activity.rules.threshold)
        if not _is_momentary(activity):
            floor -= self._hysteresis.end_below
        if rival:
            floor = max(floor, _log_odds(rival.score) - self._hysteresis.rival_lead)
        now = self._last_end or 0.0
        if _log_odds(seen.score) >= floor:
            run.support(seen, now)
            return None
        is_over = now - run.supported_at >= self._hysteresis.min_gap_seconds
        return "stopped" if is_over or _is_momentary(activity) else None

    def _advance_candidate(
        self, best: Activity, seen: ScoredSpan, window: WindowResult, previous_end: float
    ) -> list[EventStart]:
        momentary, ended = _is_momentary(best), self._ended.get(best.id, -math.inf)
        onset = max(seen.start, ended)
        began = onset if momentary else max(previous_end, onset)
        run = self._candidates.setdefault(momentary, _Run(best, onset, began))
        run.activity = best
        margin = _log_odds(seen.score) - _log_odds(best.rules.threshold)
        # A lasting activity earns only the seconds by which this window passes the one before.
        seconds = self._hysteresis.moment_worth_seconds if momentary else window.end - previous_end
        run.evidence += margin * seconds
        run.support(seen, window.end)
        if (
            round(window.end - run.began, 3) < best.rules.min_seconds
            or run.evidence < self._hysteresis.start_evidence
            or window.end - ended < best.rules.cooldown_seconds
        ):
            return []
        name = ascii((self._namespace, self._source, best.id, window.end))
        run.id = uuid.uuid5(uuid.NAMESPACE_OID, name).hex[:16]
        self._open[best.id] = self._candidates.pop(momentary)
        start = EventStart(
            self._source,
            run.id,
            best.name,
            round(run.onset, 3),
            activity_id=best.id,
            track=best.track,
            decided=window.end,
            score=round(seen.score, 9),
            evidence=window.leading.get(best.name, window.evidence),
        )
        return [start]

    def _end(self, run: _Run, time: float, decided: float, reason: EndReason) -> EventEnd:
        del self._open[run.activity.id]
        least = min(run.onset + run.activity.rules.min_seconds, decided)
        time = self._ended[run.activity.id] = max(time, least, run.onset)
        return EventEnd(
            self._source,
            run.id or "",
            run.activity.name,
            round(time, 3),
            reason,
            activity_id=run.activity.id,
            track=run.activity.track,
            decided=round(decided, 3),
            score=round(run.peak, 9),
        )


def _is_momentary(activity: Activity) -> bool:
    return activity.stretch_seconds is not None


def _log_odds(score: float) -> float:
    score = min(max(score, 1e-12), 1 - 1e-12)
    return math.log(score / (1 - score))
