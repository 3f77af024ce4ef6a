"""One line a result on standard output: JSON for programs, or plain text for people."""

import heapq
import json
import math
from collections.abc import Iterator, Sequence
from itertools import count, islice

import msgspec

from egosense.reports.listing import Line, listing, time_spent
from egosense.runtime.results import EventStart, Result, WindowResult
from egosense.service.outputs.streams import Printer, print_now
from egosense.service.outputs.timeline import Timeline, timeline_for
from egosense.wording import NO_SENSORS, NOTHING_KNOWN, clock, duration, one_line

SHOWN_SCORES = 3
# An event is reported some seconds after its own time, so lines wait this long to be sorted.
HELD_SECONDS = 30.0


def other_tracks(window: WindowResult) -> dict[str, str]:
    """What the tracks say beside the verdict."""
    return {t: name for t, name in window.tracks.items() if name and name != window.activity}


def json_line(result: msgspec.Struct) -> str:
    # ASCII, which suits any terminal's encoding and any file's name.
    return json.dumps(msgspec.to_builtins(result))


def verdict(window: WindowResult) -> str:
    return window.activity or (NOTHING_KNOWN if window.sensors else NO_SENSORS)


def plain_line(result: Result) -> str:
    if not isinstance(result, WindowResult):
        word, why = (
            ("START", f"{result.score:.2f}")
            if isinstance(result, EventStart)
            else ("END", result.reason)
        )
        line = f"{clock(result.time):>9}  {word:<5}  {result.activity} ({why})  {result.track}"
    else:
        best = islice(result.scores.items(), SHOWN_SCORES)
        scores = ", ".join(f"{name} {score:.2f}" for name, score in best)
        sensors = "+".join(result.sensors) or "-"
        line = f"{clock(result.end):>9}  {verdict(result):<24}  {sensors:<15}  {scores}"
        line += "".join(f"  [{track}: {name}]" for track, name in other_tracks(result).items())
        if result.label:
            line += f"  [labelled: {result.label}]"
    return one_line(line).rstrip()


class Lines:
    def __init__(self, *, as_json: bool, name_sources: bool, printer: Printer = print_now) -> None:
        self._as_json = as_json
        self._name_sources = name_sources and not as_json
        self._print = printer
        self._source: str | None = None

    def write(self, result: Result) -> None:
        if self._name_sources and result.source != self._source:
            self._source = result.source
            self._print(f"{one_line(result.source)}:")
        self._print(json_line(result) if self._as_json else plain_line(result))

    def close(self) -> None:
        pass


class Transcript:
    """A full-speed replay for people: lines in order of their times, and then a summary."""

    def __init__(self, *, name_sources: bool, printer: Printer = print_now) -> None:
        self._lines = Lines(as_json=False, name_sources=name_sources, printer=printer)
        self._print = printer
        self._timelines: list[Timeline] = []
        self._held: list[tuple[float, int, Result]] = []
        self._numbers = count()
        self._is_whole = True

    def write(self, result: Result) -> None:
        known = len(self._timelines)
        timeline = timeline_for(result, self._timelines)
        timeline.add(result)
        if len(self._timelines) > known:
            self._release(math.inf)
        time = result.end if isinstance(result, WindowResult) else result.time
        heapq.heappush(self._held, (time, next(self._numbers), result))
        self._release(timeline.end - HELD_SECONDS)

    def interrupt(self) -> None:
        self._is_whole = False

    def close(self) -> None:
        self._release(math.inf)
        for line in _summary(self._timelines, is_whole=self._is_whole):
            self._print(line)

    def _release(self, until: float) -> None:
        while self._held and self._held[0][0] < until:
            self._lines.write(heapq.heappop(self._held)[2])


def _summary(timelines: Sequence[Timeline], *, is_whole: bool) -> Iterator[str]:
    """The events in order, then the time spent on each name of each track."""
    if not timelines:
        return
    events = [
        Line(clock(e.start), e.activity, e.end - e.start, t.source * (len(timelines) > 1), e.track)
        for t in timelines
        for e in sorted(t.events, key=lambda event: event.start)
    ]
    context = [
        Line("", span.activity, span.end - span.start, track=track)
        for timeline in timelines
        for track, span in timeline.context_between_events()
    ]
    recorded = duration(sum(each.end - each.start for each in timelines))
    title = f"Summary of {recorded}" + ("" if is_whole else ", before it was interrupted")
    yield from ("", f"{title}:" if events else f"{title}: no events.", *listing(events))
    if events or context:
        yield from ("  In all:", *time_spent([*events, *context]))
