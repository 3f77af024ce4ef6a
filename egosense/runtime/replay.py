"""A recording through a recognizer at full speed: nothing is dropped, and it repeats exactly."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from egosense.errors import InputError
from egosense.progress import with_progress
from egosense.runtime.attention import needs_every_frame
from egosense.runtime.interpreter import Judging
from egosense.runtime.recognizer import RecognizerOptions, StreamRecognizer
from egosense.runtime.results import Result, WindowResult
from egosense.runtime.stepper import Stepper
from egosense.runtime.windows.schedule import MAX_WINDOW_SECONDS
from egosense.runtime.windows.state import STALE_SECONDS
from egosense.runtime.windows.stream import read_chunks
from egosense.sensors.chunks import Chunk
from egosense.sensors.files.tracks import Source, Switch, skimmed
from egosense.wording import one_line

# Windows trail the reading by this much, so that every encoder thread has a frame to work on.
LOOKAHEAD_SECONDS = 12.0
BATCH_WINDOWS, BATCH_SECONDS = 32, 160.0
LONG_SOURCE_SECONDS = 30.0
# After this long with no data every event has ended, and the rest of the pause gets no windows.
PAUSE_SECONDS = 2 * MAX_WINDOW_SECONDS


def replay_source(
    catalog: Judging,
    source: Source,
    *,
    options: RecognizerOptions | None = None,
    toggles: Sequence[Switch] = (),
    start: float | None = None,
    end: float | None = None,
) -> Iterator[Result]:
    first, stop = source.span(start, end)
    options = replace(options or RecognizerOptions(), origin=first, recording_seconds=stop - first)
    toggles = [*source.switches, *toggles]
    if source.video and not needs_every_frame(catalog.model.bundle, catalog.scorer):
        # Key frames are enough while each hop has one.
        seconds = min(max(options.windowing.hop_seconds, STALE_SECONDS), options.windowing.seconds)
        source = replace(source, video=skimmed(source.video, seconds))
    # Switching a sensor off drops all of its chunk.
    chunks = read_chunks(
        catalog.model.encoders,
        source,
        sensors=options.sensors,
        start=first,
        end=end,
        in_blocks=not toggles,
    )
    recognizer = StreamRecognizer(catalog, source=source.name, options=options)
    for result in replay_chunks(recognizer, chunks, end=stop, toggles=toggles):
        if isinstance(result, WindowResult):
            result = structs.replace(result, label=source.label_at(result.start, result.end))
        yield result


def watched(results: Iterator[Result], name: str, end: float) -> Iterator[Result]:
    """The same results, with their progress on standard error if the source is long."""
    if end < LONG_SOURCE_SECONDS:
        return results
    return with_progress(results, one_line(name), end, lambda result: getattr(result, "end", 0))


def replay_chunks(
    recognizer: StreamRecognizer,
    chunks: Iterable[Chunk],
    *,
    end: float,
    toggles: Sequence[Switch] = (),
) -> Iterator[Result]:
    """`chunks` come in order of their start."""
    stepper = Stepper(recognizer, end=end, toggles=toggles)
    # An on-demand camera decides from each window whether the next frames are taken at all.
    is_on_demand = recognizer.options.camera_policy != "always"
    lag = 0.0 if is_on_demand else max(LOOKAHEAD_SECONDS, recognizer.stream.video.batch_seconds)
    hop = recognizer.options.windowing.hop_seconds

    def step(time: float) -> Iterator[Result]:
        paused_from = read_until + PAUSE_SECONDS
        if recognizer.next_end > paused_from:
            return stepper.step(time, skip=True)
        return stepper.step(min(time, paused_from), together=True)

    def step_until(time: float) -> Iterator[Result]:
        while stepper.deadline <= time and stepper.deadline < end:
            yield from step(min(time, math.nextafter(end, -math.inf)))

    reached, read_until = 0.0, recognizer.options.origin
    try:
        for chunk in chunks:
            reached = min(chunk.start, end)
            # A toggle acts on the chunks that follow it, so they cannot be read ahead of it.
            while stepper.next_toggle <= reached:
                yield from step_until(stepper.next_toggle)
            # With no frames to wait for, windows are gathered into batches.
            is_sighted = is_on_demand or recognizer.stream.video.has_frames
            gathered = 0 if is_sighted else min(BATCH_WINDOWS * hop, BATCH_SECONDS)
            if stepper.deadline + gathered <= reached - lag:
                yield from step_until(reached - lag)
            recognizer.read_ahead(chunk)
            read_until = max(read_until, chunk.end)
    except InputError:
        # A file that breaks off still ends its events.
        yield from step_until(reached)
        yield from stepper.finish(reached, "sensor lost")
        raise
    while not stepper.is_finished:
        yield from step(end)
