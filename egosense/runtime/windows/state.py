"""Whether a sensor can be used, and if not, why."""

from dataclasses import dataclass
from typing import Literal

# Longer than any healthy sensor's pause, and short enough to notice a fault within 2 s.
STALE_SECONDS = 1.25


@dataclass(frozen=True, slots=True)
class SensorState:
    state: Literal["off", "warming up", "live", "stale", "unusable"]
    reason: str = ""


OFF = SensorState("off")
WARMING_UP = SensorState("warming up")
LIVE = SensorState("live")
STALE = SensorState("stale", "nothing new is arriving")
