"""The output of an encoder's frozen stage."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field

import numpy as np

from egosense.sensors.chunks import Floats
from egosense.sensors.names import Sensor

# A frame's optical flow is measured in this many cells each way.
FLOW_GRID = 6


@dataclass(frozen=True, slots=True)
class Tokens:
    """One sensor's tokens for one window, in time order."""

    # The middle of each token, in seconds from the window's start.
    times: Floats
    values: Floats
    # What is measured beside the encoder, a row for each token: a frame's optical flow, or a
    # sound's level in dB and then the other sound encoders' rows. Format 1's examples have none.
    descriptors: Floats | None = None

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or self.times.shape != self.values.shape[:1]:
            raise ValueError(f"{self.times.shape} times do not fit {self.values.shape} tokens.")

    def delayed(self, seconds: float) -> "Tokens":
        return Tokens(self.times + np.float32(seconds), self.values, self.descriptors)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Tokens":
        descriptors = None if self.descriptors is None else self.descriptors[chosen]
        return Tokens(self.times[chosen], self.values[chosen], descriptors)


# A missing sensor has no key.
WindowTokens = Mapping[Sensor, Tokens]


@dataclass(frozen=True, slots=True)
class EncodedWindow:
    start: float
    end: float
    tokens: WindowTokens
    # Its vectors, where they have been made already. A part of the window has none.
    vectors: Mapping[str, Floats] | None = field(default=None, compare=False)

    def clipped(self, start: float, end: float) -> "EncodedWindow":
        """The part of this window that lies in a span."""
        start, end = max(start, self.start), min(end, self.end)
        offset = start - self.start
        parts = {}
        for sensor, tokens in self.tokens.items():
            inside = (tokens.times >= offset) & (tokens.times <= end - self.start)
            if inside.any():
                parts[sensor] = tokens[inside].delayed(-offset)
        return EncodedWindow(start, end, parts)

    def without(self, sensor: Sensor) -> "EncodedWindow":
        return self.only(self.tokens.keys() - {sensor})

    def only(self, sensors: Container[Sensor]) -> "EncodedWindow":
        kept = {name: tokens for name, tokens in self.tokens.items() if name in sensors}
        return EncodedWindow(self.start, self.end, kept)
