"""The output of an encoder's frozen stage."""

from collections.abc import Mapping
from dataclasses import dataclass

from egosense.sensors.chunks import Floats
from egosense.sensors.names import Sensor


@dataclass(frozen=True, slots=True)
class Tokens:
    """One sensor's tokens for one window, in time order."""

    # The middle of each token, in seconds from the window's start.
    times: Floats
    values: Floats

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or self.times.shape != self.values.shape[:1]:
            raise ValueError(f"{self.times.shape} times do not fit {self.values.shape} tokens.")


# A missing sensor has no key.
WindowTokens = Mapping[Sensor, Tokens]
