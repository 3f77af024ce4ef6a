"""Results folded into spans: which events ran, in what context, and when each sensor was used."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from egosense.runtime.results import EndReason, EventEnd, EventStart, Result, WindowResult
from egosense.sensors.names import SENSORS, Sensor


class EventSpan(Struct):
    id: str
    activity: str
    activity_id: str
    start: float
    # The latest window's end, until the event ends and gets a `reason`.
    end: float
    score: float
    utc: str | None
    reason: EndReason | None = None
    # Each sensor's part in the score that started it.
    evidence: dict[Sensor, float] = {}
    track: str = ""


class ContextSpan(NamedTuple):
    """An unbroken run of windows in which a track gave a name that has no events."""

    activity: str
    start: float
    end: float


class Timeline:
    """One source's spans. With `keep`, only that many of the newest of each kind."""

    def __init__(self, source: str, *, keep: int | None = None) -> None:
        self.source = source
        self.start = self.end = 0.0
        self.events: deque[EventSpan] = deque(maxlen=keep)
        self.sensors: dict[Sensor, deque[tuple[float, float]]] = {
            sensor: deque(maxlen=keep) for sensor in SENSORS
        }
        self.context: dict[str, deque[ContextSpan]] = defaultdict(lambda: deque(maxlen=keep))
        self.open: dict[str, EventSpan] = {}

    def add(self, result: Result) -> EventSpan | None:
        """Returns the event that this result ends, if it ends one."""
        if isinstance(result, WindowResult):
            self._add_window(result)
        elif isinstance(result, EventStart):
            self.open[result.id] = EventSpan(
                id=result.id,
                activity=result.activity,
                activity_id=result.activity_id,
                start=result.time,
                end=result.decided,
                score=result.score,
                utc=result.utc,
                evidence=result.evidence,
                track=result.track,
            )
            self.events.append(self.open[result.id])
        else:
            return self._end(result)
        return None

    def context_between_events(self) -> Iterator[tuple[str, ContextSpan]]:
        """By track. An event is dated back to its onset, and takes that time from the context.

        context | ------    ---- |
        events  |     xxxxxx     |
        result  | ----      ---- |
        """
        for track, spans in self.context.items():
            events = deque(sorted((e.start, e.end) for e in self.events if e.track == track))
            taken_until = self.start
            for activity, start, end in spans:
                while events and events[0][0] < end:
                    onset, ending = events.popleft()
                    if (free := max(start, taken_until)) < onset:
                        yield track, ContextSpan(activity, free, onset)
                    taken_until = max(taken_until, ending)
                if (free := max(start, taken_until)) < end:
                    yield track, ContextSpan(activity, free, end)

    def forget(self, start: float, end: float) -> None:
        """Drop the events and context that reach into a span. An open event goes on after it."""
        for event in list(self.events):
            if event.start >= end or event.end <= start:
                continue
            if event.id in self.open:
                event.start, event.end, event.utc = end, max(event.end, end), None
            else:
                self.events.remove(event)
        rows: list[deque] = [*self.context.values(), *self.sensors.values()]
        for spans in rows:
            kept = [span for span in spans if not (span[-2] < end and start < span[-1])]
            spans.clear()
            spans.extend(kept)

    def _add_window(self, window: WindowResult) -> None:
        if not self.end:
            self.start = self.end = window.start
        for sensor in window.sensors:
            spans = self.sensors[sensor]
            unbroken = spans and spans[-1][1] == self.end
            spans.append((spans.pop()[0] if unbroken else self.end, window.end))
        for track, name in context_of(window).items():
            runs = self.context[track]
            goes_on = runs and (runs[-1].activity, runs[-1].end) == (name, self.end)
            runs.append(ContextSpan(name, runs.pop().start if goes_on else self.end, window.end))
        self.end = window.end
        for event in self.open.values():
            event.end = window.end

    def _end(self, ending: EventEnd) -> EventSpan:
        event = self.open.pop(ending.id)
        event.activity, event.end = ending.activity, ending.time
        event.score, event.reason = ending.score, ending.reason
        return event


def context_of(window: WindowResult) -> dict[str, str]:
    """What the tracks say that has no score, and gives no event."""
    return {t: name for t, name in window.tracks.items() if name and name not in window.scores}


def timeline_for(result: Result, timelines: list[Timeline]) -> Timeline:
    """The last of them, or a new one if the result begins another recording."""
    last = timelines[-1] if timelines else None
    is_again = last and isinstance(result, WindowResult) and result.end <= last.end
    if not last or last.source != result.source or is_again:
        timelines.append(Timeline(result.source))
    return timelines[-1]
