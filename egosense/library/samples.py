"""A stored take as the samples that the scorer is fitted on."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal, TypeVar

import numpy as np

from egosense.library.records import Kind
from egosense.runtime.scoring.activity import Sample
from egosense.runtime.scoring.scorer import Length
from egosense.runtime.scoring.vectors import mean_vectors
from egosense.runtime.windows.schedule import Span
from egosense.runtime.windows.segments import STEP_SECONDS, active_spans, levels, segments_of
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import Sensor

Item = TypeVar("Item")
# What a part of a take is: what the take was taught as, a moment from around it, a noisy copy of
# an example, or a copy's noise where the activity pauses.
Part = Literal[Kind, "nearby", "copy", "noise"]

# The most samples of each kind from one take. More are kept of what is varied: of background, and
# of a take that is long enough for its windows not to overlap.
MOST_PARTS, MOST_VARIED_PARTS = 8, 24
MOST_COPY_PARTS = 2


def parts_of(
    windows: Sequence[EncodedWindow],
    nearby: Sequence[EncodedWindow],
    copies: Sequence[EncodedWindow] = (),
    *,
    kind: Kind,
    length: Length,
    split: bool,
) -> list[tuple[Part, EncodedWindow]]:
    """With `split`, only a take's bursts show the activity, and the rest counts against it."""
    spans = active_spans(windows) if split else []
    shown, idle = _shown_and_idle(windows, spans, length)
    most = most_parts(kind, windows[-1].end - windows[0].start if windows else 0)
    if length and kind != "example":
        # What a brief activity is confused with is a brief burst too, which an even sample
        # would miss. So three quarters of a negative take's parts are its highest peaks.
        loudest = set(np.argsort([-peak_level(part) for part in shown])[: most * 3 // 4].tolist())
        others = spread([n for n in range(len(shown)) if n not in loudest], most // 4)
        shown = [shown[n] for n in sorted([*loudest, *others])]
    parts: list[tuple[Part, EncodedWindow]] = [(kind, part) for part in spread(shown, most)]
    parts += [("counter", part) for part in spread(idle, MOST_PARTS // 2)]
    for copy in copies:
        # The noise may hide the bursts, so they are where the take itself has them.
        shown, idle = _shown_and_idle([copy], spans, length)
        parts += [("copy", part) for part in spread(shown, MOST_COPY_PARTS)]
        parts += [("noise", part) for part in spread(idle, MOST_COPY_PARTS)]
    return parts + [("nearby", part) for part in spread(_at_length(nearby, length), MOST_PARTS)]


def most_parts(kind: Kind, seconds: float) -> int:
    if kind == "background":
        return MOST_VARIED_PARTS
    return int(np.clip(seconds / 5, MOST_PARTS, MOST_VARIED_PARTS))


def condensed(samples: Sequence[Sample], at_most: int) -> list[Sample]:
    """Samples of one activity and kind, with neighbours averaged until they are few enough."""
    if len(samples) <= at_most:
        return list(samples)
    bounds = np.linspace(0, len(samples), at_most + 1).round().astype(int)
    return [
        replace(samples[start], vectors=mean_vectors([s.vectors for s in samples[start:stop]]))
        for start, stop in pairwise(bounds)
    ]


def spread(items: Sequence[Item], at_most: int) -> list[Item]:
    """An evenly spaced sample, in order."""
    chosen = np.linspace(0, len(items) - 1, min(len(items), at_most)).round()
    return [items[int(index)] for index in chosen]


def _shown_and_idle(
    windows: Sequence[EncodedWindow], spans: Sequence[Span], length: Length
) -> tuple[list[EncodedWindow], list[EncodedWindow]]:
    """The parts that have the bursts, and those between them. With no bursts, all are shown."""
    parts = _at_length(windows, length)
    if not spans:
        return parts, []
    edges = [(-np.inf, -np.inf), *spans, (np.inf, np.inf)]
    pauses = [(a[1] + STEP_SECONDS, b[0] - STEP_SECONDS) for a, b in pairwise(edges)]
    if not length:
        return _clipped(windows, spans) or parts, _clipped(windows, pauses)
    within = [s for s in spans if any(_overlap(part, s) > STEP_SECONDS / 2 for part in parts)]
    return (
        [part for span in within for part in _most_overlapping(parts, span)],
        [part for part in parts if any(_overlap(part, s) >= length - 0.1 for s in pauses)],
    )


def _at_length(windows: Sequence[EncodedWindow], length: Length) -> list[EncodedWindow]:
    """The windows cut into segments of this length, less those that two windows share."""
    if length is None:
        return list(windows)
    parts = (part for window in windows for part in segments_of(window, length))
    by_time = {round(part.end / STEP_SECONDS): part for part in parts}
    return [by_time[time] for time in sorted(by_time)]


def peak_level(window: EncodedWindow) -> float:
    """The highest level of sound, or else of motion, or else of movement in the picture."""
    sensors: tuple[Sensor, ...] = "audio", "imu", "video"
    found = (levels(s, window.tokens[s]) for s in sensors if s in window.tokens)
    return next((float(own.max()) for own in found if own is not None), -np.inf)


def _most_overlapping(parts: Sequence[EncodedWindow], span: Span) -> list[EncodedWindow]:
    most = max(_overlap(part, span) for part in parts)
    return [part for part in parts if _overlap(part, span) >= most - STEP_SECONDS / 2]


def _clipped(windows: Sequence[EncodedWindow], spans: Sequence[Span]) -> list[EncodedWindow]:
    parts = [w.clipped(*s) for s in spans for w in windows if _overlap(w, s) >= STEP_SECONDS]
    return [part for part in parts if part.tokens]


def _overlap(window: EncodedWindow, span: Span) -> float:
    return min(window.end, span[1]) - max(window.start, span[0])
