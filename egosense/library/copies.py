"""Noisy and quiet copies of a take's sound, so that it is still known when a television is on."""

import zlib
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from egosense.runtime.sounds import noises
from egosense.runtime.sounds.mel import RATE
from egosense.runtime.threads import single_threaded
from egosense.runtime.windows.audio import AudioBuffer, decibels
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.schedule import Span
from egosense.runtime.windows.segments import STEP_SECONDS, active_spans
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.chunks import AudioChunk, Floats

Condition = Literal["quieter", "background", "crowd", "speech"]


class Copy(NamedTuple):
    condition: Condition
    # In dB: the sound's gain, and how far the noise lies under its loudest moment.
    gain: float
    ratio: float


# A stored copy is known by its place here.
COPIES = (
    Copy("quieter", -18, 45),
    Copy("background", 0, 14),
    Copy("crowd", -9, 14),
    Copy("speech", 0, 8),
    Copy("speech", -6, 14),
    Copy("speech", -12, 20),
)
# An activity's further examples add more than their copies would.
MOST_COPIED_EXAMPLES = 10
# A heavier copy teaches the noise as well as the sound.
COPY_WEIGHT = 0.5

# Gives a span's sound at 16 kHz, or None if it is gone.
Listen = Callable[[Span], Floats | None]


@single_threaded()
def noisy_copies(
    encoders: Encoders,
    windows: Sequence[EncodedWindow],
    nearby: Sequence[EncodedWindow],
    listen: Listen,
) -> list[EncodedWindow]:
    """A window for each of `COPIES`, or none. They take turns among the take's windows."""
    heard = [window for window in windows if "audio" in window.tokens]
    if bursts := active_spans(windows):
        heard = [w for w in heard if any(w.start <= sum(span) / 2 <= w.end for span in bursts)]
    if not heard:
        return []
    chosen = [heard[n * len(heard) // len(COPIES)] for n in range(len(COPIES))]
    sounds = {span: listen(span) for span in {(w.start, w.end) for w in chosen}}
    around = [window for window in nearby if "audio" in window.tokens]
    background = listen((around[-1].start, around[-1].end)) if around else None
    copies = []
    for number, window in enumerate(chosen):
        if (sound := sounds[window.start, window.end]) is None:
            return []
        buffer = AudioBuffer(encoders)
        buffer.push(AudioChunk(window.start, RATE, _degraded(sound, number, background)))
        if not (tokens := buffer.cut(window.start, window.start + len(sound) / RATE)):
            return []
        copies.append(EncodedWindow(window.start, window.end, {"audio": tokens}))
    return copies


def peak_decibels(sound: Floats) -> float:
    """The level of its loudest half second."""
    steps = max(round(len(sound) / RATE / STEP_SECONDS), 1)
    return max(map(decibels, np.array_split(sound, steps)))


def _degraded(sound: Floats, number: int, background: Floats | None) -> Floats:
    """The same sound always gets the same noise, and another sound gets other noise."""
    condition, gain, ratio = COPIES[number]
    random = np.random.default_rng([number, zlib.crc32(sound.tobytes())])
    if condition == "background" and background is not None:
        noise = noises.excerpt(background, len(sound), random)
    else:
        make = {"speech": noises.speech, "crowd": noises.crowd}.get(condition, noises.steady_noise)
        noise = make(len(sound), random)
    sound = sound * np.float32(10 ** (gain / 20))
    return sound + noises.at_level(noise, peak_decibels(sound) - ratio)
