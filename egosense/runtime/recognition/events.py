"""When a run of scores becomes an event."""

import math
import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from egosense.runtime.recognition.activity import Activity
from egosense.runtime.results import EndReason, EventEnd, EventStart, WindowResult


@dataclass(frozen=True, slots=True)
class Hysteresis:
    """Margins are in log-odds, around each activity's own threshold."""

    # Windows overlap, so a run of them that barely pass may all be one mistake. An event starts
    # once their margins past `start_above`, times their seconds, add up to `start_evidence`.
    start_above: float = 0.5
    start_evidence: float = 3.0
    end_below: float = 1.0
    # How far another activity may lead before this one has given way.
    rival_lead: float = 1.0
    # A glance away from the stove should not end "cooking".
    min_gap_seconds: float = 3.0


@dataclass(slots=True)
class _Run:
    """Windows in a row that name one activity. It is an event once it has an id."""

    activity: Activity
    onset: float
    began: float
    evidence: float = 0.0
    peak: float = 0.0
    # The end of the last window that supported it, and when that window says it was happening.
    supported_at: float = 0.0
    until: float = 0.0
    id: str | None = None


class EventTracker:
    """`namespace` makes ids differ between runs; a replay's ids repeat exactly."""

    def __init__(self, source: str, namespace: str = "") -> None:
        self._source = source
        self._namespace = namespace
        self._hysteresis = Hysteresis()
        self._candidate: _Run | None = None
        self._open: dict[str, _Run] = {}
        self._ended: dict[str, float] = {}
        self._last_end: float | None = None

    def update(
        self, window: WindowResult, activities: Mapping[str, Activity]
    ) -> list[EventStart | EventEnd]:
        """`activities` are those in force, by id."""
        previous = window.start if self._last_end is None else self._last_end
        self._last_end = window.end
        events: list[EventStart | EventEnd] = []
        for run in list(self._open.values()):
            if reason := self._reason_to_end(run, window, activities):
                events.append(self._end(run, run.until, window.end, reason))
        best = next((item for item in activities.values() if item.name == window.activity), None)
        if best is None or best.id in self._open:
            self._candidate = None
        elif start := self._advance_candidate(best, window, max(previous, window.start)):
            events.append(start)
        return events

    def close(self, *, at: float, reason: EndReason) -> list[EventEnd]:
        self._candidate = None
        return [
            self._end(run, at if run.supported_at == self._last_end else run.until, at, reason)
            for run in list(self._open.values())
        ]

    def _reason_to_end(
        self, run: _Run, window: WindowResult, activities: Mapping[str, Activity]
    ) -> EndReason | None:
        if run.activity.id not in activities:
            return "activity removed"
        run.activity = activities[run.activity.id]
        score = window.scores.get(run.activity.name)
        if score is None:
            run.until = run.supported_at
            return "sensor lost"
        floor = _log_odds(run.activity.rules.threshold) - self._hysteresis.end_below
        if window.activity is not None:
            rival = _log_odds(window.scores[window.activity])
            floor = max(floor, rival - self._hysteresis.rival_lead)
        if _log_odds(score) >= floor:
            _support(run, window, score)
        gap = window.end - run.supported_at
        return "stopped" if gap >= self._hysteresis.min_gap_seconds else None

    def _advance_candidate(
        self, best: Activity, window: WindowResult, previous_end: float
    ) -> EventStart | None:
        run = self._candidate
        ended = self._ended.get(best.id, -math.inf)
        if run is None or run.activity.id != best.id:
            # A window turns once the activity fills about half of it.
            onset = window.start if previous_end == window.start else _middle(window)
            run = self._candidate = _Run(best, max(onset, ended), previous_end)
        run.activity = best
        score = window.scores[best.name]
        margin = _log_odds(score) - _log_odds(best.rules.threshold) - self._hysteresis.start_above
        run.evidence = max(run.evidence + margin * (window.end - previous_end), 0)
        _support(run, window, score)
        if (
            round(window.end - run.began, 3) < best.rules.min_seconds
            or run.evidence < self._hysteresis.start_evidence
            or window.end - ended < best.rules.cooldown_seconds
        ):
            return None
        name = ascii((self._namespace, self._source, best.id, window.end))
        run.id = uuid.uuid5(uuid.NAMESPACE_OID, name).hex[:16]
        self._open[best.id], self._candidate = run, None
        return EventStart(
            self._source,
            run.id,
            best.name,
            round(run.onset, 3),
            activity_id=best.id,
            decided=window.end,
            score=score,
            evidence=window.evidence,
        )

    def _end(self, run: _Run, time: float, decided: float, reason: EndReason) -> EventEnd:
        del self._open[run.activity.id]
        time = self._ended[run.activity.id] = max(time, run.onset)
        return EventEnd(
            self._source,
            run.id or "",
            run.activity.name,
            round(time, 3),
            reason,
            activity_id=run.activity.id,
            decided=round(decided, 3),
            score=run.peak,
        )


def _support(run: _Run, window: WindowResult, score: float) -> None:
    run.peak = max(run.peak, score)
    run.supported_at = window.end
    run.until = max(run.until, _middle(window))


def _middle(window: WindowResult) -> float:
    return (window.start + window.end) / 2


def _log_odds(score: float) -> float:
    score = min(max(score, 1e-12), 1 - 1e-12)
    return math.log(score / (1 - score))
