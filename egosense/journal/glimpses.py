"""A moment to look at and listen to: from its file where there is one, else from what was kept."""

import io
import wave
from dataclasses import dataclass

import numpy as np
from PIL import Image

from egosense.errors import NotFound
from egosense.journal.context import JournalContext
from egosense.journal.excerpts import SOUND_RATE, joined_sound, sound_of
from egosense.journal.moments import TokenReader, require_place
from egosense.journal.sources import reopened
from egosense.library.records import Place
from egosense.library.samples import spread
from egosense.runtime.windows.segments import levels
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.chunks import AudioChunk
from egosense.sensors.files.strips import STRIP_PICTURES, strip, strip_of
from egosense.sensors.files.tracks import Source
from egosense.sensors.names import Sensor

# Only this much of a long entry is played and drawn.
LONGEST_SECONDS = 20.0
TRACE_POINTS = 240


@dataclass(frozen=True, slots=True)
class Glimpse:
    sensors: list[Sensor]
    has_pictures: bool
    has_sound: bool
    # dBFS each half second, and x, y and z in m/s².
    loudness: list[float]
    motion: list[list[float]]


def glimpse(journal: JournalContext, place: Place) -> Glimpse:
    source, store = _source(journal, place), journal.store
    window = TokenReader(journal.store, journal.model.bundle).cut(_opening(place))
    return Glimpse(
        list(window.tokens),
        bool((source and source.video) or store.excerpts(place, "video")),
        bool((source and source.audio) or store.excerpts(place, "audio")),
        *traces(window),
    )


def traces(window: EncodedWindow) -> tuple[list[float], list[list[float]]]:
    """A glimpse's loudness and motion."""
    tokens = window.tokens
    loudness = levels("audio", tokens["audio"]) if "audio" in tokens else None
    motion = tokens["imu"].values.reshape(-1, 7)[:, :3] if "imu" in tokens else np.zeros((0, 3))
    return (
        [] if loudness is None else loudness.astype(float).round(1).tolist(),
        motion[:: len(motion) // TRACE_POINTS + 1].T.astype(float).round(2).tolist(),
    )


def pictures(journal: JournalContext, place: Place) -> bytes:
    """One JPEG, of a few pictures side by side."""
    if (source := _source(journal, place)) and (found := strip_of(source, place.start, place.end)):
        return found
    if kept := spread(journal.store.excerpts(place, "video"), STRIP_PICTURES):
        return strip([Image.open(io.BytesIO(excerpt.data)) for excerpt in kept])
    raise NotFound("No picture of this moment was kept.")


def sound(journal: JournalContext, place: Place) -> bytes:
    """A WAV file."""
    source, place = _source(journal, place), _opening(place)
    chunks: list[AudioChunk] = (
        list(source.audio.chunks(place.start, place.end))
        if source and source.audio
        else [sound_of(excerpt) for excerpt in journal.store.excerpts(place, "audio")]
    )
    if not chunks:
        raise NotFound("No sound of this moment was kept.")
    first, last = (
        max(round((at - chunks[0].start) * SOUND_RATE), 0) for at in (place.start, place.end)
    )
    samples = joined_sound(chunks)[first:last].clip(-1, 1)
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, SOUND_RATE, 0, "NONE", ""))
        file.writeframes((samples * 32_767).astype("<i2").tobytes())
    return data.getvalue()


def _source(journal: JournalContext, place: Place) -> Source | None:
    require_place(journal, place)
    return reopened(journal.store.recording(place.recording))


def _opening(place: Place) -> Place:
    return Place(place.recording, place.start, min(place.end, place.start + LONGEST_SECONDS))
