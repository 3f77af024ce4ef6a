"""One line a result on standard output: JSON for programs, or plain text for people."""

import heapq
import json
import math
from itertools import count, islice

import msgspec

from egosense.runtime.results import EventEnd, EventStart, Result, WindowResult
from egosense.service.outputs.streams import Printer, print_now
from egosense.service.outputs.summary import summary
from egosense.service.outputs.timeline import Timeline, timeline_for
from egosense.wording import NO_SENSORS, NOTHING_KNOWN, clock, one_line

SHOWN_SCORES = 3
# An event is reported some seconds after its own time, so lines wait this long to be sorted.
HELD_SECONDS = 30.0


def json_line(result: msgspec.Struct) -> str:
    # ASCII, which suits any terminal's encoding and any file's name.
    return json.dumps(msgspec.to_builtins(result))


def verdict(window: WindowResult) -> str:
    return window.activity or (NOTHING_KNOWN if window.sensors else NO_SENSORS)


def plain_line(result: Result) -> str:
    if isinstance(result, EventStart):
        line = f"{clock(result.time):>9}  START  {result.activity} ({result.score:.2f})"
    elif isinstance(result, EventEnd):
        line = f"{clock(result.time):>9}  END    {result.activity} ({result.reason})"
    else:
        best = islice(result.scores.items(), SHOWN_SCORES)
        scores = ", ".join(f"{name} {score:.2f}" for name, score in best)
        sensors = "+".join(result.sensors) or "-"
        line = f"{clock(result.end):>9}  {verdict(result):<24}  {sensors:<15}  {scores}"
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

    def write(self, result: Result) -> None:
        known = len(self._timelines)
        timeline = timeline_for(result, self._timelines)
        timeline.add(result)
        if len(self._timelines) > known:
            self._release(math.inf)
        time = result.end if isinstance(result, WindowResult) else result.time
        heapq.heappush(self._held, (time, next(self._numbers), result))
        self._release(timeline.end - HELD_SECONDS)

    def close(self) -> None:
        self._release(math.inf)
        for line in summary(self._timelines):
            self._print(line)

    def _release(self, until: float) -> None:
        while self._held and self._held[0][0] < until:
            self._lines.write(heapq.heappop(self._held)[2])
