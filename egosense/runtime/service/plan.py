"""What a service is to do with its feed."""

import math
from dataclasses import dataclass

from egosense.runtime.outputs.status import ServiceKind
from egosense.runtime.recognition.recognizer import RecognizerOptions
from egosense.runtime.recognition.replay import Toggle
from egosense.sensors.files.source import Source
from egosense.sensors.names import Sensor


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    kind: ServiceKind
    name: str
    options: RecognizerOptions
    # The feed's seconds in one of the wall clock's.
    speed: float = 1.0
    end: float = math.inf
    off: tuple[Sensor, ...] = ()
    toggles: tuple[Toggle, ...] = ()
    # For its annotations.
    recording: Source | None = None

    @property
    def patience(self) -> float:
        """How far a window may fall behind before it is skipped, in the feed's seconds."""
        hop = self.options.windowing.hop_seconds
        return hop if self.kind == "run" else max(hop, 2.0 * self.speed)
