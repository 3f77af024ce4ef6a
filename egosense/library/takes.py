"""Takes to teach from: a span of a file, or of what has just been recognised."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from egosense.errors import InputError
from egosense.library.copies import Listen, noisy_copies
from egosense.library.records import Origin, Place, Take
from egosense.library.samples import MOST_PARTS, spread
from egosense.runtime.attention import attention_for_take
from egosense.runtime.embedding.model import Model
from egosense.runtime.windows.audio import sound_in
from egosense.runtime.windows.schedule import Span
from egosense.runtime.windows.stream import encode_span
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.chunks import Floats
from egosense.sensors.files.tracks import Source
from egosense.sensors.names import SENSORS, Sensor

# Enough to cover a minute; a longer take is sampled evenly.
MAX_WINDOWS = 24
# Labels are often rounded up past a file's last frame.
END_SLACK_SECONDS = 1.0
# This much of a file on either side of a take, past a gap, is kept as background for it.
NEARBY_SECONDS, NEARBY_GAP_SECONDS = 15.0, 2.0


def checked_span(source: Source, start: float | None, end: float | None) -> Span:
    """An end far past the file's suggests the wrong file or unit, which must not be taught."""
    if end is not None and end > source.duration + END_SLACK_SECONDS and not source.is_photo:
        raise InputError(
            f"{source.name} lasts {source.duration:.1f} s, so a span that ends at {end:g} s is "
            "outside it. Give an earlier end."
        )
    return source.span(start, end)


def take_from_source(
    model: Model,
    source: Source,
    *,
    start: float | None = None,
    end: float | None = None,
    sensors: Sequence[Sensor] = SENSORS,
    with_nearby: bool = False,
    with_copies: bool = False,
) -> Take:
    """It has no windows if no sensor was usable."""
    start, end = checked_span(source, start, end)
    windows = encode_span(
        model.encoders,
        source,
        start=start,
        end=end,
        sensors=sensors,
        at_most=MAX_WINDOWS,
        attention=attention_for_take(end - start),
    )
    path = source.path.absolute()
    origin = Origin(str(path), path.stat().st_size, start + source.offset, end + source.offset)
    reach = NEARBY_GAP_SECONDS + NEARBY_SECONDS
    sides = [
        (max(start - reach, 0), start - NEARBY_GAP_SECONDS),
        (end + NEARBY_GAP_SECONDS, min(end + reach, source.duration)),
    ]
    nearby = [
        window
        for first, last in sides
        if with_nearby and last - first >= NEARBY_GAP_SECONDS
        for window in encode_span(
            model.encoders, source, start=first, end=last, sensors=sensors, hop_seconds=5.0
        )
    ]
    take = Take(list(windows), origin, nearby)
    return copied(model, take, partial(listen_to, source)) if with_copies else take


def copied(model: Model, take: Take, listen: Listen) -> Take:
    """With noisy and quiet copies of its sound, which only an example has use for."""
    return replace(take, copies=noisy_copies(model.encoders, take.windows, take.nearby, listen))


def listen_to(source: Source, span: Span) -> Floats | None:
    return sound_in(source.chunks(sensors=("audio",), start=span[0], end=span[1]), span)


def take_from_history(
    history: Sequence[EncodedWindow], place: Place, sensors: Sequence[Sensor] = SENSORS
) -> Take:
    """`history` is a recognizer's."""
    windows, start, end = [window.only(sensors) for window in history], place.start, place.end
    parts = [window.clipped(start, end) for window in windows]
    parts = [part for part in parts if part.tokens]
    spans = {(part.start, part.end): part for part in parts}
    # A part that lies inside another adds nothing.
    kept = [
        part
        for span, part in spans.items()
        if not any(other != span and other[0] <= span[0] <= span[1] <= other[1] for other in spans)
    ]
    nearby = [
        window
        for window in windows
        if window.tokens and max(start - window.end, window.start - end) >= NEARBY_GAP_SECONDS
    ]
    return Take(spread(kept, MAX_WINDOWS), nearby=spread(nearby, MOST_PARTS), place=place)
