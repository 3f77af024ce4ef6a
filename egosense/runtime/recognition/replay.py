"""A recording through a recognizer at full speed: nothing is dropped, and it repeats exactly."""

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from egosense.errors import InputError
from egosense.runtime.recognition.catalog import Catalog
from egosense.runtime.recognition.recognizer import Recognizer, RecognizerOptions
from egosense.runtime.results import Result, WindowResult
from egosense.runtime.windows.stream import read_chunks
from egosense.sensors.chunks import Chunk
from egosense.sensors.files.source import Source
from egosense.sensors.names import Sensor, parse_sensor


@dataclass(frozen=True, slots=True)
class Toggle:
    at: float
    sensor: Sensor
    on: bool

    @classmethod
    def parse(cls, text: str) -> "Toggle":
        match = re.fullmatch(r"([^=]+)=(on|off)@(\d+\.?\d*|\.\d+)s?", "".join(text.lower().split()))
        if not match:
            raise InputError(f"Cannot read the toggle {text!r}. Write it like video=off@3.")
        return cls(float(match[3]), parse_sensor(match[1]), match[2] == "on")


def replay_source(
    catalog: Catalog,
    source: Source,
    *,
    options: RecognizerOptions | None = None,
    toggles: Sequence[Toggle] = (),
    start: float | None = None,
    end: float | None = None,
) -> Iterator[Result]:
    first, stop = source.span(start, end)
    options = replace(options or RecognizerOptions(), origin=first)
    toggles = [*(Toggle(saved.at, saved.sensor, saved.on) for saved in source.switches), *toggles]
    chunks = read_chunks(
        catalog.model.encoders, source, sensors=options.sensors, start=first, end=end
    )
    recognizer = Recognizer(catalog, source=source.name, options=options)
    for result in replay_chunks(recognizer, chunks, end=stop, toggles=toggles):
        if isinstance(result, WindowResult):
            result = structs.replace(result, label=source.label_at(result.start, result.end))
        yield result


def replay_chunks(
    recognizer: Recognizer, chunks: Iterable[Chunk], *, end: float, toggles: Sequence[Toggle] = ()
) -> Iterator[Result]:
    """`chunks` come in order of their start."""
    waiting = deque(sorted(toggles, key=lambda toggle: toggle.at))

    def run_until(time: float) -> Iterator[Result]:
        # A toggle at the very end changes no window, except a photo's only one.
        while waiting and waiting[0].at <= time and (waiting[0].at < end or not end):
            toggle = waiting.popleft()
            yield from recognizer.advance(toggle.at)
            recognizer.switch(toggle.sensor, on=toggle.on, at=toggle.at)
        # One at a time, so that a long gap in a recording is not gathered in memory.
        while recognizer.next_end <= time:
            yield from recognizer.advance(recognizer.next_end)

    reached = -math.inf
    try:
        for chunk in chunks:
            reached = min(chunk.start, end)
            yield from run_until(reached)
            recognizer.push(chunk)
    except InputError:
        # A file that breaks off still ends its events.
        yield from recognizer.close(max(reached, 0), "sensor lost")
        raise
    yield from run_until(end)
    yield from recognizer.close(end)
